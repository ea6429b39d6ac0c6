-- For each month from 0 on, by how much the work will have grown at its end: at the given rate, or else by the trend of
-- `forecast`. Work that shrinks is held at today's.
-- is_binding: money is spent on it, so a history that is too short for the forecast is refused. Otherwise 12 days are
--   enough, and fewer give NULL
CREATE FUNCTION _growth_by_month(series TABLE, months BIGINT, monthly_growth DOUBLE, is_binding BOOLEAN) RETURNS TABLE RETURN (
  WITH trend AS (
    SELECT days_ahead / 30 AS month, history_days, factor FROM _growth_by_day((SELECT * FROM series WHERE $monthly_growth IS NULL), 30 * $months)
    WHERE days_ahead % 30 = 0
  )
  SELECT month, coalesce(power(1 + $monthly_growth, month), CASE WHEN history_days >= 12 THEN greatest(factor, 1) END) AS factor
  FROM (SELECT unnest(range(0, $months + 1)) AS month) AS months LEFT JOIN trend USING (month)
  WHERE fail_if($is_binding AND $monthly_growth IS NULL AND coalesce(history_days, 0) < _needed_history_days(30 * $months), concat(
    'a forecast for a term of ', $months, ' months needs ', _needed_history_days(30 * $months), ' days of history, and there are ',
    coalesce(history_days, 0), '. Give the growth that you expect, as in monthly_growth => 0.03 or --arg monthly_growth=0.03'
  ))
);
