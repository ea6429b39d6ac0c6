-- One row: how BigQuery bills, beside its offers and prices.
SELECT 50.0 AS step_slots, 60.0 AS hold_seconds, 1.0 AS free_tib, 2000.0 AS on_demand_project_slots
