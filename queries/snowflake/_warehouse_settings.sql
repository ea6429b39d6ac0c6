-- A row for each warehouse that ran queries, with today's settings, where they come from, and their backtest.
--
-- An auto-suspend or a credit factor that is not given is the usual value that fits the metering best, hour by hour.
-- `bill_factor` turns simulated Gen1 credits into billed ones: it is the credit factor, corrected by what error remains.
-- queries: a result of _warehouse_queries
-- model: a result of _warehouse_model for them
-- auto_suspend_seconds: of the warehouses for which `warehouses` has none
-- is_tried: whether the caller goes on to try that auto-suspend in every warehouse
CREATE FUNCTION _warehouse_settings(
  queries TABLE, model TABLE, warehouses TABLE, metering TABLE, auto_suspend_seconds DOUBLE, is_tried BOOLEAN DEFAULT false
) RETURNS TABLE RETURN (
  WITH metered AS MATERIALIZED (SELECT * FROM _metered_hours(metering)),
  compared AS MATERIALIZED (SELECT * FROM _compared_hours(queries, metered)),
  recorded AS MATERIALIZED (
    SELECT *, coalesce(listed_suspend_seconds, $auto_suspend_seconds) AS given_suspend_seconds FROM _recorded_warehouses(queries, warehouses)
  ),
  guess AS MATERIALIZED (
    SELECT CAST(row_number() OVER (ORDER BY warehouse, seconds) AS BIGINT) AS setup, warehouse, [warehouse] AS warehouses,
      seconds AS auto_suspend_seconds, min_clusters, recorded_clusters AS max_clusters, concurrency, listed_factor
    FROM (
      SELECT DISTINCT warehouse, coalesce(given_suspend_seconds, usual_seconds) AS seconds, min_clusters, recorded_clusters, concurrency, listed_factor
      FROM recorded, (SELECT unnest([0, 1, 30, 60, 120, 180, 240, 300, 600, 900, 1200, 1800, 3600, 7200, 14400]) AS usual_seconds)
      WHERE unknown_because IS NULL AND warehouse IN (SELECT warehouse FROM metered JOIN compared USING (hour))
    )
  ),
  guessed_hour AS (
    SELECT setup, hour, sum(simulated) AS simulated, sum(billed) AS billed
    FROM (
      -- One that never suspends is also billed for the rest of the history's first and last hours.
      SELECT setup, hour, credits + coalesce(standing_rate * (1 - standing_hours), 0) AS simulated, 0 AS billed FROM _warehouse_hours(model, guess)
      UNION ALL SELECT setup, hour, 0, credits FROM guess JOIN metered USING (warehouse)
    )
    WHERE hour IN (SELECT hour FROM compared) GROUP BY setup, hour
  ),
  guessed_factor AS (
    SELECT DISTINCT setup, warehouse, auto_suspend_seconds, coalesce(listed_factor, usual_factor) AS factor, default_suspend_seconds
    FROM guess, (SELECT default_suspend_seconds, unnest([1, azure_gen2_factor, gen2_factor, snowpark_factor]) AS usual_factor FROM _snowflake_rules())
  ),
  fit AS (
    SELECT warehouse AS fitted_name, auto_suspend_seconds AS fitted_suspend_seconds, factor, sum(billed) AS metered_credits,
      factor * sum(simulated) AS simulated_credits,
      -- A factor must explain 3% of the bill more than Gen1 does.
      round(sum(abs(factor * simulated - billed)) / sum(billed) + CASE WHEN factor = 1 THEN 0 ELSE 0.03 END, 6) AS misfit,
      abs(coalesce(nullif(auto_suspend_seconds, 0), 1e9) - max(default_suspend_seconds)) AS seconds_from_default
    FROM guessed_factor JOIN guessed_hour USING (setup) GROUP BY warehouse, auto_suspend_seconds, factor HAVING sum(billed) > 0
  ),
  -- A history without a night fits any long auto-suspend, and then the rest of the metering decides.
  always_up AS (
    SELECT warehouse AS up_name FROM (SELECT 1 FROM compared HAVING count(*) < 24) CROSS JOIN metered GROUP BY warehouse
    HAVING count(*) >= 24 AND count(*) > seconds_between(min(hour), max(hour)) / 3600 AND min(credits) > 0.9 * median(credits)
  ),
  best_fit AS (
    SELECT fit.* FROM fit LEFT JOIN always_up ON up_name = fitted_name AND fitted_suspend_seconds = 0
    QUALIFY row_number() OVER (PARTITION BY fitted_name ORDER BY misfit, up_name IS NULL, seconds_from_default, factor) = 1
  ),
  setting AS (
    SELECT recorded.*, coalesce(given_suspend_seconds, fitted_suspend_seconds, default_suspend_seconds) AS auto_suspend_seconds,
      CASE WHEN listed_suspend_seconds IS NOT NULL THEN 'warehouses' WHEN given_suspend_seconds IS NOT NULL THEN 'argument'
        WHEN fitted_name IS NOT NULL THEN 'metering' ELSE 'default' END AS auto_suspend_from,
      CASE WHEN unknown_because IS NULL THEN coalesce(factor, listed_factor, 1) END AS credit_factor,
      metered_credits, simulated_credits / metered_credits - 1 AS backtest_error, has_metering
    FROM _snowflake_rules(), (SELECT count(*) > 0 AS has_metering FROM metered), recorded LEFT JOIN best_fit ON fitted_name = warehouse
  )
  SELECT *, credit_factor / coalesce(nullif(1 + backtest_error, 0), 1) AS bill_factor, coalesce(abs(backtest_error) > 0.2, false) AS is_unexplained
  FROM setting
  WHERE fail_if(auto_suspend_from = 'default' AND listed_size IS NOT NULL AND unknown_because IS NULL, concat(
      'warehouses has no auto_suspend for ', warehouse, '. Give its seconds, or 0 if it never suspends. The kind snowflake_warehouses ',
      'reads an empty cell of SHOW WAREHOUSES as never'
    ))
    AND count_rows_if(auto_suspend_from = 'default' AND unknown_because IS NULL,
      'warehouses taken to have Snowflake''s default auto-suspend, for want of a snowflake_warehouses or snowflake_metering source')
    AND count_rows_if(listed_suspend_seconds <> $auto_suspend_seconds AND NOT $is_tried,
      'warehouses for which the argument auto_suspend is not used, as the table warehouses has their setting')
    AND count_rows_if(has_metering AND metered_credits IS NULL AND unknown_because IS NULL,
      'warehouses without a backtest, as the metering does not cover their queries')
    AND count_rows_if(credit_factor <> 1 AND listed_factor IS NULL, 'warehouses that the metering shows to be Gen2 or Snowpark-optimized, and are billed so')
    AND count_rows_if(abs(backtest_error) > 0.05, 'warehouses whose simulation is over 5% from the metering, so that their monthly credits are scaled to it')
);
