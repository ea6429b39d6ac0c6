-- Charges Snowflake's credits, idle ones too, back to the queries, and adds them up by any columns.
--
-- A warehouse's credits in an hour go to the queries that ran in it, by their seconds. Those of an hour without a query are
-- shared by all the warehouse's queries, in proportion to their credits. The rows add up to the metering. A warehouse that has
-- no metering is simulated. Credits that no query can have caused, such as those from before the history, are in rows of their
-- own, which have no query.
-- tags: snowflake, costs
-- tasks: the queries. Their quota is the warehouse
-- by: any columns of tasks, and warehouse
-- auto_suspend: today's setting of the warehouses that `warehouses` does not list
-- edition: standard, enterprise or business_critical; by default the lowest that allows today's clusters
-- currency: which of the prices to use; by default USD
-- warehouses: each warehouse's settings today
-- metering: what Snowflake really billed
-- offers: what each platform sells
-- returns *: the columns of by
-- returns queries: how many queries were charged
-- returns credits, idle_credits: their credits over the whole history, and the part of that which paid for idle clusters
-- returns simulated_credits: the part of credits that is simulated, for want of metering
-- returns share: their share of all the credits, from 0 to 1
-- returns cost, currency: what the credits cost; NULL if there is no price in the currency
-- example: SELECT owner, credits, idle_credits, cost FROM warehouse_chargeback((SELECT 'q1' AS task_id, 'ann' AS owner, 'etl' AS quota, 'Large' AS warehouse_size,
--   TIMESTAMP '2026-03-02 01:00:00' AS start_time, TIMESTAMP '2026-03-02 01:02:00' AS end_time), by => [owner])
CREATE FUNCTION warehouse_chargeback(
  tasks TABLE (start_time TIMESTAMP, end_time TIMESTAMP, quota VARCHAR DEFAULT NULL, owner VARCHAR DEFAULT NULL),
  by COLUMNS DEFAULT [warehouse, owner],
  auto_suspend INTERVAL DEFAULT NULL CHECK ($auto_suspend IS NULL OR to_seconds($auto_suspend) >= 0),
  edition VARCHAR DEFAULT NULL,
  currency VARCHAR DEFAULT NULL CHECK ($currency IS NULL OR $currency <> ''),
  warehouses TABLE,
  metering TABLE,
  prices TABLE (item VARCHAR, currency VARCHAR, price DOUBLE),
  offers TABLE
) RETURNS TABLE RETURN (
  WITH task AS MATERIALIZED (SELECT * FROM finished_tasks(_on_platform(tasks, 'snowflake'))),
  query AS MATERIALIZED (SELECT * FROM _warehouse_queries(task, warehouses)),
  model AS MATERIALIZED (SELECT * FROM _warehouse_model(query)),
  setting AS MATERIALIZED (SELECT * FROM _warehouse_settings(query, model, warehouses, metering, to_seconds($auto_suspend))),
  price AS (
    SELECT credit_price AS _price, currency AS _currency
    FROM _credit_price(setting, _terms((SELECT 'snowflake' AS platform), offers, prices, $currency), $edition, prices, offers)
  ),
  -- A query of no length may still have resumed the warehouse.
  task_hour AS MATERIALIZED (
    SELECT *, coalesce(quota, '(no warehouse)') AS _warehouse, greatest(seconds_between(start_time, end_time), 0.001) * _hour_share AS _seconds
    FROM _by_hour(task)
  ),
  charge AS (
    SELECT *, coalesce(_warehouse, _charged_warehouse) AS warehouse, coalesce(_seconds / _hour_seconds, 1) AS _part
    FROM _charged_hours(
      (SELECT _warehouse AS warehouse, _hour AS hour, sum(_seconds) AS seconds FROM task_hour GROUP BY 1, 2), model, setting, metering
    ) LEFT JOIN task_hour ON _warehouse = _charged_warehouse AND _hour = _charged_hour
  ),
  total AS (
    SELECT $by, count(*) FILTER (WHERE _hour_number = 0) AS queries, sum(_part * _credits) AS credits,
      sum(_part * _idle_credits) AS idle_credits, sum(_part * _simulated_credits) AS simulated_credits
    FROM charge GROUP BY $by
  )
  SELECT total.*, credits / nullif(sum(credits) OVER (), 0) AS share, credits * _price AS cost, _currency AS currency
  FROM price CROSS JOIN total ORDER BY credits DESC NULLS LAST, $by
);
