-- A row for each application of _spark_own: the name under which it recurs, and the core-hours that it held and used.
--
-- Dates in a name are replaced by *. On Databricks every application has one name, so its job stands for it.
-- is_as_today is true if it had the settings of the name's latest run that can be simulated.
CREATE FUNCTION _spark_runs(own TABLE) RETURNS TABLE RETURN (
  WITH application AS (SELECT app_id, end_time AS app_end_time, cores AS usual_cores FROM own),
  allocation AS (
    SELECT app_id,
      sum(coalesce(cores, usual_cores) * greatest(seconds_between(added_time, coalesce(removed_time, app_end_time)), 0)) AS core_seconds
    FROM spark_executors JOIN application USING (app_id) GROUP BY app_id
  ),
  work AS (
    SELECT app_id, max(job) AS job, sum(cores * greatest(seconds_between(start_time, coalesce(end_time, app_end_time)), 0)) AS task_core_seconds
    FROM spark_tasks JOIN application USING (app_id) GROUP BY app_id
  ),
  width AS (SELECT app_id, max(tasks) AS widest_tasks FROM spark_stages GROUP BY app_id),
  own_line AS (SELECT app_id, spark_submit FROM _spark_scenarios(own, (SELECT app_id, 1 AS scenario FROM own WHERE false))),
  run AS (
    SELECT own.app_id, start_time, obstacle, doubts, widest_tasks,
      regexp_replace(coalesce(job, app_name, own.app_id), '20\d\d[-/_]?[01]\d[-/_]?[0-3]\d([T _-]?\d\d([:_-]?\d\d){0,2})?', '*', 'g') AS name,
      -- Kubernetes reserves what a pod requests, and spark_tasks counts a task's share of that.
      core_seconds / 3600 * CASE WHEN master LIKE 'k8s%' AND pod_cores > 0 THEN pod_cores / cores ELSE 1 END AS allocated_core_hours,
      coalesce(task_core_seconds, 0) / 3600 AS used_core_hours,
      spark_submit || concat(' ', cores, ' ', task_cores, ' ', executor_mb, ' ', pod_cores) AS settings
    FROM own
    LEFT JOIN allocation ON allocation.app_id = own.app_id
    LEFT JOIN work ON work.app_id = own.app_id
    LEFT JOIN width ON width.app_id = own.app_id
    LEFT JOIN own_line ON own_line.app_id = own.app_id
  )
  SELECT * EXCLUDE (settings),
    CASE WHEN allocated_core_hours IS NOT NULL THEN greatest(allocated_core_hours - used_core_hours, 0) END AS idle_core_hours,
    coalesce(settings = first_value(settings) OVER (PARTITION BY name ORDER BY settings IS NULL, start_time DESC, app_id), false) AS is_as_today
  FROM run
);
