-- The Snowflake demo's SHOW WAREHOUSES.
-- demo: snowflake
-- export: snowflake_warehouses
CREATE FUNCTION _demo_snowflake_warehouses() RETURNS TABLE RETURN (
  SELECT DISTINCT warehouse AS name, 'STANDARD' AS type, size, 1 AS min_cluster_count, 1 AS max_cluster_count, auto_suspend, '1' AS generation
  FROM _demo_snowflake_runs() ORDER BY name
);
