-- Changes that take work off the subscription: to pay-as-you-go, by tuning a job, or by stopping what is wasted.
--
-- `added_cost` is what a change adds to the pay-as-you-go bill beside a subscription, and `stopped_cost` what it takes off
-- the bill for running everything pay-as-you-go.
CREATE FUNCTION _changes_of_work(targets TABLE, kinds TABLE) RETURNS TABLE RETURN (
  WITH pressing AS (SELECT * FROM targets WHERE pressure > 0),
  wasted_job AS (
    SELECT project, job, waste, coalesce(max(job_name), 'tasks without a job in ' || project, 'tasks without a job') AS target,
      array_agg(_kind) AS kinds, sum(tasks) AS tasks, sum(planned_payg_cost) AS planned_payg_cost, sum(payg_cost) AS payg_cost,
      sum(pressure) AS pressure
    FROM kinds WHERE waste IS NOT NULL GROUP BY project, job, waste
  )
  SELECT 'move_to_payg' AS action, level, project, job, target, kinds, 0.0 AS work_factor, added_payg_cost AS added_cost,
    added_payg_high_cost AS added_high_cost
  FROM pressing WHERE added_payg_cost IS NOT NULL AND work_share < 1 - 1e-9
  -- The best to move are those that press the hardest for what they would cost.
  QUALIFY row_number() OVER (PARTITION BY level ORDER BY pressure / (added_payg_high_cost + 1) DESC, project, job) <= 3
    OR row_number() OVER (PARTITION BY level ORDER BY pressure DESC, project, job) = 1
  UNION ALL BY NAME
  SELECT 'tune' AS action, level, project, job, target, kinds, 0.8 AS work_factor FROM pressing WHERE level = 'job'
  QUALIFY row_number() OVER (ORDER BY pressure DESC, project, job) <= 3
  UNION ALL BY NAME
  SELECT 'stop_' || waste AS action, 'job' AS level, project, job, target, kinds, 0.0 AS work_factor, -planned_payg_cost AS added_cost,
    -planned_payg_cost AS added_high_cost, payg_cost AS stopped_cost, tasks
  FROM wasted_job QUALIFY row_number() OVER (PARTITION BY waste ORDER BY pressure DESC, payg_cost DESC NULLS LAST, project, job) <= 3
);
