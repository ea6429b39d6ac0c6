-- The finding of check_headroom, if there is one.
CREATE FUNCTION _headroom_findings(demand TABLE, current_cu DOUBLE, lead_days BIGINT, monthly_growth DOUBLE, on_time DOUBLE, policy VARCHAR)
RETURNS TABLE RETURN (
  WITH task AS MATERIALIZED (SELECT * FROM demand),
  need AS (
    SELECT total_cu AS needed_cu FROM min_capacity(
      (
        SELECT task.* REPLACE (CASE WHEN datediff(last_day, plan_day) >= 28 THEN 'earlier' ELSE set_aside END AS set_aside)
        FROM (SELECT max(plan_day) AS last_day FROM task) CROSS JOIN task
      ),
      $on_time, $current_cu, _quotas_within(quotas, $current_cu), elastic => current_elastic, policy => $policy
    )
  ),
  coming_day AS (
    SELECT day, days_ahead, coalesce(power(1 + $monthly_growth, days_ahead / 30.0), factor) AS factor FROM _growth_by_day(_daily_work(task), $lead_days)
  )
  SELECT 'warning' AS severity, CASE WHEN days_ahead = 0 THEN 'no_headroom' ELSE 'headroom_runs_out' END AS rule,
    concat('The work needs ', _with_commas(needed_cu), ' of the ', _with_commas($current_cu), ' reserved CU',
      CASE WHEN days_ahead = 0 THEN ', so there is no headroom left.'
        ELSE concat(', and at its growth will need them all by ', day, '. That is in ', days_ahead, ' days, and buying more takes ', $lead_days, '.')
      END, ' `capsql run plan` says what to buy.') AS message,
    day, needed_cu
  FROM need CROSS JOIN coming_day WHERE needed_cu * factor > $current_cu * (1 + 1e-9)
  ORDER BY day LIMIT 1
);
