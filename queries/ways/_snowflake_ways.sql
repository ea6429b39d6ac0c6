-- The rows of plan for Snowflake: today's settings, each kind of change in every warehouse that it helps, and the best of all.
--
-- A kind of change that helps no warehouse has no cost, and can't be recommended.
-- changes: a result of _warehouse_changes
CREATE FUNCTION _snowflake_ways(changes TABLE) RETURNS TABLE RETURN (
  WITH change AS MATERIALIZED (SELECT * FROM changes),
  today AS (
    SELECT sum(low) AS bill_low, sum(high) AS bill_high, max(days) AS days, max(credit_price) AS price, max(offer) AS offer,
      max(backtest_cost_error) AS error, max(unknown_reason) AS unknown_reason, max(price_reason) AS price_reason, max(evidence) AS evidence
    FROM change WHERE kind = 'current'
  ),
  method AS (
    SELECT * FROM (VALUES (1, 'current'), (2, 'auto_suspend'), (3, 'clusters'), (4, 'merge'), (5, 'resize'), (6, 'best_set')) AS listed (place, method)
  ),
  way AS (
    SELECT place, method, count(kind) > 0 AS has_changes, sum(low - today_low) AS added_low, sum(high - today_high) AS added_high,
      string_agg(summary, '; ' ORDER BY credits - today_credits, target) AS summaries, bool_or(suspends) AS loses_cache,
      coalesce(cardinality(array_distinct(flatten(array_agg(late_days) FILTER (WHERE late_days IS NOT NULL)))), 0) AS late_day_count
    FROM method LEFT JOIN change ON (kind = method AND is_in_kind) OR (method = 'best_set' AND is_in_best) GROUP BY place, method
  ),
  bounded_way AS (
    SELECT *, CASE WHEN unknown_reason IS NULL THEN bill_low + added_low END AS low, CASE WHEN unknown_reason IS NULL THEN bill_high + added_high END AS high
    FROM today CROSS JOIN way
  )
  SELECT method, place, place = 1 AS is_current, has_changes AS is_eligible, price * (low + high) / 2 AS monthly_cost,
    price * least(low, high) AS monthly_cost_low, price * greatest(low, high) AS monthly_cost_high, price * (low + high) / 2 AS payg_monthly_cost,
    days, CASE WHEN has_changes THEN days - CAST(late_day_count AS BIGINT) END AS days_on_time, offer,
    CASE WHEN place = 1 THEN error END AS backtest_cost_error, (low + high) / 2 AS monthly_credits,
    coalesce(unknown_reason, CASE WHEN NOT has_changes THEN 'no such change saves credits and keeps the queries on time' ELSE concat_ws('; ',
      concat(_with_commas((low + high) / 2), ' credits a month'), CASE WHEN place = 1 OR price IS NULL THEN price_reason END,
      CASE WHEN place = 1 THEN evidence ELSE summaries END, CASE WHEN loses_cache THEN 'a warehouse loses its cache when it suspends' END
    ) END) AS reason
  FROM bounded_way
);
