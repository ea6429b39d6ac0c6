-- No rows, and the columns that a way to buy may have. plan's help explains those that it passes on.
--
-- Ways are listed in the order of `place`. One is eligible if it is on time, and the user can buy it.
CREATE FUNCTION _way_columns(
  ways TABLE (
    method VARCHAR, place BIGINT, is_current BOOLEAN, is_eligible BOOLEAN, reason VARCHAR, offer VARCHAR, reserved_cu DOUBLE, max_cu DOUBLE,
    elastic_cu_hours DOUBLE, elastic_from TIME[], elastic_cu DOUBLE[], monthly_cost DOUBLE, monthly_cost_low DOUBLE, monthly_cost_high DOUBLE,
    payg_monthly_cost DOUBLE, days BIGINT, days_on_time BIGINT, binding_day DATE, binding_job VARCHAR, binding_task VARCHAR,
    p95_wait_seconds DOUBLE, needed_cu BIGINT, cu_low BIGINT, cu_high BIGINT, unfixable_tasks BIGINT, set_aside_share DOUBLE,
    staged_share DOUBLE, throttled_share DOUBLE, backtest_median_seconds DOUBLE, backtest_p95_seconds DOUBLE, backtest_cost_error DOUBLE
  ) DEFAULT NULL
) RETURNS TABLE RETURN (SELECT * FROM ways);
