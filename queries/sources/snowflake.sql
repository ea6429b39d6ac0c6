-- Snowflake's QUERY_HISTORY, from the ACCOUNT_USAGE view or the INFORMATION_SCHEMA function.
-- A task is the time that a query ran on a warehouse, after compiling, queueing and listing files. There is no CPU.
-- feeds: tasks
-- nulls: None, nan, NaN, <NA>
CREATE FUNCTION snowflake(
  export TABLE (
    query_id VARCHAR,
    start_time TIMESTAMP,
    end_time TIMESTAMP,
    warehouse_size VARCHAR,
    warehouse_name VARCHAR DEFAULT NULL,
    cluster_number BIGINT DEFAULT NULL,
    database_name VARCHAR DEFAULT NULL,
    user_name VARCHAR DEFAULT NULL,
    query_type VARCHAR DEFAULT NULL,
    session_id VARCHAR DEFAULT NULL,
    query_parameterized_hash VARCHAR DEFAULT NULL ALIASES ('query_hash'),
    execution_status VARCHAR DEFAULT NULL,
    error_code BIGINT DEFAULT NULL,
    bytes_scanned BIGINT DEFAULT NULL,
    compilation_time DOUBLE DEFAULT NULL,
    queued_provisioning_time DOUBLE DEFAULT NULL,
    queued_repair_time DOUBLE DEFAULT NULL,
    queued_overload_time DOUBLE DEFAULT NULL,
    list_external_files_time DOUBLE DEFAULT NULL ALIASES ('list_external_file_time')
  )
) RETURNS TABLE RETURN (
  WITH queries AS (
    SELECT *,
      add_seconds(start_time, (coalesce(compilation_time, 0) + coalesce(queued_provisioning_time, 0)
        + coalesce(queued_repair_time, 0) + coalesce(queued_overload_time, 0)
        + coalesce(list_external_files_time, 0)) / 1000) AS execution_start_time,
      -- The function gives an unfinished query an end in 1970.
      CASE WHEN to_unixtime(end_time) > 0 THEN end_time END AS finish_time,
      lower(execution_status) AS state,
      lead(start_time) OVER (
        PARTITION BY coalesce(session_id, user_name), warehouse_size IS NULL ORDER BY start_time, end_time DESC
      ) AS next_start_time
    FROM export
  ),
  started_queries AS (
    -- The waits of a query that never got to run can add up to more than its length.
    SELECT *, CASE WHEN finish_time BETWEEN start_time AND execution_start_time THEN finish_time ELSE execution_start_time END AS run_start_time
    FROM queries
  )
  SELECT
    query_id AS task_id,
    run_start_time AS start_time,
    finish_time AS end_time,
    database_name AS project,
    query_parameterized_hash AS job,
    user_name AS owner,
    query_type AS task_type,
    CASE
      WHEN state = 'success' THEN 'succeeded'
      WHEN error_code = 604 THEN 'cancelled'
      WHEN state IN ('fail', 'incident', 'failed_with_error', 'failed_with_incident') THEN 'failed'
      WHEN state = 'blocked' THEN 'running'
      ELSE state
    END AS status,
    warehouse_name AS quota,
    start_time AS submit_time,
    -- Only the wait for a busy warehouse counts as queueing, as only that changes with its settings.
    least(add_seconds(execution_start_time, -coalesce(queued_overload_time, 0) / 1000), run_start_time) AS queue_time,
    coalesce(_size_name(_credits_an_hour(warehouse_size)), warehouse_size) AS warehouse_size,
    cluster_number,
    'snowflake' AS platform,
    false AS scheduled,
    bytes_scanned AS input_bytes,
    CASE
      WHEN state IN ('queued', 'resuming_warehouse') THEN 'still waiting to start'
      WHEN warehouse_size IS NULL THEN 'ran on no warehouse'
      WHEN upper(query_type) IN ('CALL', 'MULTI_STATEMENT', 'EXECUTE_IMMEDIATE') AND next_start_time < coalesce(finish_time, now())
        THEN 'call, whose statements have their own rows'
    END AS left_out_because
  FROM started_queries
);
