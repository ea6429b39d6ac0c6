-- Running every BigQuery query on demand. It is not replayed, as Google promises it no slots.
-- parts: the rows of _on_demand_parts for all the jobs
-- levels: the rows of _slot_trials, which tell how many slots the work needs
CREATE FUNCTION _way_on_demand(parts TABLE, levels TABLE, facts TABLE) RETURNS TABLE RETURN (
  SELECT part_change AS change, 'pay_as_you_go' AS method, 2 AS place, 'pay_as_you_go' AS offer, 0.0 AS reserved_cu, 0.0 AS elastic_cu_hours,
    on_demand_cost AS monthly_cost, on_demand_low AS monthly_cost_low, on_demand_cost AS monthly_cost_high, on_demand_cost AS payg_monthly_cost,
    true AS is_eligible, all_days AS days, all_days AS days_on_time,
    concat_ws('; ',
      coalesce(on_demand_doubt, concat(round(monthly_tib, 1), ' TiB are billed a month, of which ', round_up(free_tib), ' is free')),
      CASE WHEN needed_cu > on_demand_project_slots THEN concat(
        'on demand gives each project about ', _with_commas(on_demand_project_slots), ' slots, and the work needs ', _with_commas(needed_cu),
        ' in all, so jobs may be late'
      ) END,
      lost_features
    ) AS reason, lost_features
  FROM _bigquery_rules(),
    (SELECT *, CASE WHEN tier_today > 2 THEN 'On demand lacks the managed disaster recovery of Enterprise Plus' END AS lost_features FROM facts),
    (SELECT max(needed_cu) AS needed_cu FROM levels WHERE change = 0), parts
);
