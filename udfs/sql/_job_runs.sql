-- The tasks, each with facts about its run and its job's habits.
--
-- A run is the scheduler's instance, or else a job's tasks that are under 5 minutes apart and not on a fixed clock.
-- A job recurs if a scheduler runs it. Where the job is only a query's signature, two runs may be one person's two tries.
CREATE FUNCTION _job_runs(tasks TABLE, dependencies TABLE (parent_id VARCHAR, child_id VARCHAR)) RETURNS TABLE RETURN (
  WITH packed_tasks AS (
    SELECT number AS task_rows FROM _handed_over((
      SELECT _row_number AS row_number, task_id, project, job, instance, run, start_time, end_time, submit_time,
        coalesce(status, 'succeeded') = 'succeeded' AS has_succeeded, cpu_seconds, max_cores
      FROM tasks
    ))
  ),
  packed_edges AS (SELECT number AS edge_rows FROM _handed_over((SELECT parent_id, child_id FROM dependencies))),
  described_task AS (
    SELECT _row['row_number'] AS row_number, _row['job_number'] AS job_number, _row['run_start'] AS run_start,
      _row['next_run_start'] AS next_run_start, _row['usual_start'] AS usual_start, _row['is_extra'] AS is_extra,
      _row['is_for_other_date'] AS is_for_other_date, _row['job_days'] AS job_days, _row['job_span_days'] AS job_span_days,
      _row['runs_a_day'] AS runs_a_day, _row['late_start_seconds'] AS late_start_seconds,
      _row['earliest_end_time'] AS earliest_end_time
    FROM (
      SELECT unnest(_describe_runs({tasks: task_rows, dependencies: edge_rows})) AS _row FROM packed_edges, packed_tasks
    )
  ),
  task_in_run AS (
    SELECT *, job IS NOT NULL AND runs_a_day >= 3 AS is_frequent,
      job IS NOT NULL AND CASE
        WHEN scheduled OR runs_a_day >= 3 THEN true
        WHEN scheduled IS NULL THEN job_days >= 2
        ELSE job_days >= 3 OR (job_days = 2 AND job_span_days % 7 = 1)
      END AS is_recurring
    FROM described_task JOIN tasks ON row_number = _row_number
  )
  SELECT * EXCEPT (row_number) REPLACE (CASE WHEN is_recurring AND NOT is_frequent THEN usual_start END AS usual_start),
    -- The time by which the run is classed. An extra run is not the day's usual work, so it goes by its own.
    CASE WHEN is_recurring AND NOT is_frequent AND NOT is_extra THEN coalesce(usual_start, run_start) ELSE run_start END AS classed_by
  FROM task_in_run
);
