-- For a cluster of nodes with a target wait, a sentence that sets the recorded waits beside those of a replay of today. At most one row.
--
-- A replay knows each job's duration, and has no limits on users and no downtime, so its waits can be far shorter. The model's work
-- is grown, which as many more nodes cancel.
CREATE FUNCTION _wait_backtest(
  demand TABLE (due_rule VARCHAR DEFAULT NULL, recorded_submit_time TIMESTAMP DEFAULT NULL, recorded_start_time TIMESTAMP DEFAULT NULL),
  model TABLE,
  current_cu DOUBLE,
  growth DOUBLE
) RETURNS TABLE RETURN (
  WITH recorded AS MATERIALIZED (
    SELECT percentile_cont(0.95) WITHIN GROUP (ORDER BY seconds_between(recorded_submit_time, recorded_start_time)) AS recorded_seconds
    FROM demand WHERE due_rule = 'target_wait' AND recorded_submit_time <= recorded_start_time AND $current_cu IS NOT NULL
    HAVING count(*) > 0
  ),
  today AS (SELECT 1 AS place, $current_cu * $growth AS reserved_cu, true AS is_current, elastic FROM recorded, _elastic_periods(NULL))
  SELECT wait_words FROM (
    SELECT *, concat(
      '95% of the jobs waited at most ', round_up(recorded_seconds), ' s, and a replay without growth gives ', round_up(p95_wait_seconds), ' s'
    ) AS wait_words
    FROM recorded CROSS JOIN _only_if(recorded, _tried_purchases(today, model, 1)) WHERE p95_wait_seconds < 1e12
  )
  WHERE warn_if(p95_wait_seconds < 0.8 * recorded_seconds - 60, concat(
    wait_words, ', so the nodes that it finds may be too few. Check current_cu, give the limits of the queues as quotas, ',
    'or try policy => ''strict_backfill'' or ''fifo'''
  ))
);
