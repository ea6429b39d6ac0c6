-- The history scheduled again under each method's weights: recorded, critical_path and optimized.
--
-- Each method has a row for each DAG run, where is_run is true, and a row for each job, with its id and priority_weight.
-- They come in one table so that the search runs once.
CREATE FUNCTION _weight_trials(
  tasks TABLE, job_dependencies TABLE, capacity DOUBLE, lag INTERVAL, pool VARCHAR, evaluations BIGINT, seed BIGINT,
  objective VARCHAR, keep_weights BOOLEAN
) RETURNS TABLE RETURN (
  WITH attempt AS MATERIALIZED (SELECT * FROM _run_tasks(tasks, $pool)),
  edge AS MATERIALIZED (SELECT * FROM job_edges(job_dependencies)),
  link AS MATERIALIZED (SELECT * FROM _run_links(attempt, edge)),
  setting AS MATERIALIZED (SELECT * FROM _run_slots(attempt, link, $pool, $capacity, $lag)),
  weight AS MATERIALIZED (SELECT * FROM _job_weights(attempt, edge, setting, $evaluations, $seed, $objective, $keep_weights)),
  trial AS (
    SELECT 'recorded' AS method, * FROM _run_trial(attempt, link, setting, NULL)
    UNION ALL
    SELECT 'critical_path', * FROM _run_trial(attempt, link, setting, (SELECT id, critical_path_weight AS weight FROM weight))
    UNION ALL
    SELECT 'optimized', * FROM _run_trial(attempt, link, setting, (SELECT id, optimized_weight AS weight FROM weight))
  ),
  recorded_run AS (
    SELECT project AS dag, run AS run_id, min(start_time) AS start_time, count(*) AS tasks,
      seconds_between(min(start_time), max(end_time)) AS recorded_seconds
    FROM attempt GROUP BY project, run
  )
  SELECT true AS is_run, method, dag, run, start_time, tasks, recorded_seconds, seconds, busy_seconds, capacity, lag_seconds
  FROM trial JOIN recorded_run ON (dag IS NOT DISTINCT FROM project) AND run_id = run CROSS JOIN setting
  UNION ALL BY NAME
  SELECT false AS is_run, id, unnest(['recorded', 'critical_path', 'optimized']) AS method,
    unnest([recorded_weight, critical_path_weight, optimized_weight]) AS priority_weight
  FROM weight
);
