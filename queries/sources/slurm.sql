-- The jobs that Slurm's `sacct --parsable2` lists.
-- CPU and memory are what was allocated, not what was used. A job holds them from its start to its end.
-- feeds: tasks
-- nulls: Unknown, None, INVALID, nan, NaN, <NA>
CREATE FUNCTION slurm(
  export TABLE (
    job_id VARCHAR ALIASES ('JobIDRaw'),
    start TIMESTAMP,
    "end" TIMESTAMP DEFAULT NULL,
    submit TIMESTAMP DEFAULT NULL,
    eligible TIMESTAMP DEFAULT NULL,
    elapsed VARCHAR DEFAULT NULL,
    elapsed_raw VARCHAR DEFAULT NULL,
    suspended VARCHAR DEFAULT NULL,
    state VARCHAR DEFAULT NULL,
    alloc_tres VARCHAR DEFAULT NULL,
    alloc_cpus VARCHAR DEFAULT NULL ALIASES ('NCPUS'),
    n_nodes VARCHAR DEFAULT NULL ALIASES ('AllocNodes'),
    req_mem VARCHAR DEFAULT NULL,
    cluster VARCHAR DEFAULT NULL,
    "partition" VARCHAR DEFAULT NULL,
    account VARCHAR DEFAULT NULL,
    "user" VARCHAR DEFAULT NULL,
    job_name VARCHAR DEFAULT NULL
  )
) RETURNS TABLE RETURN (
  WITH export_time AS (SELECT max(greatest(submit, start, "end")) AS latest_time, count(alloc_tres) > 0 AS has_tres FROM export),
  record AS (
    SELECT *, strpos(job_id, '.') > 0 AS is_step, regexp_match(upper(state), '^[A-Z_]+')[1] AS word,
      coalesce(elapsed_raw, elapsed) AS written_elapsed, _slurm_seconds(coalesce(elapsed_raw, elapsed)) AS elapsed_seconds,
      coalesce(regexp_match(alloc_tres, '(?:^|,)cpu=([^,]*)')[1], alloc_cpus) AS written_cores,
      -- Where Slurm doesn't hand out memory, AllocTRES has none, and ReqMem limits nothing.
      CASE WHEN alloc_tres IS NULL THEN req_mem ELSE regexp_match(alloc_tres, '(?:^|,)mem=([^,]*)')[1] END AS written_memory,
      TRY_CAST(regexp_match(alloc_tres, 'gres/gpu[^=,]*=(\d+)')[1] AS BIGINT) AS gpus
    FROM export_time CROSS JOIN export
  ),
  job AS (
    SELECT *, _slurm_amount(written_cores, 1) AS cores, _slurm_amount(rtrim(written_memory, 'cn'), 1048576) / 1073741824 AS written_gb,
      CASE
        WHEN word IN ('COMPLETED', 'CD', 'RESIZING', 'RS') THEN 'succeeded'
        WHEN word IN ('RUNNING', 'R', 'SUSPENDED', 'S', 'COMPLETING', 'CG') THEN 'running'
        WHEN word IN ('CANCELLED', 'CA', 'PREEMPTED', 'PR', 'REQUEUED', 'RQ', 'REVOKED', 'RV') THEN 'cancelled'
        WHEN word IN ('FAILED', 'F', 'TIMEOUT', 'TO', 'OOM', 'NODE_FAIL', 'NF', 'BOOT_FAIL', 'BF', 'DEADLINE', 'DL') THEN 'failed'
        WHEN starts_with(word, 'OUT_OF_M') THEN 'failed'
        ELSE word
      END AS status,
      CASE
        WHEN is_step THEN 'a step, which runs inside its job'
        WHEN word IN ('PENDING', 'PD') THEN 'still pending'
        -- Some versions give a job that was cancelled in the queue its end as a start.
        WHEN start IS NULL OR written_cores = '0' OR (start = "end" AND has_tres AND alloc_tres IS NULL) THEN 'never started'
      END AS left_out_because
    FROM record
  ),
  timed_job AS (
    SELECT *, coalesce(elapsed_seconds, seconds_between(start, coalesce("end", latest_time)) - suspended_seconds) AS held_seconds,
      coalesce("end", add_seconds(start, elapsed_seconds + suspended_seconds), latest_time) AS last_time,
      "end" IS NULL AND coalesce(status, 'running') = 'running' AS is_running,
      -- Up to Slurm 20.11, ReqMem is for each CPU or for each node. 0 asks for all of a node's, which is not known.
      nullif(written_gb, 0) * CASE right(written_memory, 1) WHEN 'c' THEN cores WHEN 'n' THEN _slurm_amount(n_nodes, 1) ELSE 1 END AS gb
    FROM (SELECT *, coalesce(_slurm_seconds(suspended), 0) AS suspended_seconds FROM job)
  )
  SELECT
    concat(cluster || ':', job_id) AS task_id,
    start AS start_time,
    CASE WHEN NOT is_running THEN last_time END AS end_time,
    CASE WHEN is_running THEN last_time END AS seen_time,
    -- Until it is eligible a job waits for its parents, its begin time or its release, and not for nodes.
    CASE WHEN eligible <= start THEN eligible ELSE submit END AS submit_time,
    cores * held_seconds AS cpu_seconds,
    gb * held_seconds AS memory_gb_seconds,
    -- A suspended job lends its cores to others, so it is replayed at its average.
    CASE WHEN seconds_between(start, last_time) - held_seconds <= 60 THEN cores END AS max_cores,
    true AS rigid,
    account AS project,
    "partition" AS quota,
    job_name AS job,
    -- A name such as bash or test is no schedule.
    false AS scheduled,
    -- The tasks of an array, and the parts of a heterogeneous job, are one run.
    concat(cluster || ':', regexp_match(job_id, '^[^_+]+')[1]) AS instance,
    "user" AS owner,
    CASE WHEN gpus > 0 THEN 'gpu' ELSE 'cpu' END AS task_type,
    gpus AS slots,
    status,
    'slurm' AS platform,
    left_out_because,
    CASE
      WHEN left_out_because IS NOT NULL THEN NULL
      WHEN eligible IS NULL AND submit IS NULL THEN 'no Eligible and no Submit, so the wait is not known'
      WHEN eligible IS NULL THEN 'no Eligible, so the wait is from Submit, and includes any wait for other jobs'
      WHEN ends_with(written_memory, '?') THEN 'a ReqMem that ends in ?, which gives no memory'
    END AS warning
  FROM timed_job
  WHERE fail_if(CASE WHEN left_out_because IS NULL THEN
      cores IS NULL OR (written_elapsed IS NOT NULL AND elapsed_seconds IS NULL) OR ("end" IS NULL AND elapsed_seconds IS NULL AND (status IS DISTINCT FROM 'running'))
      OR (written_gb IS NULL AND NOT ends_with(written_memory, '?')) OR (written_gb > 0 AND gb IS NULL)
    END, concat('the Slurm job ', job_id, CASE
      WHEN written_cores IS NULL THEN ' has no CPUs. Export it with AllocTRES, or AllocCPUS, in --format'
      WHEN cores IS NULL THEN concat(' has the CPUs ', written_cores, ', which is no count. Export it again with sacct --parsable2')
      WHEN written_elapsed IS NOT NULL AND elapsed_seconds IS NULL
        THEN concat(' has the Elapsed ', written_elapsed, ', which is not [D-]HH:MM:SS. Export it again with sacct --parsable2')
      WHEN "end" IS NULL AND elapsed_seconds IS NULL AND (status IS DISTINCT FROM 'running')
        THEN ' has no end. Export it with End, Elapsed and State in --format'
      WHEN written_gb IS NULL THEN concat(' has the memory ', written_memory, ', which is not an amount such as 4000M. Export it again with sacct --parsable2')
      ELSE concat(' asks for ', written_memory, ', which is for each node, but its nodes are not given. Export it with AllocTRES, or NNodes, in --format')
    END))
);
