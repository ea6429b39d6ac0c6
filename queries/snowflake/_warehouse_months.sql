-- The credits of each setup, in the history and in a month of 30 days.
--
-- All setups weigh the dates alike, by today's credits, so that a difference between two comes from their settings alone.
-- A first or last date with few credits, such as a Sunday, still counts in full if warehouses were up for its usual hours.
-- A setup that never suspends is up for all the month's 720 hours, whichever of them the history has.
-- hours: a result of _warehouse_hours, materialized, in which `is_today` marks today's setups
-- queries: a result of _warehouse_queries
CREATE FUNCTION _warehouse_months(hours TABLE, queries TABLE) RETURNS TABLE RETURN (
  WITH today AS MATERIALIZED (
    SELECT CAST(NULL AS TIMESTAMP) AS _long_start, hour AS _work_end, sum(credits) AS credits
    FROM (
      SELECT hour, credits FROM hours WHERE is_today AND standing_rate IS NULL
      UNION ALL
      -- The credits of a warehouse that never suspends do not show when it is used.
      SELECT _hour, credits_an_hour * greatest(seconds, 1) * _hour_share / 3600
      FROM _by_hour((
        SELECT start_time, end_time, seconds, credits_an_hour
        FROM (SELECT 1 FROM hours WHERE is_today HAVING count(standing_rate) > 0) CROSS JOIN queries WHERE credits_an_hour IS NOT NULL
      ))
    )
    GROUP BY hour
  ),
  by_credits AS (SELECT _long_start, _work_end, _day, _weight, _days FROM _counted_days((SELECT *, credits AS _work FROM today))),
  by_hours AS (SELECT _work_end AS whole_end, _weight AS whole_weight, _days AS whole_days FROM _counted_days((SELECT *, 1 AS _work FROM today))),
  day AS (
    SELECT * FROM _calendar_days((
      SELECT _long_start, _work_end, _day, CASE WHEN whole_days > _days AND whole_days = floor(whole_days) THEN whole_weight ELSE _weight END AS _weight
      FROM by_credits JOIN by_hours ON whole_end = _work_end
    ))
  )
  SELECT setup, sum(credits) AS credits, sum(up_credits) AS up_credits, sum(resumes) AS resumes,
    coalesce(sum((credits - coalesce(standing_rate * standing_hours, 0)) * _times_a_month), 0) + coalesce(720 * max(standing_rate), 0) AS monthly_credits,
    max(_history_note) AS history_note
  FROM day RIGHT JOIN hours ON _date = _local_date(hour) GROUP BY setup
);
