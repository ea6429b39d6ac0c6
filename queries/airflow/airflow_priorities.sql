-- An absolute priority_weight for each Airflow task, for airflow_policy to export.
--
-- The history is scheduled again under the recorded weights, critical-path weights, and those of a search on one
-- typical night. The best by the objective is kept, so the result is never worse than today's in the simulation.
-- tags: airflow, scheduling
-- tasks: an Airflow history; project is the DAG
-- job_dependencies: which jobs wait for which
-- capacity: the slots that the tasks share; NULL for the most that they ever held
-- lag: from the end of a task to the start of the next; NULL to estimate it from the history
-- pool: the only pool that is limited; NULL for all tasks
-- evaluations: as for optimize_priorities
-- seed: as for optimize_priorities
-- objective: makespan, the time in which any run is unfinished; or wait, the sum of the runs' times
-- keep_weights: whether weights that were set on purpose stay, with no other task passing them
-- returns id: the task, as dag_id.task_id
-- returns priority_weight: the absolute weight to give it; a larger one runs first
-- returns method: which weights were best: recorded, critical_path or optimized
-- returns before_seconds, after_seconds: the objective over the whole history, under the recorded weights and under these
-- example: SELECT id, priority_weight, method FROM airflow_priorities(evaluations => 100)
CREATE FUNCTION airflow_priorities(
  tasks TABLE,
  job_dependencies TABLE,
  capacity DOUBLE DEFAULT NULL CHECK ($capacity IS NULL OR $capacity > 0),
  lag INTERVAL DEFAULT NULL,
  pool VARCHAR DEFAULT NULL,
  evaluations BIGINT DEFAULT NULL,
  seed BIGINT DEFAULT 0,
  objective VARCHAR DEFAULT 'makespan' CHECK (lower($objective) IN ('makespan', 'wait')),
  keep_weights BOOLEAN DEFAULT true CHECK ($keep_weights IS NOT NULL)
) RETURNS TABLE RETURN (
  WITH trial AS MATERIALIZED (
    SELECT * FROM _weight_trials(tasks, job_dependencies, $capacity, $lag, $pool, $evaluations, $seed, $objective, $keep_weights)
  ),
  -- Rounded, so that dust does not decide a tie.
  total AS MATERIALIZED (
    SELECT method, array_position(['recorded', 'critical_path', 'optimized'], method) AS preference,
      round(sum(CASE WHEN lower($objective) = 'wait' THEN seconds ELSE busy_seconds END), 3) AS seconds,
      round(sum(CASE WHEN lower($objective) = 'wait' THEN busy_seconds ELSE seconds END), 3) AS other_seconds
    FROM trial WHERE is_run GROUP BY method
  ),
  verdict AS (
    SELECT method, before_seconds, seconds AS after_seconds, other_seconds / other_before_seconds - 1 AS other_loss
    FROM (SELECT * FROM total ORDER BY seconds, other_seconds, preference LIMIT 1)
    CROSS JOIN (SELECT seconds AS before_seconds, other_seconds AS other_before_seconds FROM total WHERE method = 'recorded')
  )
  SELECT id, priority_weight, method, before_seconds, after_seconds
  FROM (SELECT method AS weight_method, id, priority_weight FROM trial WHERE NOT is_run) JOIN verdict ON method = weight_method
  WHERE warn_if(method = 'recorded', 'no weights were found that shorten the recorded runs, so these are the present ones')
    AND warn_if(other_loss > 0, concat(
      CASE
        WHEN lower($objective) = 'wait' THEN 'the runs take less time in all, but the time until the last of them ends grows by '
        ELSE 'the last of the runs ends sooner, but their time in all grows by '
      END,
      round_up(100 * other_loss), '%. Compare the other objective'
    ))
  ORDER BY priority_weight DESC, id
);
