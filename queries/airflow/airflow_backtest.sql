-- How long each DAG run took, how long a simulation of it takes, and how long it would take under better weights.
--
-- Every try is scheduled again, with its recorded duration. simulated_seconds is under the recorded weights: where it
-- is far from recorded_seconds, something else held the run up, and the other two columns are not to be trusted.
-- tags: airflow, scheduling
-- tasks: an Airflow history; project is the DAG
-- job_dependencies: which jobs wait for which
-- capacity: the slots that the tasks share; NULL for the most that they ever held
-- lag: from the end of a task to the start of the next; NULL to estimate it from the history
-- pool: the only pool that is limited; NULL for all tasks
-- evaluations: as for optimize_priorities
-- seed: as for optimize_priorities
-- objective: what the search shortens, as for airflow_priorities
-- keep_weights: as for airflow_priorities
-- returns dag, run: the DAG and its run
-- returns start_time: when the run's first task started
-- returns tasks: the number of tries in the run
-- returns recorded_seconds: how long the run took, from its first start to its last end
-- returns simulated_seconds: how long it takes in a simulation under the recorded weights
-- returns critical_path_seconds, optimized_seconds: the same under critical-path weights, and under the weights of the search
-- returns capacity, lag_seconds: the slots and the lag that the simulations used
-- example: SELECT dag, run, recorded_seconds, simulated_seconds FROM airflow_backtest(evaluations => 100)
CREATE FUNCTION airflow_backtest(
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
  SELECT dag, run, start_time, tasks, recorded_seconds,
    max(seconds) FILTER (WHERE method = 'recorded') AS simulated_seconds,
    max(seconds) FILTER (WHERE method = 'critical_path') AS critical_path_seconds,
    max(seconds) FILTER (WHERE method = 'optimized') AS optimized_seconds,
    capacity, lag_seconds
  FROM _weight_trials(tasks, job_dependencies, $capacity, $lag, $pool, $evaluations, $seed, $objective, $keep_weights)
  WHERE is_run
  GROUP BY dag, run, start_time, tasks, recorded_seconds, capacity, lag_seconds
  ORDER BY start_time, dag, run
);
