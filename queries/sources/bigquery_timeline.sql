-- BigQuery's INFORMATION_SCHEMA.JOBS_TIMELINE: the slots that each job used in each second.
-- A second that two exports have counts once. The later export may have seen more of it.
-- feeds: task_timeline
-- nulls: None, nan, NaN, <NA>
-- timezone: UTC
CREATE FUNCTION bigquery_timeline(
  export TABLE (
    job_id VARCHAR,
    period_start TIMESTAMP,
    period_slot_ms DOUBLE,
    project_id VARCHAR DEFAULT NULL,
    statement_type VARCHAR DEFAULT NULL
  )
) RETURNS TABLE RETURN (
  SELECT coalesce(project_id || ':', '') || job_id AS task_id, period_start AS start_time, add_seconds(period_start, 1) AS end_time,
    coalesce(max(period_slot_ms), 0) / 1000 AS cpu_seconds,
    CASE
      WHEN bool_or(statement_type = 'SCRIPT') THEN 'script, whose statements have their own rows'
      WHEN job_id IS NULL OR period_start IS NULL THEN 'second without its job or its time'
      WHEN min(period_slot_ms) < 0 THEN 'second with negative slots'
    END AS left_out_because
  FROM export
  WHERE (
    SELECT fail_if(count(DISTINCT period_start) >= 10 AND max(date_part('second', period_start)) = 0, concat(
      'every period_start is a whole minute, so a minute''s work would be taken for one second''s. ',
      'Export JOBS_TIMELINE with its seconds, and without grouping'
    )) FROM export
  )
  GROUP BY project_id, job_id, period_start
);
