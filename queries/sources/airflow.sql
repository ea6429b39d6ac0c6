-- Airflow's task_instance and task_instance_history tables, of 2.x or 3.x.
-- A task is one try of one mapped index. Airflow records no CPU.
-- feeds: tasks
-- timezone: UTC
CREATE FUNCTION airflow(
  export TABLE (
    dag_id VARCHAR,
    task_id VARCHAR,
    start_date TIMESTAMP,
    end_date TIMESTAMP,
    run_id VARCHAR DEFAULT NULL,
    execution_date TIMESTAMP DEFAULT NULL ALIASES ('logical_date'),
    map_index BIGINT DEFAULT NULL,
    try_number BIGINT DEFAULT NULL,
    state VARCHAR DEFAULT NULL,
    operator VARCHAR DEFAULT NULL,
    pool VARCHAR DEFAULT NULL,
    pool_slots BIGINT DEFAULT NULL,
    priority_weight BIGINT DEFAULT NULL,
    queued_dttm TIMESTAMP DEFAULT NULL
  )
) RETURNS TABLE RETURN (
  WITH tries AS (
    SELECT *,
      -- Before 2.2 a run is known by its execution date, written here in UTC so that ids are the same in every zone.
      coalesce(run_id, to_char(execution_date AT TIME ZONE 'UTC', '%Y-%m-%dT%H:%M:%S%.f+00:00')) AS run,
      CASE
        WHEN lower(state) = 'success' THEN 'succeeded'
        WHEN lower(state) = 'up_for_retry' THEN 'failed'
        WHEN lower(state) = 'shutdown' THEN 'cancelled'
        WHEN lower(state) IN ('upstream_failed', 'removed') THEN 'skipped'
        WHEN lower(state) IN ('deferred', 'up_for_reschedule', 'sensing', 'restarting') THEN 'running'
        ELSE lower(state)
      END AS status
    FROM export
  )
  SELECT
    dag_id || '/' || task_id || '/' || concat_ws('/', run, coalesce(map_index, -1), try_number,
      -- Where the export does not say which run or try this is, its start does.
      CASE WHEN run IS NULL OR try_number IS NULL THEN to_unixtime(start_date) END) AS task_id,
    start_date AS start_time,
    -- An unfinished try may still carry the end of the one before.
    CASE WHEN status IS DISTINCT FROM 'running' THEN end_date END AS end_time,
    dag_id AS project,
    dag_id || '.' || task_id AS job,
    run,
    operator AS task_type,
    status,
    pool AS quota,
    priority_weight,
    pool_slots AS slots,
    'airflow' AS platform,
    true AS scheduled,
    queued_dttm AS submit_time,
    -- A waiting retry has its own number but the last try's times, which would then count twice.
    CASE WHEN status IN ('scheduled', 'queued') THEN 'still waiting to start' END AS left_out_because
  FROM tries
);
