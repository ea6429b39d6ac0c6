-- The Snowflake demo's QUERY_HISTORY.
-- demo: snowflake
-- export: snowflake
CREATE FUNCTION _demo_snowflake() RETURNS TABLE RETURN (
  SELECT query_id, add_seconds(TIMESTAMP '2026-03-02 00:00:00', from_second) AS start_time,
    add_seconds(TIMESTAMP '2026-03-02 00:00:00', from_second + 0.2 + seconds) AS end_time, warehouse AS warehouse_name, size AS warehouse_size,
    1 AS cluster_number, database AS database_name, owner AS user_name, query_type, hash AS query_parameterized_hash,
    'SUCCESS' AS execution_status, CAST(seconds * 5e7 AS BIGINT) AS bytes_scanned, 200.0 AS compilation_time, 0.0 AS queued_overload_time
  FROM _demo_snowflake_runs() ORDER BY query_id
);
