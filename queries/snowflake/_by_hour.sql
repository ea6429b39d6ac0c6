-- A row for each span and each hour that it touches, with the part of the span that lies in that hour.
CREATE FUNCTION _by_hour(spans TABLE (start_time TIMESTAMP, end_time TIMESTAMP)) RETURNS TABLE RETURN (
  WITH numbered_hour AS (
    SELECT *, unnest(range(0, greatest(round_up(seconds_between(_first_hour, end_time) / 3600), 1))) AS _hour_number
    FROM (SELECT *, date_bin(INTERVAL '1 hour', start_time) AS _first_hour FROM spans)
  )
  SELECT *, coalesce(
    seconds_between(greatest(start_time, _hour), least(end_time, add_seconds(_hour, 3600))) / nullif(seconds_between(start_time, end_time), 0), 1
  ) AS _hour_share
  FROM (SELECT *, add_seconds(_first_hour, 3600 * _hour_number) AS _hour FROM numbered_hour)
);
