-- The coming days of any daily series, each with a band that comes from the same method's errors on the past.
--
-- It follows the trend, the week's pattern, the turn of each month and named special days. A day that is absent is unknown,
-- not 0. Spikes and a one-time step do not bend the trend. The history must be at least 14 days long, and half as long as
-- the forecast.
-- tags: forecast
-- series: a value for each day
-- days: how many days to forecast, from the day after the last of the series
-- by: the columns that tell several series apart
-- special_days: named days, past and coming. A coming one gets the factor that the past ones of its name had
-- returns *: the `by` columns
-- returns day: a coming day
-- returns low, expected, high: its 10th, 50th and 90th percentile
-- returns trend: the level of a mean day at that time, without the calendar's pattern
-- returns reason: why the figures are NULL, for a series that is too short beside others that are not
-- example: SELECT day, low, expected, high FROM forecast((SELECT day, sum(bytes) AS value FROM storage GROUP BY day), 7)
CREATE FUNCTION forecast(
  series TABLE (day DATE, value DOUBLE),
  days BIGINT DEFAULT 28 CHECK ($days BETWEEN 1 AND 3660),
  by COLUMNS DEFAULT [],
  special_days TABLE
) RETURNS TABLE RETURN (
  WITH point AS MATERIALIZED (
    SELECT $by, day, max(value) AS value FROM series
    WHERE keep_unless(day IS NULL OR value IS NULL OR isnan(value) OR abs(value) > 1e300, 'rows of the series without a day or a finite value, left out')
    GROUP BY $by, day
    HAVING fail_if(count(*) > 1, concat(
      'the series has the day ', day, ' more than once. Add its values up with GROUP BY, or tell the series apart with by => [COLUMN]'
    ))
  ),
  special_day AS (
    SELECT day, min(name) AS name FROM special_days GROUP BY day
    HAVING fail_if(count(DISTINCT lower(trim(name))) > 1, concat('special_days has two names for ', day, '. Remove one row'))
  ),
  judged_day AS (
    SELECT *, CASE
      WHEN history_days < _needed_history_days(days_from_own_end) THEN concat(
        'a forecast of ', days_from_own_end, ' days needs a history of ', _needed_history_days(days_from_own_end), ' days, and the series has ',
        history_days, CASE WHEN history_days >= 14 AND days_from_own_end = $days THEN concat('. Give more, or ask for up to ', 2 * history_days, ' days') END
      )
      WHEN observed_days < greatest(10, $days / 6)
        THEN concat('a forecast of ', $days, ' days needs values on ', greatest(10, $days / 6), ' days, and the series has them on ', observed_days)
    END AS reason
    FROM (SELECT *, datediff(day, last_day) - days_ahead + $days AS days_from_own_end FROM _forecast_days(point, $days, [$by], special_day))
    WHERE days_ahead > 0
  ),
  predicted_day AS MATERIALIZED (SELECT * FROM judged_day)
  SELECT $by, day, CASE WHEN reason IS NULL THEN low END AS low, CASE WHEN reason IS NULL THEN expected END AS expected,
    CASE WHEN reason IS NULL THEN high END AS high, CASE WHEN reason IS NULL THEN trend END AS trend, reason
  FROM (
    SELECT count(*) AS _days FROM predicted_day
    HAVING fail_if(count(reason) = count(*), coalesce(min(reason), 'the series has no values. A forecast needs a history of at least 14 days'))
      AND warn_if(count(reason) > 0, concat('series that are too short, whose forecast is NULL: ', count(reason) / $days))
  ) CROSS JOIN predicted_day
  ORDER BY $by, day
);
