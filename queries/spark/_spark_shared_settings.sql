-- For each name of _spark_runs, the cheapest settings that keep every run under today's settings within the slowdown.
--
-- The full search is on the run with the widest stage. For each count of executors, its cheapest and its fastest settings
-- are then replayed on all the runs, so the time grows with the number of runs. A run whose backtest is off saves nothing,
-- but must still be within the slowdown.
CREATE FUNCTION _spark_shared_settings(own TABLE, runs TABLE, max_slowdown DOUBLE) RETURNS TABLE RETURN (
  WITH run AS MATERIALIZED (
    SELECT app_id, name, allocated_core_hours, idle_core_hours,
      first_value(app_id) OVER (PARTITION BY name ORDER BY widest_tasks DESC NULLS LAST, used_core_hours DESC, start_time DESC, app_id) AS largest_id
    FROM runs WHERE is_as_today AND allocated_core_hours > 0
  ),
  largest AS MATERIALIZED (SELECT * FROM own WHERE app_id IN (SELECT largest_id FROM run)),
  candidate AS MATERIALIZED (SELECT * FROM _spark_candidates(largest)),
  finalist AS (
    SELECT app_id AS largest_id, scenario FROM _spark_trials(largest, candidate)
    WHERE simulated_seconds <= own_seconds * (1 + $max_slowdown) AND executor_seconds_change < 0
    QUALIFY 1 IN (
      row_number() OVER (PARTITION BY app_id, scales, max_executors ORDER BY simulated_executor_seconds, simulated_seconds, scenario),
      row_number() OVER (PARTITION BY app_id, scales, max_executors ORDER BY simulated_seconds, simulated_executor_seconds, scenario)
    )
  ),
  change AS (
    SELECT run.app_id, candidate.* EXCLUDE (app_id)
    FROM finalist
    JOIN candidate ON candidate.app_id = finalist.largest_id AND candidate.scenario = finalist.scenario
    JOIN run ON run.largest_id = finalist.largest_id
  ),
  -- The replay's change is applied to the recorded core-hours, so that its bias cancels. Only idle time can be saved.
  trial AS (
    SELECT name, scenario, max(spark_submit) AS spark_submit, max(seconds_change) AS seconds_change, count(*) AS replayed_runs,
      count(*) FILTER (WHERE is_doubtful) AS doubtful_runs, max(greatest(abs(seconds_error), abs(executor_seconds_error))) AS backtest_error,
      min(spark_submit) = max(spark_submit) AS is_one_line,
      bool_and(simulated_seconds <= own_seconds * (1 + $max_slowdown)) AS is_in_time,
      sum(least(
        allocated_core_hours * (1 - simulated_executor_seconds / nullif(own_executor_seconds, 0)),
        CASE WHEN is_doubtful THEN 0 ELSE idle_core_hours END
      )) AS saved_core_hours,
      sum(allocated_core_hours) AS replayed_core_hours
    FROM _spark_trials((SELECT * FROM own WHERE app_id IN (SELECT app_id FROM run)), change) JOIN run USING (app_id)
    GROUP BY name, scenario
  )
  SELECT name, replayed_runs, doubtful_runs, backtest_error,
    CASE WHEN scenario > 0 THEN spark_submit END AS spark_submit, CASE WHEN scenario > 0 THEN seconds_change END AS seconds_change,
    CASE WHEN doubtful_runs < replayed_runs THEN saved_core_hours END AS saved_core_hours
  FROM trial
  -- A saving of under 2% is within the replay's error, and is not worth a change.
  WHERE scenario = 0 OR (is_in_time AND is_one_line AND saved_core_hours >= 0.02 * replayed_core_hours)
  QUALIFY 1 = row_number() OVER (PARTITION BY name ORDER BY round(trial.saved_core_hours, 6) DESC, trial.seconds_change, scenario)
);
