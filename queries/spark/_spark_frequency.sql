-- How often each name runs in a month of 30 days; NULL, with the reason, if its runs do not show that.
--
-- N runs stand for N of their mean gaps. They also stand for up to a week of the logs, so that a weekend without runs counts.
CREATE FUNCTION _spark_frequency(runs TABLE (name VARCHAR, start_time TIMESTAMP)) RETURNS TABLE RETURN (
  WITH run AS (
    SELECT name, start_time, seconds_between(lag(start_time) OVER (PARTITION BY name ORDER BY start_time), start_time) / 86400 AS gap_days
    FROM runs
  ),
  series AS (
    SELECT name, count(*) AS runs, sum(gap_days) AS days, max(gap_days) AS longest_gap_days,
      seconds_between(max(start_time), max(max(start_time)) OVER ()) / 86400 AS quiet_days,
      seconds_between(min(min(start_time)) OVER (), max(max(start_time)) OVER ()) / 86400 AS log_days
    FROM run GROUP BY name
  ),
  judged_series AS (
    SELECT *,
      CASE
        WHEN runs = 1 THEN 'it ran once'
        -- A daily job may start a little earlier than the day before.
        WHEN days < 0.9 THEN 'its runs are all within one day'
        -- Four days is a long weekend.
        WHEN quiet_days > greatest(2 * longest_gap_days, 4) THEN 'it seems to have stopped running'
      END AS reason
    FROM series
  )
  SELECT name, reason,
    CASE WHEN reason IS NULL THEN 30 * runs / greatest(days * runs / (runs - 1), least(log_days, 7)) END AS runs_per_month
  FROM judged_series
);
