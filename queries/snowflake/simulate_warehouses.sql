-- The credits that each Snowflake warehouse uses for its queries, under today's settings or others.
--
-- Today's settings come from `warehouses`. An auto-suspend that is not there is fitted to the metering, or else is Snowflake's
-- default. An argument replaces today's setting in every warehouse. The backtest is always that of today's settings.
-- tags: snowflake, costs
-- tasks: the queries. Their quota is the warehouse, and they need warehouse_size
-- auto_suspend: how long a warehouse stays up with no query; '0 seconds' for never
-- size: the size to try, such as 'Medium'; by default each query runs at the size that it had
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
-- example: SELECT warehouse, credits, idle_share, reason FROM simulate_warehouses((SELECT 'q1' AS task_id, 'ann' AS owner, 'etl' AS quota, 'Large' AS warehouse_size,
--   TIMESTAMP '2026-03-02 01:00:00' AS start_time, TIMESTAMP '2026-03-02 01:02:00' AS end_time), auto_suspend => '60 seconds')
CREATE FUNCTION simulate_warehouses(
  tasks TABLE (start_time TIMESTAMP, end_time TIMESTAMP),
  auto_suspend INTERVAL DEFAULT NULL CHECK ($auto_suspend IS NULL OR to_seconds($auto_suspend) >= 0),
  size VARCHAR DEFAULT NULL CHECK ($size IS NULL OR _credits_an_hour($size) IS NOT NULL),
  min_clusters BIGINT DEFAULT NULL CHECK ($min_clusters IS NULL OR $min_clusters >= 1),
  max_clusters BIGINT DEFAULT NULL CHECK ($max_clusters IS NULL OR $max_clusters >= 1),
  warehouses TABLE,
  metering TABLE
) RETURNS TABLE RETURN (
  SELECT * FROM _simulated_warehouses(
    finished_tasks(_on_platform(tasks, 'snowflake')), warehouses, metering,
    -- Fitted to a setting that is only being tried, the backtest would find a false credit factor.
    (SELECT CASE WHEN count(*) = 0 THEN to_seconds($auto_suspend) END FROM metering WHERE lower(platform) = 'snowflake'),
    $auto_suspend, $size, $min_clusters, $max_clusters
  )
  ORDER BY credits DESC NULLS LAST, warehouse
);
