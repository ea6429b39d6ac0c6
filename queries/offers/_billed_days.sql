-- The dates that a month's bill is estimated from, each with its weight in a month of 30 days.
--
-- A date without tasks is taken for a gap in the export, unless the history keeps to some days of the week:
-- it has the others twice each, or has five and goes on into a second week.
-- daily: a row for each date on which a task ended
CREATE FUNCTION _billed_days(daily TABLE (day DATE, work DOUBLE)) RETURNS TABLE RETURN (
  WITH day AS MATERIALIZED (SELECT * FROM _counted_days(daily)),
  month AS (
    SELECT count(*) FILTER (WHERE is_counted) AS counted_days,
      count(DISTINCT date_part('dow', day)) AS weekdays, count(*) AS days
    FROM day
  )
  SELECT day AS billed_day, is_counted, counted_days,
    CASE WHEN is_counted THEN
      CASE WHEN days >= 2 * weekdays OR (weekdays = 5 AND days > 5) THEN 30 * weekdays / 7.0 ELSE 30 END / counted_days
    END AS times_a_month
  FROM month CROSS JOIN day
);
