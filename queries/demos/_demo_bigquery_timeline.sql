-- The demo's export of INFORMATION_SCHEMA.JOBS_TIMELINE.
--
-- The demo has no RESERVATIONS_TIMELINE. A bill that was made up by the simulator's own rules would check nothing.
-- demo: bigquery
-- export: bigquery_timeline
CREATE FUNCTION _demo_bigquery_timeline() RETURNS TABLE RETURN (
  SELECT job_id, project_id, statement_type, start_second + second AS period_start,
    1000 * CASE WHEN second < wide_seconds THEN wide_slots ELSE narrow_slots END AS period_slot_ms
  FROM (SELECT *, unnest(range(seconds)) AS second FROM _demo_bigquery_runs())
);
