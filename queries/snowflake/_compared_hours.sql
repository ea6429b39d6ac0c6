-- The hours in which a simulation can be compared with the metering: those that both exports cover.
--
-- There are none if they are under a day and under half of the history, as the exports' ragged ends would then decide.
-- metered: a result of _metered_hours, materialized
CREATE FUNCTION _compared_hours(queries TABLE, metered TABLE) RETURNS TABLE RETURN (
  WITH history_day AS (
    SELECT day, min(first_hour) OVER () AS first_hour, max(last_time) OVER () AS last_time
    FROM (SELECT date_bin(INTERVAL '1 day', start_time) AS day, date_bin(INTERVAL '1 hour', min(start_time)) AS first_hour, max(end_time) AS last_time FROM queries GROUP BY 1)
  ),
  metered_day AS (
    SELECT day AS metered_day, min(first_hour) OVER () AS first_metered_hour, max(last_hour) OVER () AS last_metered_hour
    FROM (SELECT date_bin(INTERVAL '1 day', hour) AS day, min(hour) AS first_hour, max(hour) AS last_hour FROM metered GROUP BY 1)
  ),
  hour_of_day AS (
    SELECT *, add_seconds(day, 3600 * number) AS hour FROM history_day JOIN metered_day ON metered_day = day, (SELECT unnest(range(0, 24)) AS number)
  )
  SELECT hour FROM hour_of_day
  WHERE hour BETWEEN greatest(first_hour, first_metered_hour) AND least(last_time, last_metered_hour)
  QUALIFY count(*) OVER () >= least(24, seconds_between(first_hour, last_time) / 7200)
);
