-- The columns of plan, from the ways to buy of any platform. The cheapest that is eligible is recommended.
--
-- A cost that is partly estimated competes by its upper bound. At one price, no change comes first, and then the evidence.
-- ways: with the columns of _way_columns
-- outlook: a result of _outlook, or no row
CREATE FUNCTION _chosen_ways(ways TABLE, terms TABLE, outlook TABLE) RETURNS TABLE RETURN (
  WITH way AS (
    SELECT ways.*, outlook.*, coalesce(is_eligible, false) AND monthly_cost IS NOT NULL AS may_win,
      CASE WHEN method = 'replay' AND monthly_growth > 0
        THEN greatest(floor(10 * ln(growth * reserved_cu / needed_cu) / ln(1 + monthly_growth) + 1e-6) / 10, 0) END AS lasts_months
    FROM ways LEFT JOIN outlook ON true
  )
  SELECT method, reserved_cu, elastic_cu_hours, monthly_cost,
    max(CASE WHEN is_current THEN monthly_cost END) OVER () - monthly_cost AS saving, currency, days, days_on_time,
    may_win AND row_number() OVER (
      ORDER BY may_win DESC, round(coalesce(monthly_cost_high, monthly_cost), 6), NOT is_current, method <> 'replay', place
    ) = 1 AS recommended,
    concat_ws('; ', reason, CASE
      WHEN method <> 'replay' THEN NULL
      WHEN term_months IS NOT NULL THEN concat('sized for month ', term_months, ', at ', round(100 * monthly_growth, 1), '% growth a month')
      WHEN lasts_months IS NOT NULL THEN concat('at ', round(100 * monthly_growth, 1), '% growth a month, it is enough for ', lasts_months, ' months')
    END) AS reason,
    backtest_p95_seconds, binding_day, binding_job, set_aside_share, p95_wait_seconds, unit, offer, binding_task, needed_cu, unfixable_tasks,
    elastic_from, elastic_cu, monthly_cost_low, monthly_cost_high, payg_monthly_cost, backtest_median_seconds, throttled_share, platform,
    cu_low, cu_high, staged_share, growth, term_months, monthly_growth, lasts_months, history_end, daily_cu_hours, max_cu,
    backtest_cost_error, payg_projects
  FROM terms CROSS JOIN way
  ORDER BY place
);
