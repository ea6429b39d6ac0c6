-- The simulated Gen1 credits of each setup in each hour. `up_credits` leaves out what the minimum of a resume adds.
--
-- A setup that never suspends has `standing_rate`, its credits for an idle hour, and `standing_hours`, the part of the hour
-- that the simulation covers.
-- model: a result of _warehouse_model
-- setups: as for _packed_setups, and materialized
CREATE FUNCTION _warehouse_hours(model TABLE, setups TABLE (is_never_idle BOOLEAN DEFAULT NULL)) RETURNS TABLE RETURN (
  WITH uptime AS (
    SELECT _row['setup'] AS setup, _row['start_time'] AS start_time, _row['end_time'] AS end_time, _row['credits'] AS credits,
      _row['is_resume'] AS is_resume, from_time
    FROM (SELECT unnest(_warehouse_uptimes(model, setup_rows)) AS _row, from_time FROM _packed_setups(setups), model)
  ),
  rated_uptime AS (
    SELECT uptime.*, credits / greatest(seconds_between(start_time, end_time), least_billed_seconds) AS credits_a_second,
      -- A warehouse that never suspends was up before its first query, too.
      CASE WHEN auto_suspend_seconds = 0 AND (is_never_idle IS NOT TRUE) AND start_time = min(start_time) OVER (PARTITION BY uptime.setup)
        THEN seconds_between(from_time, start_time) ELSE 0 END AS earlier_seconds,
      CASE WHEN auto_suspend_seconds = 0 AND (is_never_idle IS NOT TRUE) THEN min_clusters END AS standing_clusters
    FROM _snowflake_rules() CROSS JOIN setups JOIN uptime ON uptime.setup = setups.setup
  ),
  standing AS (
    SELECT *, 3600 * standing_clusters * sum(credits) OVER whole / nullif(sum(credits / credits_a_second) OVER whole, 0) AS standing_rate
    FROM rated_uptime WINDOW whole AS (PARTITION BY setup)
  )
  SELECT setup, _hour AS hour, sum(credits * _hour_share) AS credits,
    sum(credits_a_second * seconds_between(start_time, end_time) * _hour_share) AS up_credits,
    count(*) FILTER (WHERE is_resume AND _hour_number = 0) AS resumes, max(standing_rate) AS standing_rate,
    seconds_between(greatest(min(start_time), _hour), least(max(end_time), add_seconds(_hour, 3600))) / 3600 AS standing_hours
  FROM _by_hour((
    SELECT setup, add_seconds(start_time, -earlier_seconds) AS start_time, end_time, credits + credits_a_second * earlier_seconds AS credits,
      credits_a_second, is_resume, standing_rate
    FROM standing
  ))
  GROUP BY setup, _hour
);
