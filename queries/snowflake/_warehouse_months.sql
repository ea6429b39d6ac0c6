-- The credits of each setup, in the history and in a month of 30 days.
--
-- All setups weigh the dates alike, by today's credits, so that a difference between two comes from their settings alone.
-- hours: a result of _warehouse_hours, materialized, in which `is_today` marks today's setups
CREATE FUNCTION _warehouse_months(hours TABLE) RETURNS TABLE RETURN (
  WITH day AS (
    SELECT _day, max(_times_a_month) AS times_a_month
    FROM _billed_days((SELECT NULL AS _long_start, hour AS _work_end, sum(credits) AS _work FROM hours WHERE is_today GROUP BY hour))
    GROUP BY _day
  )
  SELECT setup, sum(credits) AS credits, sum(up_credits) AS up_credits, sum(resumes) AS resumes,
    coalesce(sum(credits * times_a_month), 0) AS monthly_credits
  FROM day RIGHT JOIN hours ON _day = _local_date(hour) GROUP BY setup
);
