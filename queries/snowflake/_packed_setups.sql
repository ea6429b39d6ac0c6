-- One row: the setups, packed for the kernels. A setup is one warehouse that runs the queries of one or more recorded ones.
-- setups: auto_suspend_seconds is 0 for never, and credits_an_hour is NULL for the recorded sizes. scales_well picks each
--   query's high exponent. With is_never_idle, a cluster stops as soon as it has no query
CREATE FUNCTION _packed_setups(
  setups TABLE (
    setup BIGINT, auto_suspend_seconds DOUBLE, min_clusters BIGINT, max_clusters BIGINT, concurrency BIGINT,
    credits_an_hour DOUBLE DEFAULT NULL, scales_well BOOLEAN DEFAULT NULL, is_never_idle BOOLEAN DEFAULT NULL
  )
) RETURNS TABLE RETURN (
  SELECT array_agg({
    setup: setup, warehouses: warehouses, credits_an_hour: credits_an_hour, scales_well: scales_well, concurrency: concurrency,
    min_clusters: CASE WHEN is_never_idle THEN 1 ELSE min_clusters END, max_clusters: max_clusters,
    auto_suspend_seconds: CASE WHEN is_never_idle THEN 0 ELSE nullif(auto_suspend_seconds, 0) + polling_seconds END,
    cluster_idle_seconds: CASE WHEN is_never_idle THEN 0 ELSE cluster_idle_seconds END
  }) AS setup_rows
  FROM _snowflake_rules() CROSS JOIN setups
);
