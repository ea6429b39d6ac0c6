-- The rows of simulate_warehouses. Each warehouse runs at both ends of its range, and again without idle time to find its share.
-- tasks: finished, and all of Snowflake
-- today_suspend_seconds: today's setting of the warehouses for which `warehouses` has none. The later arguments are to try
CREATE FUNCTION _simulated_warehouses(
  tasks TABLE, warehouses TABLE, metering TABLE, today_suspend_seconds DOUBLE, auto_suspend INTERVAL DEFAULT NULL,
  size VARCHAR DEFAULT NULL, min_clusters BIGINT DEFAULT NULL, max_clusters BIGINT DEFAULT NULL
) RETURNS TABLE RETURN (
  WITH query AS MATERIALIZED (SELECT * FROM _warehouse_queries(tasks, warehouses)),
  model AS MATERIALIZED (SELECT * FROM _warehouse_model(query)),
  setting AS MATERIALIZED (SELECT * FROM _warehouse_settings(query, model, warehouses, metering, $today_suspend_seconds, $auto_suspend IS NOT NULL)),
  setup AS MATERIALIZED (
    SELECT CAST(row_number() OVER (ORDER BY warehouse, scales_well, is_never_idle) AS BIGINT) AS setup, warehouse, [warehouse] AS warehouses,
      coalesce(_credits_an_hour($size), recorded_size) AS credits_an_hour, scales_well, is_never_idle, concurrency,
      coalesce(to_seconds($auto_suspend), auto_suspend_seconds) AS auto_suspend_seconds,
      coalesce($min_clusters, least(min_clusters, $max_clusters)) AS min_clusters,
      coalesce($max_clusters, greatest(max_clusters, $min_clusters)) AS max_clusters
    FROM setting, (VALUES (false, false), (true, false), (false, true), (true, true)) AS variant (scales_well, is_never_idle)
  ),
  hour AS MATERIALIZED (SELECT hours.*, NOT is_never_idle AS is_today FROM setup JOIN _warehouse_hours(model, setup) AS hours USING (setup)),
  queue AS (
    SELECT setup AS queue_setup, sum(queued_queries) AS queued_queries, sum(queued_seconds) AS queued_seconds
    FROM _warehouse_trials(model, (SELECT * FROM setup WHERE NOT is_never_idle)) GROUP BY setup
  ),
  outcome AS (
    SELECT warehouse AS name, max(credits_an_hour) AS tried_size, max(auto_suspend_seconds) AS tried_suspend_seconds,
      max(min_clusters) AS tried_min_clusters, max(max_clusters) AS tried_max_clusters,
      min(credits) FILTER (WHERE NOT is_never_idle) AS low, max(credits) FILTER (WHERE NOT is_never_idle) AS high,
      avg(monthly_credits) FILTER (WHERE NOT is_never_idle) AS monthly, avg(up_credits) FILTER (WHERE is_never_idle) AS busy,
      max(resumes) FILTER (WHERE NOT is_never_idle) AS resumes, max(queued_queries) AS queued_queries, max(queued_seconds) AS queued_seconds
    FROM setup JOIN _warehouse_months(hour, query) USING (setup) LEFT JOIN queue ON queue_setup = setup.setup GROUP BY warehouse
  )
  SELECT warehouse, coalesce(_size_name(tried_size), 'as recorded') AS size, queries, credit_factor * (low + high) / 2 AS credits,
    bill_factor * monthly AS monthly_credits, credit_factor * low AS credits_low, credit_factor * high AS credits_high,
    greatest(1 - 2 * coalesce(busy, 0) / (low + high), 0 * low) AS idle_share, resumes, queued_queries, queued_seconds, recorded_queued_seconds,
    tried_suspend_seconds AS auto_suspend_seconds, CASE WHEN $auto_suspend IS NULL THEN auto_suspend_from ELSE 'argument' END AS auto_suspend_from,
    tried_min_clusters AS min_clusters, tried_max_clusters AS max_clusters, concurrency, credit_factor, metered_credits, backtest_error,
    coalesce(unknown_because, CASE WHEN is_unexplained THEN
      'the simulation is over 20% from the metering: check that the export has all its queries, and that its settings did not change'
    END) AS reason
  FROM setting LEFT JOIN outcome ON name = warehouse AND unknown_because IS NULL
  WHERE warn_if(unknown_because IS NOT NULL, concat('the credits of ', warehouse, ' are unknown: ', unknown_because))
);
