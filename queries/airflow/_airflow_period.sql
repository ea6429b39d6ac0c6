-- One row: the hours of the calendar that a history of _worker_tasks stands for.
--
-- Seven nights span six days and some hours, so the longest pause is added, up to a whole number of days. A pause of over
-- a week is a hole in the export, and is left out. A history of under a day is taken to repeat daily.
CREATE FUNCTION _airflow_period(attempts TABLE) RETURNS TABLE RETURN (
  WITH pause AS (
    SELECT queue_time, end_time, seconds_between(
      max(end_time) OVER (ORDER BY queue_time, end_time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), queue_time
    ) / 3600 AS hours
    FROM attempts
  ),
  span AS (
    SELECT seconds_between(min(queue_time), max(end_time)) / 3600 AS span_hours,
      sum(CASE WHEN hours > 168 THEN 24 * floor(hours / 24) ELSE 0 END) AS missing_hours,
      greatest(max(hours) FILTER (WHERE hours <= 168), 0) AS pause_hours
    FROM pause
  )
  SELECT greatest(least(24 * ceil((span_hours - missing_hours) / 24), span_hours - missing_hours + pause_hours), 24) AS period_hours
  FROM span
  WHERE warn_if(missing_hours > 0, concat(
      round_up(missing_hours / 24), ' days without tasks, in pauses of over a week, are left out of the monthly figures'
    ))
    AND warn_if(span_hours + pause_hours < 23, 'the history is under a day, so the monthly figures assume that it repeats once a day. Export a week or more')
);
