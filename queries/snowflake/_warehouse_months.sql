-- The credits of each setup, in the history and in a month of 30 days.
--
-- All setups weigh the dates alike, by today's credits, so that a difference between two comes from their settings alone.
-- A first or last date with few credits, such as a Sunday, still counts in full if warehouses were up for its usual hours.
-- hours: a result of _warehouse_hours, materialized, in which `is_today` marks today's setups
CREATE FUNCTION _warehouse_months(hours TABLE) RETURNS TABLE RETURN (
  WITH today AS MATERIALIZED (SELECT NULL AS _long_start, hour AS _work_end, sum(credits) AS credits FROM hours WHERE is_today GROUP BY hour),
  by_credits AS (
    SELECT _day, max(_times_a_month) AS times, max(_days) AS days FROM _billed_days((SELECT *, credits AS _work FROM today)) GROUP BY _day
  ),
  by_hours AS (
    SELECT _day AS date, max(_times_a_month) AS whole_times, max(_days) AS whole_days FROM _billed_days((SELECT *, 1 AS _work FROM today)) GROUP BY _day
  ),
  day AS (
    SELECT _day, CASE WHEN whole_days > days AND whole_days = floor(whole_days) THEN whole_times ELSE times END AS times_a_month
    FROM by_credits JOIN by_hours ON date = _day
  )
  SELECT setup, sum(credits) AS credits, sum(up_credits) AS up_credits, sum(resumes) AS resumes,
    coalesce(sum(credits * times_a_month), 0) AS monthly_credits
  FROM day RIGHT JOIN hours ON _day = _local_date(hour) GROUP BY setup
);
