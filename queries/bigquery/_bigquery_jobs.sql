-- The jobs, each with the slot-seconds and the TiB that it is billed by, and with how often it counts in a month of 30 days.
--
-- Where `lacks_bytes`, `tib` is only a lower bound. A job whose project has left its reservation, or has joined one, has
-- the project's last one as `reservation_today`.
CREATE FUNCTION _bigquery_jobs(
  demand TABLE (
    project VARCHAR DEFAULT NULL, job VARCHAR DEFAULT NULL, job_name VARCHAR DEFAULT NULL, status VARCHAR DEFAULT NULL,
    task_type VARCHAR DEFAULT NULL, edition VARCHAR DEFAULT NULL, billed_bytes DOUBLE DEFAULT NULL, input_bytes DOUBLE DEFAULT NULL
  ),
  is_described BOOLEAN
) RETURNS TABLE RETURN (
  WITH billed_job AS (
    SELECT task_id, coalesce(project, '(no project)') AS project, job, coalesce(job_name, job) AS job_name, status, task_type, edition,
      reservation, is_free, on_payg, promised_time, due_time, due_rule, plan_day, start_time AS ample_start, end_time AS ample_end,
      recorded_start_time AS start_time, recorded_end_time AS end_time, stretch > 1.01 OR waited_seconds > 5 AS was_throttled,
      CASE WHEN is_free THEN 0 ELSE greatest(cpu_seconds, 0) END AS slot_seconds,
      -- In a reservation the billed bytes are only for information, so a 0 beside bytes that were read tells nothing.
      CASE
        WHEN is_free OR status = 'failed' THEN 0
        WHEN billed_bytes > 0 OR (billed_bytes = 0 AND (reservation IS NULL OR coalesce(input_bytes, 0) = 0)) THEN billed_bytes
        WHEN status = 'cancelled' THEN 0
      END AS bytes, input_bytes
    FROM _with_reservation(demand, $is_described)
  ),
  -- A job that ends at midnight belongs to the day before.
  job AS MATERIALIZED (
    SELECT * EXCEPT (_end_time) REPLACE (_end_time AS end_time) FROM _with_work_span((
      SELECT * REPLACE (greatest(add_seconds(end_time, -0.001), start_time) AS end_time), end_time AS _end_time FROM billed_job
    ))
  ),
  work AS MATERIALIZED (
    SELECT _long_start, _work_end, sum(slot_seconds) AS slot_seconds, sum(coalesce(bytes, input_bytes)) AS bytes FROM job GROUP BY 1, 2
  ),
  -- Either measure may be the one that is billed, so a date counts if it does by one of them.
  dated_work AS MATERIALIZED (
    SELECT _long_start, _work_end, _day, _weight, _share FROM _counted_days((SELECT *, slot_seconds AS _work FROM work))
    UNION ALL SELECT _long_start, _work_end, _day, _weight, 0 FROM _counted_days((SELECT *, bytes AS _work FROM work WHERE bytes > 0))
  ),
  span AS (
    SELECT _long_start AS span_start, _work_end AS span_end, coalesce(sum(_share * _times_a_month), 0) AS times_a_month,
      max(_history_note) AS history_note
    FROM _calendar_days(dated_work) RIGHT JOIN dated_work ON _date = _day GROUP BY 1, 2
  ),
  assignment AS (
    SELECT project AS assigned_project, reservation AS old_reservation,
      CASE WHEN seconds_between(last_time, max(last_time) OVER (PARTITION BY project)) <= 86400 THEN reservation
        ELSE first_value(reservation) OVER (PARTITION BY project ORDER BY last_time DESC, reservation) END AS reservation_today
    FROM (SELECT project, reservation, max(start_time) AS last_time FROM job WHERE NOT is_free GROUP BY 1, 2)
  )
  SELECT job.* EXCEPT (bytes, input_bytes, _long_start, _work_end), times_a_month, history_note, reservation_today,
    greatest(coalesce(bytes, input_bytes), 0) / power(2.0, 40) AS tib,
    bytes IS NULL AND coalesce(slot_seconds > 0 OR input_bytes > 0, false) AS lacks_bytes
  FROM assignment RIGHT JOIN (span JOIN job ON (span_start IS NOT DISTINCT FROM _long_start) AND span_end = _work_end)
    ON assigned_project = project AND (old_reservation IS NOT DISTINCT FROM reservation)
);
