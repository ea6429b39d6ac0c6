-- The settings to try for each warehouse or group, today's among them. Each has two setups, for the two ends of its range.
--
-- Of auto-suspends only the shortest is tried, as no longer one is cheaper. Sizes go at most two steps down, as a query that
-- runs out of memory is slower than any range says.
-- groups: a result of _warehouse_groups
-- price: a result of _credit_price
CREATE FUNCTION _warehouse_candidates(groups TABLE, price TABLE) RETURNS TABLE RETURN (
  WITH with_size AS (
    SELECT *, unnest(array_distinct([today_size, base_size, base_size / 2, base_size / 4, base_size * 2])) AS credits_an_hour
    FROM _snowflake_rules(), (SELECT allows_clusters FROM price), groups
  ),
  with_suspend AS (
    SELECT *, unnest(array_distinct([today_suspend_seconds, least(nullif(today_suspend_seconds, 0), least_billed_seconds)])) AS auto_suspend_seconds
    FROM with_size
    WHERE (credits_an_hour IS NOT DISTINCT FROM today_size) OR (
      credits_an_hour >= CASE WHEN credit_factor = snowpark_factor THEN least_snowpark_credits_an_hour ELSE 1 END
      AND credits_an_hour <= greatest(base_size, most_credits_an_hour) AND (members = 0 OR credits_an_hour = base_size / 2)
    )
  ),
  with_clusters AS (
    SELECT *, unnest(array_distinct([today_max_clusters, 1, today_max_clusters - 1, today_max_clusters + 1, 2 * today_max_clusters])) AS max_clusters
    FROM with_suspend
  ),
  compared AS (
    SELECT *, (credits_an_hour IS DISTINCT FROM today_size) AS resizes, auto_suspend_seconds <> today_suspend_seconds AS suspends,
      min_clusters <> today_min_clusters OR max_clusters <> today_max_clusters AS reclusters, members <> 0 AS merges
    FROM (SELECT *, unnest(array_distinct([today_min_clusters, 1])) AS min_clusters FROM with_clusters)
    WHERE min_clusters <= max_clusters AND (max_clusters <= today_max_clusters OR (allows_clusters AND max_clusters <= most_clusters))
  ),
  candidate AS (
    SELECT *, CAST(resizes AS BIGINT) + CAST(suspends AS BIGINT) + CAST(reclusters AS BIGINT) + CAST(merges AS BIGINT) AS changes,
      resizes OR merges OR max_clusters < today_max_clusters AS may_delay,
      -- Of two that cost the same the earlier wins, so those nearest to today come first.
      CAST(row_number() OVER (
        ORDER BY warehouse, members, credits_an_hour DESC, auto_suspend_seconds, abs(max_clusters - today_max_clusters), max_clusters, min_clusters
      ) AS BIGINT) AS candidate
    FROM compared
  )
  SELECT 2 * candidate + CAST(scales_well AS BIGINT) AS setup, candidate, warehouse, warehouses, members, credits_an_hour, auto_suspend_seconds,
    min_clusters, max_clusters, scales_well, changes, resizes, suspends, reclusters, merges, may_delay, bill_factor, measured_share,
    today_size, today_suspend_seconds, today_min_clusters, today_max_clusters,
    -- Queries that share a cluster slow each other. So at the slow end, no more of them run at once than were seen to.
    CASE WHEN may_delay AND scales_well = coalesce(credits_an_hour <= base_size, true) THEN peak_queries ELSE concurrency END AS concurrency,
    CASE WHEN changes = 0 THEN 'current' WHEN changes > 1 THEN 'combined' WHEN merges THEN 'merge' WHEN resizes THEN 'resize'
      WHEN suspends THEN 'auto_suspend' ELSE 'clusters' END AS kind
  FROM candidate, (VALUES (false), (true)) AS ends (scales_well)
  WHERE may_change OR changes = 0
);
