-- BigQuery's INFORMATION_SCHEMA.JOBS. A slot counts as a core.
-- A script's row repeats its statements' slots, so statement_type is required, and scripts are left out.
-- feeds: tasks
-- nulls: None, nan, NaN, <NA>
-- timezone: UTC
CREATE FUNCTION bigquery(
  export TABLE (
    job_id VARCHAR,
    start_time TIMESTAMP,
    end_time TIMESTAMP,
    statement_type VARCHAR,
    total_slot_ms DOUBLE DEFAULT NULL,
    project_id VARCHAR DEFAULT NULL,
    user_email VARCHAR DEFAULT NULL,
    job_type VARCHAR DEFAULT NULL,
    state VARCHAR DEFAULT NULL,
    error_result VARCHAR DEFAULT NULL ALIASES ('error_result.reason', 'error_reason', 'reason'),
    reservation_id VARCHAR DEFAULT NULL,
    creation_time TIMESTAMP DEFAULT NULL,
    total_bytes_processed BIGINT DEFAULT NULL,
    query_info VARCHAR DEFAULT NULL,
    normalized_literals VARCHAR DEFAULT NULL ALIASES ('query_info.query_hashes.normalized_literals'),
    total_bytes_billed BIGINT DEFAULT NULL,
    edition VARCHAR DEFAULT NULL
  )
) RETURNS TABLE RETURN (
  SELECT
    coalesce(project_id || ':', '') || job_id AS task_id,
    start_time,
    end_time,
    total_slot_ms / 1000 AS cpu_seconds,
    project_id AS project,
    -- The hash of a query without its literals is the same from one night to the next.
    coalesce(normalized_literals, get_json_object(query_info, '$.query_hashes.normalized_literals')) AS job,
    user_email AS owner,
    coalesce(statement_type, job_type) AS task_type,
    -- The error is a bare reason or a whole record. Some clients write no error as a record of nulls.
    CASE
      WHEN coalesce(upper(state) <> 'DONE', end_time IS NULL) THEN 'running'
      WHEN error_result ~ '(^|reason\W+)stopped\b' THEN 'cancelled'
      WHEN error_result ~ '\w' AND error_result !~ 'reason\W+(null|None)\b' AND error_result <> 'None' THEN 'failed'
      ELSE 'succeeded'
    END AS status,
    reservation_id AS quota,
    creation_time AS submit_time,
    'bigquery' AS platform,
    false AS scheduled,
    total_bytes_processed AS input_bytes,
    total_bytes_billed AS billed_bytes,
    _edition_name(edition) AS edition,
    CASE WHEN statement_type = 'SCRIPT' THEN 'script, whose statements have their own rows' END AS left_out_because
  FROM export
);
