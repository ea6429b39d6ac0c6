-- The work that counts, as daily series in CU-hours: the `part` all, and the batch if it is a twentieth of that or more.
-- A first or last day that looks cut short is left out, and so are the days before the first recorded end.
--
-- An export has only some of the tasks of over a day that ran at its edges. Their work is shared equally among the days, so
-- that it makes no trend. One that still runs is left out, as those that began before the export stand for it.
CREATE FUNCTION _daily_work(
  demand TABLE (
    set_aside VARCHAR DEFAULT NULL, plan_day DATE DEFAULT NULL, class VARCHAR DEFAULT NULL, recorded_end_time TIMESTAMP DEFAULT NULL,
    status VARCHAR DEFAULT NULL
  )
) RETURNS TABLE RETURN (
  WITH task AS (
    SELECT cu_seconds, class, plan_day, _local_date(coalesce(recorded_end_time, end_time)) AS end_day,
      seconds_between(start_time, end_time) > 86400 AS is_long
    FROM demand WHERE set_aside IS NULL AND ((status = 'running' AND seconds_between(start_time, end_time) > 86400) IS NOT TRUE)
  ),
  covered_day AS (
    SELECT * FROM (
      SELECT CASE WHEN is_long THEN end_day ELSE coalesce(plan_day, end_day) END AS day, min(end_day) AS first_end_day,
        sum(CASE WHEN is_long THEN 0 ELSE cu_seconds END) / 3600 AS short_cu_hours, sum(CASE WHEN is_long THEN cu_seconds ELSE 0 END) / 3600 AS long_cu_hours,
        sum(cu_seconds) FILTER (WHERE class = 'batch' AND NOT is_long) / 3600 AS batch_cu_hours
      FROM task GROUP BY 1
    )
    QUALIFY day >= least(min(first_end_day) OVER (), max(day) OVER ())
  ),
  day_work AS (SELECT day, short_cu_hours + avg(long_cu_hours) OVER () AS cu_hours, batch_cu_hours FROM covered_day),
  part_work AS (
    SELECT day, unnest(['all', 'batch']) AS part, unnest([cu_hours, CASE WHEN has_batch THEN batch_cu_hours END]) AS value
    FROM (SELECT *, sum(batch_cu_hours) OVER () >= 0.05 * sum(cu_hours) OVER () AS has_batch FROM day_work)
  )
  SELECT part, day, value FROM part_work WHERE value IS NOT NULL
  QUALIFY day NOT IN (min(day) OVER (PARTITION BY part), max(day) OVER (PARTITION BY part))
    OR value >= 0.8 * median(value) OVER (PARTITION BY part ORDER BY day ROWS BETWEEN 7 PRECEDING AND 7 FOLLOWING)
);
