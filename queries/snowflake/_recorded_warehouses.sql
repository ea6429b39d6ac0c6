-- A row for each warehouse that ran queries, with the settings that `warehouses` and the queries themselves show.
--
-- Snowflake's limit on concurrent queries is approximate. So the history's peak is the limit if it is higher, or if queries
-- queued at it. A warehouse that was resized more than once has no size of its own: each query keeps the one that it had.
-- queries: a result of _warehouse_queries
CREATE FUNCTION _recorded_warehouses(queries TABLE, warehouses TABLE) RETURNS TABLE RETURN (
  WITH listed AS MATERIALIZED (SELECT * FROM _listed_warehouses(warehouses)),
  history AS MATERIALIZED (
    SELECT warehouse, count(*) AS queries, max(cluster_number) AS recorded_clusters, max(credits_an_hour) AS largest_size,
      last_value(credits_an_hour ORDER BY start_time, row_number) AS last_size, count(*) FILTER (WHERE is_resized) AS resizes,
      bool_or(seconds_between(ready_time, start_time) >= 1) AS has_queued, sum(seconds_between(ready_time, start_time)) AS recorded_queued_seconds,
      coalesce(sum(seconds) FILTER (WHERE is_scaling_measured) / nullif(sum(seconds), 0), 0) AS measured_share,
      CASE WHEN count(credits_an_hour) < count(*) THEN coalesce(
        'its warehouse_size ' || max(warehouse_size) FILTER (WHERE credits_an_hour IS NULL) || ' has no known credits, so leave its queries out',
        'its queries have no size, so add the column warehouse_size'
      ) END AS unknown_because
    FROM (SELECT *, credits_an_hour <> lag(credits_an_hour) OVER (PARTITION BY warehouse ORDER BY start_time, row_number) AS is_resized FROM queries)
    GROUP BY warehouse
  ),
  peak AS (
    SELECT warehouse AS peak_name, greatest(max(running), 1) AS peak_queries
    FROM (
      SELECT warehouse, sum(step) OVER (PARTITION BY warehouse, cluster_number ORDER BY at_time, step ROWS UNBOUNDED PRECEDING) AS running
      FROM (
        SELECT warehouse, cluster_number, start_time AS at_time, 1 AS step FROM queries
        UNION ALL SELECT warehouse, cluster_number, end_time, -1 FROM queries
      )
    )
    GROUP BY warehouse
  ),
  misspelling AS (
    SELECT count(*) AS names FROM _unknown_names(
      (SELECT 'warehouse' AS kind, listed_name AS name FROM listed), (SELECT 'warehouse' AS kind, warehouse AS name FROM history)
    )
    WHERE is_misspelt
    HAVING fail_if(count(*) > 0, min(concat('warehouses lists ', name, ', which ran no query.', hint, ' Correct the row, or remove it')))
  ),
  clustered AS (
    SELECT *, coalesce(listed_max_clusters, greatest(recorded_clusters, listed_min_clusters, 1)) AS max_clusters,
      -- Without cluster numbers, the peak is that of all clusters together.
      CASE WHEN recorded_clusters IS NULL THEN round_up(1.0 * peak_queries / coalesce(listed_max_clusters, listed_min_clusters, 1))
        ELSE peak_queries END AS cluster_peak
    FROM misspelling CROSS JOIN history JOIN peak ON peak_name = warehouse LEFT JOIN listed ON listed_name = warehouse
  ),
  limited AS (
    SELECT *, greatest(cluster_peak, coalesce(
      listed_concurrency, CASE WHEN NOT has_queued OR (recorded_clusters IS NULL AND max_clusters > 1) THEN default_concurrency END
    )) AS concurrency
    FROM _snowflake_rules() CROSS JOIN clustered
  )
  SELECT warehouse, queries, CASE WHEN resizes < 2 THEN coalesce(listed_size, last_size) END AS credits_an_hour, largest_size,
    CASE WHEN resizes = 0 THEN last_size END AS recorded_size,
    coalesce(listed_min_clusters, 1) AS min_clusters, max_clusters, greatest(recorded_clusters, max_clusters) AS recorded_clusters,
    concurrency, least(peak_queries, concurrency) AS peak_queries, listed_size, listed_suspend_seconds, listed_factor,
    recorded_queued_seconds, measured_share, unknown_because
  FROM limited
);
