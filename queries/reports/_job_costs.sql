-- The monthly cost of one row of plan, split among the jobs.
-- What is billed pay-as-you-go is split by the tasks' bills, which for SQL go by bytes read and not by CPU.
CREATE FUNCTION _job_costs(demand TABLE, way TABLE, prices TABLE, currency VARCHAR) RETURNS TABLE RETURN (
  WITH task AS (
    SELECT demand.* REPLACE ('maxcompute' AS platform), monthly_cost, payg_monthly_cost,
      reserved_cu = 0 OR CASE WHEN method = 'current' THEN was_on_payg ELSE on_payg END AS is_payg
    FROM way CROSS JOIN demand
  ),
  job_weight AS (
    SELECT project, job, is_payg, sum(CASE WHEN is_payg THEN _least_cost ELSE greatest(cpu_seconds, memory_cu_seconds, 0) END) AS weight,
      max(CASE WHEN is_payg THEN payg_monthly_cost ELSE monthly_cost - payg_monthly_cost END) AS shared_cost
    FROM _priced_tasks(task, prices, $currency) GROUP BY project, job, is_payg
  )
  SELECT project, job, sum(cost) AS monthly_cost
  FROM (
    SELECT *, CASE WHEN weight = 0 THEN 0 ELSE shared_cost * weight / sum(weight) OVER (PARTITION BY is_payg) END AS cost FROM job_weight
  )
  GROUP BY project, job
);
