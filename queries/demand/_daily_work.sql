-- The work that counts, as daily series in CU-hours: the `part` all, and the batch if it is a twentieth of that or more.
-- A first or last day that looks cut short is left out.
CREATE FUNCTION _daily_work(demand TABLE (set_aside VARCHAR DEFAULT NULL, plan_day DATE DEFAULT NULL, class VARCHAR DEFAULT NULL))
RETURNS TABLE RETURN (
  WITH day_work AS (
    SELECT coalesce(plan_day, _local_date(end_time)) AS day, sum(cu_seconds) / 3600 AS cu_hours,
      sum(cu_seconds) FILTER (WHERE class = 'batch') / 3600 AS batch_cu_hours
    FROM demand WHERE set_aside IS NULL GROUP BY 1
  ),
  part_work AS (
    SELECT day, unnest(['all', 'batch']) AS part, unnest([cu_hours, CASE WHEN has_batch THEN batch_cu_hours END]) AS value
    FROM (SELECT *, sum(batch_cu_hours) OVER () >= 0.05 * sum(cu_hours) OVER () AS has_batch FROM day_work)
  )
  SELECT part, day, value FROM part_work WHERE value IS NOT NULL
  QUALIFY day NOT IN (min(day) OVER (PARTITION BY part), max(day) OVER (PARTITION BY part))
    OR value >= 0.8 * median(value) OVER (PARTITION BY part ORDER BY day ROWS BETWEEN 7 PRECEDING AND 7 FOLLOWING)
);
