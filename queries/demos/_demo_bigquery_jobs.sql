-- The demo's export of INFORMATION_SCHEMA.JOBS.
-- demo: bigquery
-- export: bigquery
CREATE FUNCTION _demo_bigquery_jobs() RETURNS TABLE RETURN (
  SELECT job_id, project_id, concat(project_id, '@example.com') AS user_email, start_second AS creation_time, start_second AS start_time,
    start_second + seconds AS end_time, 'QUERY' AS job_type, statement_type, 'DONE' AS state,
    CASE WHEN has_failed THEN 'resourcesExceeded' END AS error_reason, reservation_id,
    CASE WHEN reservation_id IS NOT NULL THEN 'ENTERPRISE' END AS edition,
    1000 * (wide_seconds * wide_slots + (seconds - wide_seconds) * narrow_slots) AS total_slot_ms,
    bytes AS total_bytes_processed, bytes AS total_bytes_billed, query AS normalized_literals
  FROM _demo_bigquery_runs()
);
