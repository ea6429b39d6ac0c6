-- The records that `capsql bench` writes.
-- Each event of a stage is a task, with its engine as the project. The CPU and memory that were sampled in a stage are
-- shared among its events by their running time. This list of columns is also the one that is written.
-- feeds: tasks
-- kept as: bench_records
-- timezone: UTC
CREATE FUNCTION bench(
  export TABLE (
    format BIGINT,
    record VARCHAR,
    run VARCHAR,
    engine VARCHAR,
    trial BIGINT,
    stage VARCHAR DEFAULT NULL,
    phase VARCHAR DEFAULT NULL,
    sequence BIGINT DEFAULT NULL,
    query VARCHAR DEFAULT NULL,
    status VARCHAR DEFAULT NULL,
    message VARCHAR DEFAULT NULL,
    start_time TIMESTAMP DEFAULT NULL,
    seconds DOUBLE DEFAULT NULL,
    due_seconds DOUBLE DEFAULT NULL,
    wait_seconds DOUBLE DEFAULT NULL,
    late_seconds DOUBLE DEFAULT NULL,
    result_rows BIGINT DEFAULT NULL,
    result_bytes BIGINT DEFAULT NULL,
    compare_rows BOOLEAN DEFAULT NULL,
    concurrency BIGINT DEFAULT NULL,
    cpu_seconds DOUBLE DEFAULT NULL,
    memory_bytes BIGINT DEFAULT NULL,
    node_cores BIGINT DEFAULT NULL,
    node_memory_bytes BIGINT DEFAULT NULL,
    plan VARCHAR DEFAULT NULL,
    capsql_version VARCHAR DEFAULT NULL,
    engine_kind VARCHAR DEFAULT NULL,
    planned_events BIGINT DEFAULT NULL,
    is_reference BOOLEAN DEFAULT NULL,
    currency VARCHAR DEFAULT NULL,
    compute_per_hour DOUBLE DEFAULT NULL,
    storage_gb DOUBLE DEFAULT NULL,
    storage_per_gb_month DOUBLE DEFAULT NULL,
    per_call DOUBLE DEFAULT NULL,
    network_per_gb DOUBLE DEFAULT NULL
  )
) RETURNS TABLE RETURN (
  WITH measured AS (
    -- The same file may be there twice, which would halve each event's share.
    SELECT DISTINCT record, run, engine, trial, stage, phase, sequence, query, status, start_time, seconds, wait_seconds,
      cpu_seconds, memory_bytes
    FROM _bench_records(export)
    WHERE record IN ('event', 'sample') AND phase IN ('offline', 'online')
  ),
  with_stage_totals AS (
    SELECT *,
      seconds / nullif(sum(CASE WHEN record = 'event' THEN seconds END) OVER its_stage, 0) AS share,
      sum(cpu_seconds) OVER its_stage AS stage_cpu_seconds,
      sum(memory_bytes * seconds) OVER its_stage / pow(1024, 3) AS stage_gb_seconds
    FROM measured
    WINDOW its_stage AS (PARTITION BY run, engine, trial, stage)
  )
  SELECT
    concat_ws('/', run, engine, trial, stage, sequence) AS task_id,
    start_time,
    add_seconds(start_time, seconds) AS end_time,
    share * stage_cpu_seconds AS cpu_seconds,
    share * stage_gb_seconds AS memory_gb_seconds,
    engine AS project,
    query AS job,
    concat_ws('/', run, trial) AS run,
    phase AS task_type,
    CASE status WHEN 'timed_out' THEN 'failed' ELSE status END AS status,
    'bench' AS platform,
    1 AS slots,
    add_seconds(start_time, -wait_seconds) AS submit_time
  FROM with_stage_totals
  WHERE record = 'event'
);
