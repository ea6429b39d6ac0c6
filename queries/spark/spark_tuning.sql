-- The settings on the frontier of duration and executor-seconds for each Spark application, as lines for spark-submit.
--
-- It tries fixed counts, and dynamic allocation with other limits, initial executors, timeouts and ratios. A row stays
-- if nothing tried is as fast and cheaper, or as cheap and faster; of rows within 2% in cost, the fastest. The cheapest
-- that is no slower than the application's own settings is recommended, unless the log's backtest is off by over 10%.
-- It needs --source spark=LOCATION.
-- tags: spark
-- max_slowdown: how much longer the recommended row may run, such as 0.05 for 5%
-- app: an application's id or name; NULL for all
-- cluster_executors: the most executors that the cluster can give; NULL if there is no limit but the settings'
-- startup: from asking for an executor until it arrives; NULL measures it in the log
-- removal: from an idle timeout until the executor is gone; NULL measures it in the log
-- returns app_id: the application
-- returns simulated_seconds, simulated_executor_seconds: its duration, and the time of all its executors, under these settings
-- returns seconds_change, executor_seconds_change: the change from the simulation of its own settings; -0.1 means 10% less
-- returns backtest_seconds_error, backtest_executor_seconds_error: the errors of that simulation, as in spark_backtest
-- returns note: what the simulation could not follow, or why there is none
-- returns spark_submit: these settings, as arguments for spark-submit
-- returns recommended: whether these are the settings to choose
-- returns is_current: whether these are the application's own settings
-- example: SELECT app_id, seconds_change, executor_seconds_change, spark_submit FROM spark_tuning() WHERE recommended
CREATE FUNCTION spark_tuning(
  max_slowdown DOUBLE DEFAULT 0 CHECK ($max_slowdown >= 0),
  app VARCHAR DEFAULT NULL,
  cluster_executors BIGINT DEFAULT NULL,
  startup INTERVAL DEFAULT NULL,
  removal INTERVAL DEFAULT NULL
) RETURNS TABLE RETURN (
  WITH own AS MATERIALIZED (SELECT * FROM _spark_own($app, $cluster_executors, $startup, $removal)),
  ranked AS (
    SELECT *,
      min(simulated_executor_seconds) OVER (
        PARTITION BY app_id ORDER BY simulated_seconds, simulated_executor_seconds, scenario
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
      ) AS cheapest_faster,
      scenario IS NOT NULL AND NOT is_doubtful AND 1 = row_number() OVER (
        PARTITION BY app_id
        ORDER BY is_too_slow, simulated_executor_seconds, simulated_seconds, scenario
      ) AS recommended
    FROM (SELECT *, simulated_seconds > own_seconds * (1 + $max_slowdown) AS is_too_slow FROM _spark_trials(own, _spark_candidates(own)))
  )
  SELECT app_id, simulated_seconds, simulated_executor_seconds, seconds_change, executor_seconds_change, recommended,
    scenario = 0 AS is_current, seconds_error AS backtest_seconds_error,
    executor_seconds_error AS backtest_executor_seconds_error, note, spark_submit
  FROM ranked
  WHERE recommended OR cheapest_faster IS NULL
    OR floor(ln(simulated_executor_seconds + 1e-9) / 0.02) < floor(ln(cheapest_faster + 1e-9) / 0.02)
  ORDER BY app_id, simulated_seconds
);
