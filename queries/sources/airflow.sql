-- Airflow's task instances, of 2.x or 3.x: its tables task_instance and task_instance_history, or its REST API's replies.
-- A task is one try of one mapped index. Airflow records no CPU.
-- feeds: tasks
-- nulls: None, nan, NaN, <NA>
-- timezone: UTC
-- records: task_instances
CREATE FUNCTION airflow(
  export TABLE (
    dag_id VARCHAR,
    task_id VARCHAR,
    start_date TIMESTAMP,
    end_date TIMESTAMP,
    run_id VARCHAR DEFAULT NULL ALIASES ('dag_run_id'),
    execution_date TIMESTAMP DEFAULT NULL ALIASES ('logical_date'),
    map_index BIGINT DEFAULT NULL,
    region_index BIGINT DEFAULT NULL,
    region_id VARCHAR DEFAULT NULL,
    try_number BIGINT DEFAULT NULL,
    state VARCHAR DEFAULT NULL,
    operator VARCHAR DEFAULT NULL,
    pool VARCHAR DEFAULT NULL,
    pool_slots BIGINT DEFAULT NULL,
    priority_weight BIGINT DEFAULT NULL,
    scheduled_dttm TIMESTAMP DEFAULT NULL ALIASES ('scheduled_when'),
    queued_dttm TIMESTAMP DEFAULT NULL ALIASES ('queued_when'),
    last_heartbeat_at TIMESTAMP DEFAULT NULL,
    updated_at TIMESTAMP DEFAULT NULL,
    duration DOUBLE DEFAULT NULL,
    next_method VARCHAR DEFAULT NULL,
    executor VARCHAR DEFAULT NULL,
    queue VARCHAR DEFAULT NULL,
    hostname VARCHAR DEFAULT NULL,
    downstream_task_id VARCHAR DEFAULT NULL
  )
) RETURNS TABLE RETURN (
  WITH export_row AS (
    SELECT * REPLACE (
        -- A cleared task has no state, and neither has any task of an export without that column.
        coalesce(nullif(lower(state), 'none'), CASE WHEN (SELECT count(state) FROM export) > 0 THEN 'cleared' END) AS state,
        coalesce(region_index, map_index) AS map_index,
        coalesce(queued_dttm, scheduled_dttm) AS queued_dttm,
        -- A try keeps the end of the one before until it has its own.
        CASE WHEN start_date IS NULL OR end_date >= start_date THEN end_date END AS end_date,
        nullif(next_method, '') AS next_method
      ),
      -- Before 2.2 a run is known by its execution date, written here in UTC so that ids are the same in every zone.
      coalesce(run_id, to_char(execution_date AT TIME ZONE 'UTC', '%Y-%m-%dT%H:%M:%S%.f+00:00')) AS run
    FROM export
    -- A row that names a downstream task is an edge of the DAG, which `python -m capsql.pull` writes beside the tries.
    WHERE downstream_task_id IS NULL
  ),
  judged_try AS (
    SELECT *,
      CASE
        WHEN state = 'success' THEN 'succeeded'
        WHEN state = 'up_for_retry' THEN 'failed'
        -- dagrun_timeout skips whatever is unfinished, and gives it no end. A true skip has one.
        WHEN state = 'skipped' AND (end_date IS NULL OR queued_dttm > end_date) THEN 'failed'
        WHEN state IN ('upstream_failed', 'removed') THEN 'skipped'
        WHEN state = 'shutdown' OR (state = 'cleared' AND end_date IS NULL) THEN 'cancelled'
        WHEN state IN ('deferred', 'up_for_reschedule', 'awaiting_input', 'sensing', 'restarting') THEN 'running'
        WHEN state IN ('scheduled', 'queued') AND next_method IS NOT NULL THEN 'running'
        WHEN state IS NULL AND end_date IS NULL THEN 'running'
        ELSE nullif(state, 'cleared')
      END AS status
    FROM export_row
  ),
  placed_try AS (
    SELECT *,
      -- Marked by hand or by the scheduler, or ended in the queue. A real try has no length only in whole seconds.
      (status IS DISTINCT FROM 'running') AND coalesce(
        start_date IS NULL OR queued_dttm > end_date OR (queued_dttm IS NULL AND try_number = 0)
          OR (end_date = start_date AND (queued_dttm IS NULL OR duration = 0 OR start_date <> date_trunc('second', start_date))),
        false
      ) AS never_ran,
      -- next_method is set when a task defers, and cleared only when a worker has ended it.
      coalesce(
        CASE WHEN status = 'running' THEN state NOT IN ('running', 'restarting') END
          OR (next_method IS NOT NULL AND status <> 'running' AND ((queued_dttm > start_date) IS NOT TRUE)),
        false
      ) AS is_parked
    FROM judged_try
  ),
  timed_try AS (
    SELECT *,
      CASE
        WHEN NOT never_ran THEN start_date
        WHEN seconds_between(start_date, greatest(end_date, queued_dttm)) < 1 THEN start_date
        WHEN start_date IS NOT NULL THEN greatest(start_date, end_date, queued_dttm)
        -- A failure must be seen even if no worker took the task, as after task_queued_timeout.
        WHEN status = 'failed' THEN greatest(end_date, queued_dttm)
      END AS start_time
    FROM placed_try
  )
  SELECT
    dag_id || '/' || task_id || '/' || concat(
      concat_ws('/', run, coalesce(map_index, -1),
        -- Before 2.10 a task gives its number back while it is parked.
        CASE WHEN is_parked AND try_number = 0 THEN 1 ELSE try_number END,
        -- Where the export does not say which run or try this is, its start does.
        CASE WHEN run IS NULL OR try_number IS NULL THEN to_unixtime(start_time) END),
      -- From 3.4 the passes of a loop repeat their indexes, each in a region of its own. Zero is no region.
      CASE WHEN btrim(region_id, '0-') <> '' THEN '@' || replace(lower(region_id), '-', '') END
    ) AS task_id,
    start_time,
    CASE
      WHEN status = 'running' THEN NULL
      WHEN never_ran THEN greatest(start_time, end_date)
      -- A cleared row was last changed when it was cleared, which may be days after it stopped.
      ELSE coalesce(end_date, greatest(start_time, coalesce(
        last_heartbeat_at, CASE WHEN state <> 'cleared' THEN updated_at END, add_seconds(start_time, duration)
      )))
    END AS end_time,
    dag_id AS project,
    dag_id || '.' || task_id AS job,
    run,
    operator AS task_type,
    status,
    pool AS quota,
    priority_weight,
    CASE
      WHEN never_ran OR is_parked THEN 0
      -- A task that comes back from a deferral is queued again, and keeps its first start.
      WHEN seconds_between(start_time, queued_dttm) > coalesce(seconds_between(queued_dttm, end_date), 0) THEN 0
      ELSE pool_slots
    END AS slots,
    'airflow' AS platform,
    true AS scheduled,
    _has_own_pod(executor, queue, hostname, dag_id || task_id) AS rigid,
    CASE
      WHEN never_ran OR (is_parked AND queued_dttm > start_time) THEN NULL
      WHEN queued_dttm > start_time THEN queued_dttm
      -- A task that a pool or a limit holds back is scheduled, and is queued only when there is room.
      ELSE least(scheduled_dttm, queued_dttm)
    END AS submit_time,
    CASE WHEN NOT never_ran AND queued_dttm <= start_time THEN queued_dttm END AS queue_time,
    -- A waiting retry has its own number but the last try's times, which would then count twice.
    CASE WHEN status IN ('scheduled', 'queued') THEN 'still waiting to start' END AS left_out_because,
    CASE
      WHEN start_time IS NULL OR status IN ('running', 'scheduled', 'queued') THEN NULL
      WHEN state = 'skipped' AND status = 'failed' THEN 'tasks taken as failed because they were skipped unfinished, as by dagrun_timeout'
      WHEN end_date IS NULL AND NOT never_ran THEN 'stopped tasks with no end_date, taken to end when they were last seen'
    END AS warning
  FROM timed_try
  WHERE (
    SELECT fail_if(count(*) > 0, concat(
      'one try of ', min(job), ' succeeded at several times, so it is a mapped task. Export the column map_index too'
    ))
    FROM (
      SELECT dag_id || '.' || task_id AS job FROM export_row
      WHERE map_index IS NULL AND state = 'success' AND run IS NOT NULL AND try_number > 0
      GROUP BY dag_id, task_id, run, try_number
      HAVING seconds_between(min(start_date), max(start_date)) >= 1 OR seconds_between(min(end_date), max(end_date)) >= 1
    )
  )
);
