-- A row for each application, with the settings that decide its executors and Spark's defaults for those that it lacks.
CREATE FUNCTION _spark_allocation(properties TABLE (app_id VARCHAR DEFAULT NULL, name VARCHAR, value VARCHAR))
RETURNS TABLE RETURN (
  WITH spelt AS (
    SELECT app_id, name, lower(trim(value)) AS value,
      replace(regexp_replace(trim(name), '^spark\.', ''), 'dynamicAllocation.', '') AS key,
      TRY_CAST(regexp_replace(trim(value), '[a-zA-Z]+$', '') AS DOUBLE) AS number,
      regexp_replace(lower(trim(value)), '^[-0-9.]+', '') AS unit
    FROM properties
  ),
  amounts AS (
    SELECT *,
      CASE
        WHEN key ~ 'enabled$' THEN CASE value WHEN 'true' THEN 1 WHEN 'false' THEN 0 END
        -- Spark counts these in whole seconds, but for the shuffle's timeout, which is in milliseconds.
        WHEN key = 'shuffleTracking.timeout' AND unit = '' THEN number / 1000
        WHEN key ~* '(timeout|interval)$' THEN trunc(number * CASE unit
          WHEN 'us' THEN 1e-6 WHEN 'ms' THEN 1e-3 WHEN '' THEN 1 WHEN 's' THEN 1 WHEN 'm' THEN 60 WHEN 'min' THEN 60
          WHEN 'h' THEN 3600 WHEN 'd' THEN 86400 END)
        WHEN key = 'executor.memory' THEN number * power(1024.0, strpos('kmgt', coalesce(nullif(left(unit, 1), ''), 'm')) - 2)
        -- Kubernetes also counts in thousandths of a core.
        WHEN key = 'kubernetes.executor.request.cores' AND unit = 'm' THEN number / 1000
        WHEN unit = '' THEN number
      END AS amount
    FROM spelt
  ),
  given AS (
    SELECT app_id,
      max(value) FILTER (WHERE key = 'master') AS master,
      max(TRY_CAST(regexp_replace(value, '^(\d+\.\d+).*', '\1') AS DOUBLE)) FILTER (WHERE key = 'version') AS version,
      max(value) FILTER (WHERE key = 'scheduler.mode') AS scheduler_mode,
      max(value) FILTER (WHERE key = 'shuffle.sort.io.plugin.class') AS shuffle_plugin,
      max(amount) FILTER (WHERE key = 'enabled') AS dynamic,
      max(amount) FILTER (WHERE key = 'minExecutors') AS min_executors,
      max(amount) FILTER (WHERE key = 'maxExecutors') AS max_executors,
      max(amount) FILTER (WHERE key = 'initialExecutors') AS initial_executors,
      max(amount) FILTER (WHERE key = 'executor.instances') AS instances,
      max(amount) FILTER (WHERE key = 'schedulerBacklogTimeout') AS backlog_seconds,
      max(amount) FILTER (WHERE key = 'sustainedSchedulerBacklogTimeout') AS sustained_seconds,
      max(amount) FILTER (WHERE key = 'executorIdleTimeout') AS idle_seconds,
      max(amount) FILTER (WHERE key = 'cachedExecutorIdleTimeout') AS cached_idle_seconds,
      max(amount) FILTER (WHERE key = 'executorAllocationRatio') AS ratio,
      max(amount) FILTER (WHERE key = 'shuffle.service.enabled') AS service,
      max(amount) FILTER (WHERE key = 'shuffleTracking.enabled') AS tracking,
      max(amount) FILTER (WHERE key = 'shuffleTracking.timeout') AS shuffle_timeout_seconds,
      sum(amount) FILTER (WHERE key IN ('decommission.enabled', 'storage.decommission.shuffleBlocks.enabled')) AS moving,
      max(amount) FILTER (WHERE key = 'cleaner.periodicGC.interval') AS cleaner_seconds,
      max(amount) FILTER (WHERE key = 'executor.cores') AS executor_cores,
      max(amount) FILTER (WHERE key = 'kubernetes.executor.request.cores') AS pod_cores,
      max(amount) FILTER (WHERE key = 'executor.memory') AS executor_mb,
      max(amount) FILTER (WHERE key = 'executor.resource.gpu.amount') AS executor_gpus,
      max(amount) FILTER (WHERE key = 'task.cpus') AS task_cores,
      max(amount) FILTER (WHERE key = 'task.resource.gpu.amount') AS task_gpus,
      max(amount) FILTER (WHERE key = 'cores.max') AS max_cores,
      max(amount) FILTER (WHERE key = 'streaming.enabled') AS streaming,
      max(amount) FILTER (WHERE key = 'streaming.minExecutors') AS streaming_min,
      max(amount) FILTER (WHERE key = 'streaming.maxExecutors') AS streaming_max,
      min(name) FILTER (WHERE amount IS NULL AND name ~ '(ynamicAllocation|\.cores|\.cpus|\.instances)') AS unreadable
    FROM amounts GROUP BY app_id
  )
  SELECT app_id, master, version, scheduler_mode, unreadable,
    coalesce(master ~ '^(spark://|local-cluster)', false) AS is_standalone,
    coalesce(dynamic = 1, false) AS is_dynamic,
    coalesce(min_executors, 0) AS min_executors, max_executors,
    greatest(initial_executors, instances, 0) AS initial_executors, instances,
    coalesce(backlog_seconds, 1) AS backlog_seconds, sustained_seconds,
    coalesce(idle_seconds, 60) AS idle_seconds, cached_idle_seconds,
    coalesce(ratio, 1) AS ratio,
    coalesce(service = 1, false) AS has_service,
    -- Tracking came in 3.0, and is the default from 3.4.
    coalesce(version >= 3, true) AND coalesce(tracking = 1, version >= 3.4, true) AS has_tracking,
    coalesce(moving = 2, false) OR shuffle_plugin IS NOT NULL AS keeps_shuffle_elsewhere,
    shuffle_timeout_seconds, cleaner_seconds, executor_cores, pod_cores, coalesce(executor_mb, 1024) AS executor_mb,
    coalesce(task_cores, 1) AS task_cores, floor(executor_gpus / nullif(task_gpus, 0)) AS gpu_slots, max_cores,
    coalesce(streaming = 1, false) AS is_streaming, streaming_min, streaming_max
  FROM given
);
