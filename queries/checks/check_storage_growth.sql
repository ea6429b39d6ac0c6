-- Finds storage that has outgrown its forecast, or the size that was planned for.
--
-- The forecast is the one that `storage_forecast` gave `forecast_days` before the last day, or halfway through a history
-- that is under twice as long. Storage above `planned_tb` is an error, and storage that will be within six months, at its
-- growth so far, is a warning.
-- tags: check, storage
-- needs: storage
-- forecast_days: how many days ago the forecast is made
-- max_storage_excess: storage that is above its forecast by more than this share is a warning
-- planned_tb: the size that the purchase or the budget was made for
-- returns severity, rule, message: error, warning or skipped; above_forecast, above_plan or nearing_plan; and the finding in
--   words
-- returns day, tb: the last date of storage, and the size on that date in TB
-- returns expected_tb: the forecast for that date, or planned_tb
-- example: SELECT severity, rule, message FROM check_storage_growth(planned_tb => 20)
CREATE FUNCTION check_storage_growth(
  storage TABLE (day DATE, bytes DOUBLE, project VARCHAR DEFAULT NULL, tier VARCHAR DEFAULT NULL),
  forecast_days BIGINT DEFAULT 90 CHECK ($forecast_days >= 1),
  max_storage_excess DOUBLE DEFAULT 0.05 CHECK ($max_storage_excess >= 0),
  planned_tb DOUBLE DEFAULT NULL CHECK ($planned_tb IS NULL OR $planned_tb > 0)
) RETURNS TABLE RETURN (
  WITH span AS (
    SELECT CAST(min(day) AS BIGINT) AS first_day_number, CAST(max(day) AS BIGINT) AS last_day_number FROM storage
  ),
  known_then AS (
    SELECT day, bytes, project, tier FROM span CROSS JOIN storage
    WHERE CAST(day AS BIGINT) <= last_day_number - least($forecast_days, (last_day_number - first_day_number) / 2)
      AND CAST(day AS BIGINT) < last_day_number
  ),
  -- Storage that shrank is held at its size, as in the forecast itself.
  comparison AS MATERIALIZED (
    SELECT present.as_of AS day, past.as_of AS forecast_day, present.today_tb AS tb, present.monthly_growth_tb,
      past.today_tb + CASE WHEN past.monthly_growth_tb < 0 THEN 0 ELSE past.monthly_growth_tb END
        * (CAST(present.as_of AS BIGINT) - CAST(past.as_of AS BIGINT)) / 30 AS forecast_tb
    FROM storage_forecast(storage, months => 0, prices => NULL) AS present
    CROSS JOIN storage_forecast(known_then, months => 0, prices => NULL) AS past
  )
  SELECT 'warning' AS severity, 'above_forecast' AS rule,
    concat('Storage was ', round(tb, 3), ' TB on ', day, ', above the ', round(forecast_tb, 3), ' TB forecast on ', forecast_day,
      '. `capsql run storage_forecast --arg by=project` shows what grows.') AS message,
    day, tb, forecast_tb AS expected_tb
  FROM comparison WHERE tb > forecast_tb * (1 + $max_storage_excess) * (1 + 1e-12)

  UNION ALL BY NAME
  SELECT CASE WHEN tb > $planned_tb THEN 'error' ELSE 'warning' END AS severity,
    CASE WHEN tb > $planned_tb THEN 'above_plan' ELSE 'nearing_plan' END AS rule,
    concat('Storage was ', round(tb, 3), ' TB on ', day,
      CASE WHEN tb > $planned_tb THEN concat(', above the ', $planned_tb, ' TB planned.')
        ELSE concat(', and will pass the ', $planned_tb, ' TB planned in about ',
          round_up(($planned_tb - tb) / monthly_growth_tb * 30), ' days.')
      END) AS message,
    day, tb, $planned_tb AS expected_tb
  FROM comparison WHERE tb + 6 * greatest(monthly_growth_tb, 0) > $planned_tb

  UNION ALL BY NAME
  SELECT 'skipped' AS severity, 'Needs two days of storage in the first half of its history, to make a forecast from.' AS message
  FROM comparison WHERE forecast_tb IS NULL
  ORDER BY severity, rule
);
