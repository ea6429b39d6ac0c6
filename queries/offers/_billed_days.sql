-- The rows of _counted_days, each with `_times_a_month`: how often its amounts count in a month of 30 days.
--
-- A date without tasks is taken for a gap in the export, unless the history keeps to some days of the week:
-- it has the others twice each, or has five and goes on into a second week. For exports that have no gaps, see _calendar_days.
CREATE FUNCTION _billed_days(groups TABLE) RETURNS TABLE RETURN (
  WITH group_day AS MATERIALIZED (SELECT * FROM _counted_days(groups)),
  month AS (
    SELECT count(DISTINCT _day) FILTER (WHERE _is_counted) AS _counted_days,
      count(DISTINCT date_part('dow', _day)) AS _weekdays, count(DISTINCT _day) AS _dates
    FROM group_day
  )
  SELECT *, CASE WHEN _is_counted THEN
    CASE WHEN _dates >= 2 * _weekdays OR (_weekdays = 5 AND _dates > 5) THEN 30 * _weekdays / 7.0 ELSE 30 END * _share / _days
  END AS _times_a_month, CASE WHEN _work_end <= at_local_time(_day, '24:00') THEN 1 ELSE 0 END AS _ends
  FROM month CROSS JOIN group_day
);
