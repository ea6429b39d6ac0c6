-- A month of pay-as-you-go, with growth, for each `part` of the tasks: all, those that are billed so today (current), and
-- those that a plan leaves on it (planned).
--
-- A task of unknown cost is estimated at the mean cost of a CU-second of the others. Its bounds are its own, where it has
-- them; or else nothing, and the cost of the most expensive twentieth of the others, or Spark's if that is more.
CREATE FUNCTION _monthly_payg(
  demand TABLE (
    recorded_start_time TIMESTAMP DEFAULT NULL,
    recorded_end_time TIMESTAMP DEFAULT NULL,
    memory_cu_seconds DOUBLE DEFAULT NULL,
    was_on_payg BOOLEAN DEFAULT NULL,
    on_payg BOOLEAN DEFAULT NULL
  ),
  prices TABLE,
  currency VARCHAR,
  growth DOUBLE,
  offers TABLE,
  by COLUMNS DEFAULT []
) RETURNS TABLE RETURN (
  WITH task AS MATERIALIZED (
    SELECT $by, coalesce(recorded_start_time, start_time) AS start_time, coalesce(recorded_end_time, end_time) AS end_time,
      was_on_payg, on_payg, cpu_seconds,
      greatest(cpu_seconds, memory_cu_seconds, 0) AS work, _cost, _least_cost, _most_cost, _reason, _spark_price
    FROM _priced_tasks(demand, prices, $currency, offers)
  ),
  rate AS (
    SELECT sum(_cost) / sum(work) AS mean_rate,
      greatest(percentile_cont(0.95) WITHIN GROUP (ORDER BY _cost / work), sum(_cost) / sum(work), max(_spark_price) / 3600) AS high_rate
    FROM task WHERE _cost > 0 AND work > 0
  ),
  day_cost AS (
    SELECT $by, _long_start, _work_end, was_on_payg, on_payg, sum(cpu_seconds) AS _work,
      count(_reason) AS unknown_tasks, min(_reason) AS reason, sum(_least_cost) AS low,
      sum(least(_least_cost + CASE WHEN _cost IS NULL THEN work * mean_rate ELSE 0 END, _most_cost)) AS expected,
      sum(coalesce(_most_cost, _least_cost + work * high_rate)) AS high,
      -- Nothing tells what a task of unknown cost and unknown work may have cost.
      bool_or(_most_cost IS NULL AND (mean_rate IS NULL OR cpu_seconds IS NULL)) AS is_unbounded
    FROM rate CROSS JOIN _with_work_span(task) GROUP BY $by, _long_start, _work_end, was_on_payg, on_payg
  ),
  part_cost AS (
    SELECT * FROM (
      SELECT *, unnest(['all', CASE WHEN was_on_payg THEN 'current' END, CASE WHEN on_payg THEN 'planned' END]) AS part
      FROM _billed_days(day_cost) WHERE _is_counted
    )
    WHERE part IS NOT NULL
  )
  SELECT $by, part, $growth * sum(_times_a_month * low) AS low,
    CASE WHEN NOT bool_or(is_unbounded) THEN $growth * sum(_times_a_month * expected) END AS expected,
    CASE WHEN NOT bool_or(is_unbounded) THEN $growth * sum(_times_a_month * high) END AS high,
    sum(unknown_tasks * _ends) AS unknown_tasks, min(reason) AS reason
  FROM part_cost GROUP BY $by, part
);
