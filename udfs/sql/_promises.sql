-- For each task, when it should end and when a purchase must have it end, beside the facts that decide that.
--
-- The first rule that fits gives promised_time. due_time is later by as much as the night began late. If the task can't
-- make that on any capacity, it is due when it could end plus as long again as it overran, up to max_delay: to drop it
-- would turn a minute's overrun into a large saving.
-- tasks: finished, and each with a _row_number of its own
CREATE FUNCTION _promises(
  tasks TABLE (
    start_time TIMESTAMP,
    end_time TIMESTAMP,
    task_id VARCHAR DEFAULT NULL,
    cpu_seconds DOUBLE DEFAULT NULL,
    max_cores DOUBLE DEFAULT NULL,
    project VARCHAR DEFAULT NULL,
    job VARCHAR DEFAULT NULL,
    job_name VARCHAR DEFAULT NULL,
    run VARCHAR DEFAULT NULL,
    instance VARCHAR DEFAULT NULL,
    scheduled BOOLEAN DEFAULT NULL,
    owner VARCHAR DEFAULT NULL,
    task_type VARCHAR DEFAULT NULL,
    status VARCHAR DEFAULT NULL,
    platform VARCHAR DEFAULT NULL,
    submit_time TIMESTAMP DEFAULT NULL,
    recorded_start_time TIMESTAMP DEFAULT NULL,
    recorded_submit_time TIMESTAMP DEFAULT NULL,
    waited_seconds DOUBLE DEFAULT NULL,
    assumed_stretch DOUBLE DEFAULT NULL,
    has_stages BOOLEAN DEFAULT NULL,
    rigid BOOLEAN DEFAULT NULL,
    due_time TIMESTAMP DEFAULT NULL,
    promised_time TIMESTAMP DEFAULT NULL,
    due_rule VARCHAR DEFAULT NULL
  ),
  window_start TIME,
  window_end TIME,
  max_delay INTERVAL CHECK (to_seconds($max_delay) >= 0),
  deadlines TABLE,
  dependencies TABLE (parent_id VARCHAR, child_id VARCHAR),
  target_wait INTERVAL CHECK ($target_wait IS NULL OR to_seconds($target_wait) >= 0)
) RETURNS TABLE RETURN (
  WITH edge AS MATERIALIZED (SELECT parent_id, child_id FROM dependencies),
  task AS (
    SELECT _row_number, task_id, start_time, end_time, cpu_seconds, project, job, job_name, run, instance, scheduled, owner,
      task_type, status, platform, submit_time, CASE WHEN (has_stages OR rigid) IS NOT TRUE THEN max_cores END AS max_cores,
      coalesce(assumed_stretch, 1) AS assumed_stretch, greatest(CASE WHEN submit_time IS NULL THEN waited_seconds END, 0) AS assumed_wait_seconds,
      -- MaxCompute's history does not record the wait for CU.
      CASE WHEN (platform IS DISTINCT FROM 'maxcompute')
        THEN seconds_between(coalesce(recorded_submit_time, submit_time), coalesce(recorded_start_time, start_time)) END AS recorded_wait_seconds,
      due_time AS own_due_time, promised_time AS own_promised_time, due_rule AS own_rule
    FROM tasks
  ),
  task_in_run AS MATERIALIZED (SELECT * FROM _job_runs(task, edge)),
  batch_window AS MATERIALIZED (SELECT * FROM _batch_window(task_in_run, $window_start, $window_end, $max_delay)),
  wait AS (
    SELECT coalesce(to_seconds($target_wait), CASE WHEN count(*) > 0 THEN
      greatest(percentile_cont(0.95) WITHIN GROUP (ORDER BY recorded_wait_seconds), 60) END) AS target_wait_seconds
    FROM (SELECT 1 FROM batch_window WHERE origin = 'none') CROSS JOIN task_in_run
    WHERE recorded_wait_seconds >= 0
  ),
  ruled_task AS (
    SELECT *, add_seconds(end_time, to_seconds($max_delay)) AS delayed_end_time,
      seconds_between(start_time, end_time) AS seconds,
      CASE
        WHEN own_due_time IS NOT NULL THEN 'own_due_time'
        WHEN is_ignored THEN 'ignored'
        WHEN due IS NOT NULL THEN 'deadlines_due'
        WHEN delay_seconds IS NOT NULL THEN 'deadlines_delay'
        WHEN repeats_batch AND NOT starts_with_batch THEN 'rerun'
        WHEN class = 'batch' THEN 'window'
        WHEN class = 'frequent' THEN 'frequent'
        WHEN target_wait_seconds IS NOT NULL AND (origin = 'none' OR class = 'ad_hoc') THEN 'target_wait'
        ELSE class
      END AS rule
    FROM wait CROSS JOIN (
      SELECT * FROM _matching_deadlines(task_in_run, deadlines) RIGHT JOIN _classed_tasks(task_in_run, batch_window, edge)
        ON (_project IS NOT DISTINCT FROM project) AND (_job IS NOT DISTINCT FROM job) AND (_job_name IS NOT DISTINCT FROM job_name)
        AND (_owner IS NOT DISTINCT FROM owner) AND (_task_type IS NOT DISTINCT FROM task_type)
    )
  ),
  promised_task AS (
    SELECT *,
      CASE rule
        WHEN 'own_due_time' THEN own_due_time
        WHEN 'deadlines_due' THEN least(_next_time_of_day(classed_by, due), add_seconds(end_time, delay_seconds))
        WHEN 'deadlines_delay' THEN add_seconds(end_time, delay_seconds)
        WHEN 'frequent' THEN least(delayed_end_time, next_run_start)
        WHEN 'window' THEN window_due_time
        WHEN 'rerun' THEN least(
          add_seconds(run_start, seconds_between(usual_start, _next_time_of_day(usual_start, window_end))),
          CASE WHEN next_run_start >= end_time THEN next_run_start END
        )
        WHEN 'recurring' THEN delayed_end_time
        -- A speed or a wait that is only assumed must not make a deadline tighter.
        WHEN 'ad_hoc' THEN least(add_seconds(start_time, assumed_wait_seconds + 2 * seconds * assumed_stretch + 60), delayed_end_time)
        WHEN 'target_wait' THEN add_seconds(least(submit_time, start_time), assumed_wait_seconds + target_wait_seconds + seconds * assumed_stretch)
      END AS promise,
      CASE WHEN rule IN ('window', 'deadlines_due') THEN late_start_seconds ELSE 0 END AS excused_seconds
    FROM ruled_task
  ),
  overrun_task AS (
    SELECT *, seconds_between(promise, earliest_end_time) - excused_seconds AS overrun_seconds,
      -- A table that already has these columns keeps them.
      rule = 'own_due_time' AND own_rule IS NOT NULL AS is_done
    FROM promised_task
    WHERE warn_if(rule = 'deadlines_due' AND NOT is_extra AND seconds_between(usual_start, promise) > 21 * 3600, concat(
      'the job ', coalesce(job_name, job), ' usually starts just after the due time that deadlines gives it, so it is due on the next day'
    ))
  ),
  -- A drafted table has a row for each job, which leaves a later window_end nothing to move.
  override AS (
    SELECT count(*) FILTER (WHERE rule = 'deadlines_due' AND due <> $window_end) AS tasks, count(*) AS batch_tasks
    FROM _only_if((SELECT 1 FROM deadlines WHERE $window_end IS NOT NULL), (SELECT rule, due FROM ruled_task WHERE class = 'batch'))
  )
  SELECT _row_number AS _promised_row, class,
    CASE WHEN is_done THEN coalesce(own_promised_time, promise) ELSE promise END AS promised_time,
    CASE WHEN is_done THEN own_rule ELSE rule END AS due_rule,
    CASE
      WHEN overrun_seconds > 0 AND rule <> 'target_wait' AND NOT is_done
        THEN add_seconds(earliest_end_time, least(overrun_seconds, to_seconds($max_delay)))
      ELSE add_seconds(promise, excused_seconds)
    END AS due_time,
    plan_day, usual_start, excused_seconds AS late_start_seconds, window_start, window_end,
    job_number, is_recurring, is_extra, is_for_other_date, job_days, run_start
  FROM (
    SELECT 1 FROM override
    WHERE warn_if(2 * tasks > batch_tasks, concat('tasks of the batch that are due as deadlines says, and not at window_end: ', tasks))
  ) CROSS JOIN overrun_task
);
