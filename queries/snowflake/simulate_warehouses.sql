-- The credits that each Snowflake warehouse uses for its queries, under today's settings or others.
--
-- Today's settings come from `warehouses`. An auto-suspend that is not there is fitted to the metering, or else is Snowflake's
-- default. An argument replaces today's setting in every warehouse. The backtest is always that of today's settings.
-- tags: snowflake, costs
-- tasks: the queries. Their quota is the warehouse, and they need warehouse_size
-- auto_suspend: how long a warehouse stays up with no query; '0 seconds' for never
-- size: the size to try, such as 'Medium'
-- min_clusters: the clusters that run whenever the warehouse does
-- max_clusters: the most clusters that it may start
-- warehouses: each warehouse's settings today
-- metering: what Snowflake really billed
-- returns warehouse, size, queries: the warehouse, its size or 'as recorded' if that varies, and the number of its queries
-- returns credits: the simulated credits over the whole history; NULL if the queries have no known size
-- returns monthly_credits: the credits in a month of 30 days, corrected by the backtest's error
-- returns credits_low, credits_high: the bounds of credits, which differ if queries run at another size than they did
-- returns idle_share: the share of the credits that pays for clusters with no query, from 0 to 1
-- returns resumes: how often the warehouse started
-- returns queued_queries, queued_seconds: how many queries waited for a full warehouse, and their total wait, at the slow end
-- returns recorded_queued_seconds: the total wait in the history
-- returns auto_suspend_seconds, auto_suspend_from: the setting, 0 for never, and its origin: argument, warehouses, metering or default
-- returns min_clusters, max_clusters, concurrency: the clusters, and the queries that one runs at once
-- returns credit_factor: its credits over those of a Gen1 warehouse of its size
-- returns metered_credits, backtest_error: the bill in the hours that both exports cover, and the simulated bill over that, less 1
-- returns reason: why the credits are NULL, or can't be trusted
-- example: SELECT warehouse, credits, idle_share, reason FROM simulate_warehouses(auto_suspend => '60 seconds')
CREATE FUNCTION simulate_warehouses(
  tasks TABLE (start_time TIMESTAMP, end_time TIMESTAMP),
  auto_suspend INTERVAL DEFAULT NULL CHECK ($auto_suspend IS NULL OR to_seconds($auto_suspend) >= 0),
  size VARCHAR DEFAULT NULL CHECK ($size IS NULL OR _credits_an_hour($size) IS NOT NULL),
  min_clusters BIGINT DEFAULT NULL CHECK ($min_clusters IS NULL OR $min_clusters >= 1),
  max_clusters BIGINT DEFAULT NULL CHECK ($max_clusters IS NULL OR $max_clusters >= 1),
  warehouses TABLE,
  metering TABLE
) RETURNS TABLE RETURN (
  WITH query AS MATERIALIZED (SELECT * FROM _warehouse_queries(finished_tasks(_on_platform(tasks, 'snowflake')), warehouses)),
  model AS MATERIALIZED (SELECT * FROM _warehouse_model(query)),
  setting AS MATERIALIZED (
    -- Fitted to a setting that is only being tried, the backtest would find a false credit factor.
    SELECT * FROM _warehouse_settings(query, model, warehouses, metering, (
      SELECT CASE WHEN count(*) = 0 THEN to_seconds($auto_suspend) END FROM metering WHERE lower(platform) = 'snowflake'
    ))
  ),
  setup AS MATERIALIZED (
    SELECT CAST(row_number() OVER (ORDER BY warehouse, scales_well, is_never_idle) AS BIGINT) AS setup, warehouse, [warehouse] AS warehouses,
      coalesce(_credits_an_hour($size), credits_an_hour) AS credits_an_hour, scales_well, is_never_idle, concurrency,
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
    FROM setup JOIN _warehouse_months(hour) USING (setup) LEFT JOIN queue ON queue_setup = setup GROUP BY warehouse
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
  ORDER BY credits DESC NULLS LAST, warehouse
);
