-- Which Spark applications waste the most, what each should be set to, and what that saves.
--
-- A row is all the runs of one name, in which dates are replaced by *. The settings are the cheapest found that keep every
-- run under today's settings within the slowdown, in a replay. Only executors are counted, and not drivers.
-- It needs --source spark=LOCATION.
-- tags: spark
-- price_per_core_hour: what you pay for an executor's core with its memory; without it the money is NULL
-- currency: the currency of that price, such as USD
-- max_slowdown: how much longer any run may take, such as 0.05 for 5%
-- runs_per_month: how often each name runs; NULL measures it in the logs
-- app: an application's id or name; NULL for all
-- cluster_executors: the most executors that the cluster can give; NULL if there is no limit but the settings'
-- startup: from asking for an executor until it arrives; NULL measures it in the log
-- removal: from an idle timeout until the executor is gone; NULL measures it in the log
-- returns name, runs: the applications' name, and the number of their logs
-- returns allocated_core_hours, used_core_hours: what its executors held in all those runs, and what its tasks held of that
-- returns idle_core_hours, idle_cost: the difference, which is the waste, and its price
-- returns saved_core_hours, saving: what the settings save in the replayed runs, and its price; NULL if no replay can be trusted
-- returns runs_per_month: the runs in 30 days that the monthly figures assume; NULL if the logs do not show it
-- returns monthly_core_hours, monthly_cost: what it holds in a month under today's settings, and its price
-- returns monthly_saved_core_hours, monthly_saving: what the settings save in a month, and its price
-- returns currency: the currency of the money
-- returns seconds_change: the change in duration of the run that fares worst; 0.02 means 2% longer
-- returns replayed_runs, backtest_error: the runs that were replayed, and their largest error under their own settings
-- returns spark_submit: the settings, as arguments for spark-submit; NULL if they should stay
-- returns note: why a figure is missing, or what the replay could not follow
-- example: SELECT name, idle_cost, saving, spark_submit FROM spark_fleet(0.05, 'USD', app => 'two_stages')
CREATE FUNCTION spark_fleet(
  price_per_core_hour DOUBLE DEFAULT NULL CHECK ($price_per_core_hour IS NULL OR $price_per_core_hour BETWEEN 0 AND 1e9),
  currency VARCHAR DEFAULT NULL CHECK ($currency IS NULL OR $currency <> ''),
  max_slowdown DOUBLE DEFAULT 0 CHECK ($max_slowdown >= 0),
  runs_per_month DOUBLE DEFAULT NULL CHECK ($runs_per_month IS NULL OR ($runs_per_month > 0 AND $runs_per_month <= 1e7)),
  app VARCHAR DEFAULT NULL,
  cluster_executors BIGINT DEFAULT NULL,
  startup INTERVAL DEFAULT NULL,
  removal INTERVAL DEFAULT NULL
) RETURNS TABLE RETURN (
  WITH own AS MATERIALIZED (
    SELECT * FROM _spark_own($app, $cluster_executors, $startup, $removal)
    WHERE fail_if($price_per_core_hour IS NOT NULL AND $currency IS NULL, 'price_per_core_hour needs its currency. Give one, such as --arg currency=USD')
  ),
  run AS MATERIALIZED (
    -- Runs from before the settings last changed say nothing of the months to come.
    SELECT *, coalesce(start_time >= min(CASE WHEN is_as_today THEN start_time END) OVER (PARTITION BY name), true) AS is_recent
    FROM _spark_runs(own)
  ),
  total AS (
    SELECT name, count(*) AS runs, sum(allocated_core_hours) AS allocated_core_hours, sum(used_core_hours) AS used_core_hours,
      sum(idle_core_hours) AS idle_core_hours, count(*) FILTER (WHERE is_recent) AS recent_runs,
      avg(allocated_core_hours) FILTER (WHERE is_recent) AS run_core_hours, min(obstacle) AS obstacle,
      count(obstacle) AS blocked_runs, count(*) FILTER (WHERE obstacle IS NULL AND NOT is_as_today) AS other_runs,
      min(doubts) FILTER (WHERE is_as_today) AS doubts
    FROM run GROUP BY name
  ),
  advice AS (
    SELECT total.*, chosen.* EXCLUDE (name), coalesce($runs_per_month, frequency.runs_per_month) AS runs_per_month,
      CASE WHEN $runs_per_month IS NULL THEN reason END AS unknown_frequency
    FROM total
    JOIN _spark_frequency(run) AS frequency ON frequency.name = total.name
    LEFT JOIN _spark_shared_settings(own, run, $max_slowdown) AS chosen ON chosen.name = total.name
  )
  SELECT name, runs, allocated_core_hours, used_core_hours, idle_core_hours, idle_core_hours * $price_per_core_hour AS idle_cost,
    saved_core_hours, saved_core_hours * $price_per_core_hour AS saving, runs_per_month,
    run_core_hours * runs_per_month AS monthly_core_hours, run_core_hours * runs_per_month * $price_per_core_hour AS monthly_cost,
    saved_core_hours / recent_runs * runs_per_month AS monthly_saved_core_hours,
    saved_core_hours / recent_runs * runs_per_month * $price_per_core_hour AS monthly_saving,
    CASE WHEN $price_per_core_hour IS NOT NULL THEN upper($currency) END AS currency,
    seconds_change, coalesce(replayed_runs, 0) AS replayed_runs, backtest_error, spark_submit,
    nullif(concat_ws('; ',
      CASE WHEN blocked_runs > 0 THEN concat(blocked_runs, ' of its runs not replayed: ', obstacle) END,
      CASE WHEN allocated_core_hours IS NULL AND obstacle IS NULL THEN 'its logs show no executor' END,
      CASE WHEN other_runs > 0 THEN concat(other_runs, ' of its runs had other settings than the latest, so no saving is counted there') END,
      CASE WHEN doubtful_runs > 0 THEN concat(
        'the backtest of ', doubtful_runs, ' of its runs is off by over 10%, so no saving is counted there',
        CASE WHEN $cluster_executors IS NULL THEN '. If the cluster was full, give cluster_executors' END
      ) END,
      doubts,
      unknown_frequency || ', so a monthly figure needs runs_per_month'
    ), '') AS note
  FROM advice
  ORDER BY idle_core_hours DESC NULLS LAST, name
);
