-- What a saved plan predicted, beside what happened since its history ended.
--
-- Save a plan with `capsql run plan -o plan.parquet`, and give it later as `--table saved=plan.parquet --arg plan=saved`.
-- tags: sizing, replay, forecast
-- plan: a saved result of plan
-- tasks: a history that goes on after the plan's. Tasks that ended before that are left out
-- method: the row of the plan that was bought; by default the recommended one
-- current_cu: the CU that were reserved since, if they are not that row's
-- window_start: when the nightly batch may begin; 01:00, unless the batch plainly runs at other hours
-- window_end: when it must have ended; 06:00, with the same exception
-- max_delay: how much later than it did a task outside the batch may end
-- policy: fifo, fair, backfill or strict_backfill, for the groups that name none
-- quotas: the groups since the plan
-- dependencies: which tasks wait for which
-- costs: the bill. Its rows for storage, and those before the plan, are left out
-- payg_projects: projects that run pay-as-you-go, beside the plan's and those on the pay-as-you-go quota
-- priorities: whether a larger priority_weight is served first; by default where the platform does so, which MaxCompute doesn't
-- missing_cores: the cores to assume for a task without CPU, if its job has no other to go by
-- missing_gb_per_core: the GB for each core to assume for a task without memory, if its job has no other to go by
-- returns measure: daily_cu_hours, needed_cu, days_on_time_share, growth or monthly_cost
-- returns predicted, actual: what the plan expected for this time, and what happened; NULL where that is not known
-- returns difference: actual over predicted, less 1
-- returns verdict: as_planned, better or worse. Within 10% is as planned, but any further late day is worse
-- returns reason: how both figures were found
-- example: SELECT measure, predicted, actual, verdict FROM plan_review((SELECT 'replay' AS method, 100 AS reserved_cu, true AS recommended,
--   TIMESTAMP '2026-03-09 22:00:00' AS history_end, 1.2 AS growth, 190 AS daily_cu_hours, 'maxcompute' AS platform))
CREATE FUNCTION plan_review(
  plan TABLE (
    method VARCHAR,
    recommended BOOLEAN,
    reserved_cu DOUBLE,
    history_end TIMESTAMP,
    growth DOUBLE,
    daily_cu_hours DOUBLE,
    monthly_growth DOUBLE DEFAULT NULL,
    needed_cu DOUBLE DEFAULT NULL,
    days DOUBLE DEFAULT NULL,
    days_on_time DOUBLE DEFAULT NULL,
    monthly_cost DOUBLE DEFAULT NULL,
    currency VARCHAR DEFAULT NULL,
    platform VARCHAR DEFAULT NULL,
    elastic_from TIME[] DEFAULT NULL,
    elastic_cu DOUBLE[] DEFAULT NULL,
    max_cu DOUBLE DEFAULT NULL,
    payg_projects VARCHAR[] DEFAULT NULL
  ),
  tasks TABLE (start_time TIMESTAMP, end_time TIMESTAMP, project VARCHAR DEFAULT NULL),
  method VARCHAR DEFAULT NULL,
  current_cu DOUBLE DEFAULT NULL CHECK ($current_cu IS NULL OR $current_cu > 0),
  window_start TIME DEFAULT NULL,
  window_end TIME DEFAULT NULL,
  max_delay INTERVAL DEFAULT '30 minutes',
  policy VARCHAR DEFAULT NULL,
  quotas TABLE,
  dependencies TABLE,
  costs TABLE,
  payg_projects VARCHAR[] DEFAULT [],
  priorities BOOLEAN DEFAULT NULL,
  missing_cores DOUBLE DEFAULT NULL,
  missing_gb_per_core DOUBLE DEFAULT NULL
) RETURNS TABLE RETURN (
  WITH bought AS MATERIALIZED (
    SELECT saved.* EXCEPT (needed_cu), planned_need_cu, coalesce($current_cu, max_cu, nullif(reserved_cu, 0)) AS bought_cu
    FROM (
      SELECT max(needed_cu / growth) AS planned_need_cu FROM plan
      HAVING fail_if(count(*) FILTER (WHERE coalesce(method = lower($method), recommended)) <> 1, concat(
          'the plan must have exactly one ', coalesce('row of the method ' || $method, 'recommended row'), '. Give one saved result of plan, ',
          'and the row that was bought as method: ', array_to_string(array_sort(array_distinct(array_agg(method))), ', ')
        ))
        AND fail_if(count(history_end) = 0, 'the plan has no history_end, so there is no telling what happened since. Snowflake''s plans can''t be reviewed')
    ) CROSS JOIN plan AS saved
    WHERE coalesce(method = lower($method), recommended)
  ),
  later_task AS MATERIALIZED (SELECT tasks.* FROM bought CROSS JOIN tasks WHERE end_time > history_end),
  edge AS MATERIALIZED (
    SELECT * FROM dependencies WHERE parent_id IN (SELECT task_id FROM later_task) AND child_id IN (SELECT task_id FROM later_task)
  ),
  -- A project of the plan may have stopped since.
  payg AS (
    SELECT array_concat($payg_projects, array_agg(project)) AS projects
    FROM (SELECT DISTINCT project FROM later_task) WHERE project IN (SELECT unnest(payg_projects) FROM bought)
  ),
  elastic AS (SELECT unnest(elastic_from) AS from_time, unnest(elastic_cu) AS cu FROM bought WHERE $current_cu IS NULL),
  task AS MATERIALIZED (
    SELECT * FROM demand(
      (
        SELECT later_task.* FROM (
          SELECT count(*) AS _tasks FROM later_task
          HAVING fail_if(count(*) = 0, 'no task ended after the plan''s history did. Give a later export')
        ) CROSS JOIN later_task
      ),
      (SELECT bought_cu FROM bought), $window_start, $window_end, $max_delay, policy => $policy, platform => (SELECT platform FROM bought),
      payg_projects => (SELECT coalesce(projects, $payg_projects) FROM payg), priorities => $priorities, missing_cores => $missing_cores,
      missing_gb_per_core => $missing_gb_per_core, quotas => quotas, dependencies => edge, current_elastic => elastic
    )
  ),
  day AS (
    SELECT plan_day, bool_or(due_rule NOT IN ('ad_hoc', 'target_wait') AND seconds_between(due_time, recorded_end_time) > 1) AS is_late
    FROM task WHERE set_aside IS NULL GROUP BY plan_day
  ),
  work AS (
    SELECT avg(value) AS actual_cu_hours, count(*) AS reviewed_days,
      avg(power(1 + coalesce(monthly_growth, 0), datediff(day, _local_date(history_end)) / 30.0)) AS mean_growth,
      max(power(1 + coalesce(monthly_growth, 0), datediff(day, _local_date(history_end)) / 30.0)) AS last_growth
    FROM bought CROSS JOIN _daily_work(task) WHERE part = 'all'
  ),
  need AS (
    SELECT total_cu FROM min_capacity(
      task, 1, (SELECT bought_cu FROM bought), _quotas_within(quotas, (SELECT bought_cu FROM bought)), dependencies => edge, policy => $policy
    )
  ),
  bill AS (
    SELECT sum(cost) * 30 * 86400 / nullif(seconds_between(min(period_start), max(period_end)), 0) AS billed_cost
    FROM bought CROSS JOIN costs
    WHERE period_start >= history_end AND upper(costs.currency) = bought.currency AND coalesce(item, '') NOT ILIKE '%storage%'
  ),
  fact AS MATERIALIZED (
    SELECT * FROM bought, work, need, bill, (SELECT count(*) AS judged_days, count(*) FILTER (WHERE is_late) AS late_days FROM day)
  ),
  comparison AS (
    SELECT 1 AS place, 'daily_cu_hours' AS measure, daily_cu_hours * mean_growth AS predicted, actual_cu_hours AS actual,
      concat('the mean of ', reviewed_days, ' days, beside the plan''s last four weeks at ', round(100 * coalesce(monthly_growth, 0), 1), '% growth a month') AS reason
    FROM fact
    UNION ALL SELECT 2, 'needed_cu', planned_need_cu * last_growth, total_cu, 'the least reserved CU that are on time, with no headroom' FROM fact
    UNION ALL SELECT 3, 'days_on_time_share', days_on_time / nullif(days, 0), 1 - late_days / CAST(judged_days AS DOUBLE),
      concat('a scheduled task ended after its due time on ', late_days, ' of ', judged_days, ' days') FROM fact
    UNION ALL SELECT 4, 'growth', growth, coalesce(total_cu / planned_need_cu, actual_cu_hours / daily_cu_hours),
      'the growth that the purchase was sized to bear, beside how much of it has come' FROM fact
    UNION ALL SELECT 5, 'monthly_cost', monthly_cost, billed_cost, CASE
        WHEN billed_cost IS NULL THEN concat('there is no bill in ', coalesce(currency, 'the plan''s currency'), ' since the plan: give --source costs=LOCATION')
        ELSE concat('the bill since the plan without storage, for 30 days, in ', currency)
      END FROM fact
  )
  SELECT measure, predicted, actual, actual / nullif(predicted, 0) - 1 AS difference,
    CASE
      WHEN predicted IS NULL OR actual IS NULL THEN NULL
      WHEN measure = 'days_on_time_share' THEN CASE WHEN actual < predicted - 1e-9 THEN 'worse' WHEN actual > predicted + 1e-9 THEN 'better' ELSE 'as_planned' END
      WHEN measure = 'growth' THEN CASE WHEN actual > predicted THEN 'worse' ELSE 'as_planned' END
      WHEN actual > 1.1 * predicted THEN 'worse' WHEN actual < 0.9 * predicted THEN 'better' ELSE 'as_planned'
    END AS verdict, reason
  FROM comparison ORDER BY place
);
