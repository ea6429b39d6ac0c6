-- The tasks, each with its class and the day of the plan that it belongs to.
--
-- The batch is what usually starts in the window or up to 3 hours before it, and the daily jobs that feed that. A day
-- begins with those 3 hours, and is named by the date on which its window ends. A last day of which the history has only
-- those hours is joined to the one before.
-- runs: a result of _job_runs
-- batch_window: a result of _batch_window
CREATE FUNCTION _classed_tasks(runs TABLE, batch_window TABLE, dependencies TABLE (parent_id VARCHAR, child_id VARCHAR))
RETURNS TABLE RETURN (
  WITH RECURSIVE timed_task AS (
    SELECT *,
      NOT is_frequent AND (_starts_with_batch(CAST(classed_by AS TIME), window_start, window_end) IS TRUE) AS starts_with_batch,
      is_extra AND NOT is_for_other_date
        AND (_starts_with_batch(CAST(usual_start AS TIME), window_start, window_end) IS TRUE) AS repeats_batch,
      coalesce(10800 - from_seconds + CASE WHEN from_seconds + window_seconds > 86400 THEN 86400 ELSE 0 END, 0) AS day_shift_seconds
    FROM batch_window CROSS JOIN runs
  ),
  daily_task AS (SELECT * FROM timed_task WHERE usual_start IS NOT NULL AND NOT is_extra),
  job_edge AS MATERIALIZED (
    SELECT DISTINCT parent.job_number AS parent_job, child.job_number AS child_job, child.starts_with_batch AS feeds_batch
    FROM (SELECT * FROM daily_task WHERE job_days >= 2 AND NOT starts_with_batch) AS parent
    JOIN dependencies ON parent_id = parent.task_id
    JOIN (SELECT * FROM timed_task WHERE is_recurring AND NOT is_extra) AS child ON child_id = child.task_id
  ),
  feeder AS (
    SELECT parent_job AS feeder_job FROM job_edge WHERE feeds_batch
    UNION
    SELECT parent_job FROM job_edge JOIN feeder ON child_job = feeder_job
  ),
  bounds AS (
    SELECT _local_date(min(start_time)) AS first_day,
      _local_date(add_seconds(max(end_time), max(day_shift_seconds) - CASE WHEN max(origin) = 'none' THEN 0 ELSE 10800 END)) AS last_day
    FROM timed_task
  ),
  classed_task AS (
    SELECT timed_task.*,
      CASE
        WHEN is_frequent THEN 'frequent'
        WHEN starts_with_batch OR repeats_batch OR (feeder_job IS NOT NULL AND NOT is_extra) THEN 'batch'
        WHEN is_recurring THEN 'recurring'
        ELSE 'ad_hoc'
      END AS class,
      _next_time_of_day(classed_by, window_end) AS window_due_time
    FROM (SELECT DISTINCT feeder_job FROM feeder) RIGHT JOIN timed_task ON feeder_job = job_number
  )
  SELECT classed_task.*,
    least(greatest(first_day, _local_date(CASE
      WHEN class = 'batch' AND (starts_with_batch OR NOT is_extra) THEN add_seconds(window_due_time, -1) ELSE add_seconds(classed_by, day_shift_seconds)
    END)), greatest(first_day, last_day)) AS plan_day
  FROM bounds CROSS JOIN classed_task
);
