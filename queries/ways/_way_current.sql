-- Keeping today's purchase. Its evidence is the backtest: how far from their recorded ends a replay puts the tasks of
-- the later days, with the speeds of the earlier ones. A replay that misplaces most of the work, even at each task's own
-- speed, shows that the supply is wrong.
CREATE FUNCTION _way_current(
  demand TABLE (
    recorded_cu_seconds DOUBLE DEFAULT NULL,
    waited_seconds DOUBLE DEFAULT NULL,
    stretch DOUBLE DEFAULT NULL,
    was_on_payg BOOLEAN DEFAULT NULL
  ),
  model TABLE,
  current_cu DOUBLE,
  current_elastic TABLE,
  capacity_history TABLE,
  unit VARCHAR DEFAULT 'CU'
) RETURNS TABLE RETURN (
  WITH history AS (
    SELECT coalesce(bool_and(was_on_payg), false) AS is_all_payg,
      coalesce(sum(recorded_cu_seconds) FILTER (WHERE waited_seconds > 60 OR stretch > 1.1) / nullif(sum(recorded_cu_seconds), 0), 0) AS share
    FROM demand
  ),
  backtest AS (
    SELECT *, unnest(_backtest(model, elastic, resizes)) AS errors
    FROM _elastic_periods((SELECT * FROM current_elastic WHERE $current_cu IS NOT NULL)), _packed_resizes(capacity_history),
      history, model
  )
  SELECT 'current' AS method, coalesce($current_cu, CASE WHEN is_all_payg THEN 0 END) AS reserved_cu,
    elastic, elastic_from, elastic_cu, elastic_cu_hours, 'current' AS payg_part, share AS throttled_share,
    errors['median_seconds'] AS backtest_median_seconds, errors['p95_seconds'] AS backtest_p95_seconds,
    CASE
      WHEN is_all_payg THEN 'every task runs pay-as-you-go'
      WHEN $current_cu IS NULL THEN 'give current_cu to see the cost today, the savings and the backtest'
      ELSE concat_ws('; ',
        CASE WHEN errors['median_seconds'] IS NULL THEN 'there are too few days for a backtest' ELSE concat(
          CASE WHEN errors['has_predictions'] THEN 'backtest: the earlier days predict'
            ELSE 'no job repeats, so the backtest takes each task''s recorded speed; it puts' END, ' half the ends of the last ',
          CASE WHEN errors['days'] = 1 THEN 'day' ELSE concat(errors['days'], ' days') END, ' within ',
          round_up(errors['median_seconds']), ' s, and 95% within ', round_up(errors['p95_seconds']), ' s'
        ) END,
        CASE WHEN share >= 0.01 THEN concat(CAST(round(100 * share) AS BIGINT), '% of the work was throttled') END,
        elastic_words
      )
    END AS reason
  FROM backtest
  WHERE fail_if(errors['too_early_share'] + errors['too_late_share'] > 0.5, concat(
    'a replay on the given ', substr(_in_units(2, $unit), 3), ' does not match the history: ', round_up(100 * (errors['too_early_share'] + errors['too_late_share'])),
    '% of the work ends far from when it did, such as the task ', errors['worst_task'], '. ',
    CASE WHEN errors['too_early_share'] > errors['too_late_share']
      THEN 'It ends too early, so something held it back. Lower current_cu, or give the quotas that limited it'
      ELSE 'It ends too late. Check current_cu, quotas and current_elastic, and give the scheduler''s policy: fifo, fair, backfill or strict_backfill' END
  ))
);
