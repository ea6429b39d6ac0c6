-- For each coming day, by how much the need will have grown: by the trend of all the work, or of the batch if that grows faster.
-- series: a result of _daily_work
CREATE FUNCTION _growth_by_day(series TABLE, days BIGINT) RETURNS TABLE RETURN (
  SELECT day, days_ahead, max(history_days) AS history_days, max(factor) AS factor
  FROM (
    SELECT *, trend / nullif(max(CASE WHEN days_ahead = 0 THEN trend END) OVER (PARTITION BY part), 0) AS factor
    FROM _forecast_days(series, $days, [part], NULL)
  )
  GROUP BY day, days_ahead
);
