-- The work that counts, as a daily series in CU-hours. A first or last day that looks cut short is left out.
CREATE FUNCTION _daily_work(demand TABLE (set_aside VARCHAR DEFAULT NULL, plan_day DATE DEFAULT NULL)) RETURNS TABLE RETURN (
  WITH day_work AS (
    SELECT coalesce(plan_day, _local_date(end_time)) AS day, sum(cu_seconds) / 3600 AS value FROM demand WHERE set_aside IS NULL GROUP BY 1
  )
  SELECT day, value FROM day_work
  QUALIFY day NOT IN (min(day) OVER (), max(day) OVER ()) OR value >= 0.8 * median(value) OVER (ORDER BY day ROWS BETWEEN 7 PRECEDING AND 7 FOLLOWING)
);
