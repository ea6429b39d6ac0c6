-- Each group's forecast from the last day of all the series, however short its history is. That day has days_ahead = 0.
-- series: no group has a day twice
CREATE FUNCTION _forecast_days(series TABLE (day DATE, value DOUBLE), days BIGINT, by COLUMNS, special_days TABLE (day DATE, name VARCHAR))
RETURNS TABLE RETURN (
  WITH packed_series AS (
    SELECT $by, array_agg({day: day, value: value}) AS _points, count(*) AS observed_days, datediff(max(day), min(day)) + 1 AS history_days,
      max(day) AS last_day
    FROM series GROUP BY $by HAVING count(*) > 0
  ),
  packed_special_days AS (SELECT array_agg({day: day, name: lower(trim(name))}) AS _special_rows FROM special_days),
  predicted AS (
    SELECT $by, observed_days, history_days, last_day, _origin, unnest(_forecast(_points, _origin, $days + 1, _special_rows)) AS _row
    FROM packed_special_days CROSS JOIN (SELECT *, max(last_day) OVER () AS _origin FROM packed_series)
  )
  SELECT $by, _row['day'] AS day, datediff(_row['day'], _origin) AS days_ahead, _row['low'] AS low, _row['expected'] AS expected,
    _row['high'] AS high, _row['trend'] AS trend, observed_days, history_days, last_day
  FROM predicted
);
