-- One row: how many days of work the history stands for, idle ones too.
--
-- It is measured between ends, because an export also has long jobs that began before it. The hours of the day in which
-- nothing ever ends are added once, so that seven nights are seven days.
CREATE FUNCTION _rented_days(demand TABLE (end_time TIMESTAMP, recorded_end_time TIMESTAMP DEFAULT NULL)) RETURNS TABLE RETURN (
  SELECT seconds_between(min(at_time), max(at_time)) / 86400 + 1 - (count(DISTINCT date_part('hour', at_time)) - 1) / 24.0 AS history_days
  FROM (SELECT coalesce(recorded_end_time, end_time) AS at_time FROM demand)
);
