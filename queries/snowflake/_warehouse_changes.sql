-- Today's settings of each warehouse, and the changes that save credits and make no query late. plan and savings sum it up.
--
-- A change is judged with every query `headroom` times as long, but is priced for the recorded queries, as Snowflake bills
-- only what runs. Credits are for a month of 30 days. Every row also has the account's price and evidence.
-- terms: a result of _terms
CREATE FUNCTION _warehouse_changes(
  tasks TABLE,
  terms TABLE,
  window_start TIME,
  window_end TIME,
  max_delay INTERVAL,
  target_wait INTERVAL,
  on_time DOUBLE,
  headroom DOUBLE,
  edition VARCHAR,
  auto_suspend INTERVAL CHECK ($auto_suspend IS NULL OR to_seconds($auto_suspend) >= 0),
  deadlines TABLE,
  dependencies TABLE,
  warehouses TABLE,
  metering TABLE,
  prices TABLE,
  offers TABLE
) RETURNS TABLE RETURN (
  WITH query AS MATERIALIZED (
    SELECT * FROM _warehouse_queries(
      with_deadlines(_on_platform(tasks, 'snowflake'), $window_start, $window_end, $max_delay, deadlines, dependencies, $target_wait), warehouses
    )
  ),
  model AS MATERIALIZED (SELECT * FROM _warehouse_model(query)),
  setting AS MATERIALIZED (SELECT * FROM _warehouse_settings(query, model, warehouses, metering, to_seconds($auto_suspend))),
  account AS MATERIALIZED (SELECT * FROM _credit_price(setting, terms, $edition, prices, offers), _warehouse_account(setting, query, metering)),
  tried_setup AS MATERIALIZED (SELECT * FROM _warehouse_candidates(_warehouse_groups(setting), account)),
  setup AS MATERIALIZED (SELECT * FROM _on_time_candidates(tried_setup, _warehouse_model(_due_queries(query, dependencies), $headroom), $on_time)),
  hour AS MATERIALIZED (SELECT hours.*, changes = 0 AS is_today FROM setup JOIN _warehouse_hours(model, setup) AS hours USING (setup)),
  bounds AS MATERIALIZED (
    SELECT setup / 2 AS bounded, min(monthly_credits) AS gen1_low, max(monthly_credits) AS gen1_high, max(history_note) AS history_note
    FROM _warehouse_months(hour, query) GROUP BY 1
  ),
  candidate AS (
    SELECT setup.*, bill_factor * gen1_low AS low, bill_factor * gen1_high AS high FROM setup LEFT JOIN bounds ON bounded = candidate WHERE scales_well
  )
  SELECT kind, warehouse, suspends, target, summary, caution, statement, is_in_kind, is_in_best, late_days, low, high, (low + high) / 2 AS credits,
    today_low, today_high, (today_low + today_high) / 2 AS today_credits, account.* REPLACE (concat_ws('; ', evidence, history_note) AS evidence)
  FROM account CROSS JOIN (SELECT max(history_note) AS history_note FROM bounds) CROSS JOIN _described_changes(_chosen_changes(candidate))
);
