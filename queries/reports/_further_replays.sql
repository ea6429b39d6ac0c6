-- What the capacity report replays after plan. It is one table, so that the tasks are packed for the kernels only once.
--
-- `part` tells the rows apart. Those of `curve` are as capacity_curve's, around the replay's purchase. Those of `waits` are
-- under the recommended way. The one of `other_need` has the CU that are needed without the binding task and its job.
-- ways: the result of plan for the same demand
-- binding: the row of demand that sets the need, if there is one
CREATE FUNCTION _further_replays(
  demand TABLE, dependencies TABLE, ways TABLE, binding TABLE, current_cu DOUBLE, policy VARCHAR, priorities BOOLEAN,
  max_delay INTERVAL, on_time DOUBLE, quotas TABLE, quota_projects TABLE
) RETURNS TABLE RETURN (
  WITH task AS (
    SELECT demand.*, CASE WHEN class = 'ad_hoc' THEN 1 ELSE 0 END
      + CASE WHEN task_id = _task_id OR (job = _job AND (project IS NOT DISTINCT FROM _project)) THEN 2 ELSE 0 END AS _kind
    FROM (SELECT max(task_id) AS _task_id, max(project) AS _project, max(job) AS _job FROM binding) CROSS JOIN demand
  ),
  model AS MATERIALIZED (
    SELECT _keep_model(model) AS model FROM _replay_model(
      task, $current_cu, _quotas_within(quotas, $current_cu), quota_projects, dependencies, NULL, $policy,
      (SELECT max(growth) FROM ways), 1, '1 minute', NULL, $priorities, $max_delay
    )
  ),
  total AS (
    SELECT round(reserved_cu * unnest([0.6, 0.7, 0.8, 0.9, 0.95, 1, 1.1, 1.25, 1.5])) AS cu FROM ways WHERE method = 'replay'
    UNION SELECT reserved_cu FROM ways WHERE method = 'current' AND reserved_cu > 0
  ),
  curve AS MATERIALIZED (
    SELECT _row['total_cu'] AS total_cu, _row['days'] AS days, _row['days_on_time'] AS days_on_time, _row['late_tasks'] AS late_tasks,
      _row['worst_late_seconds'] AS worst_late_seconds, _row['utilization'] AS utilization
    FROM (SELECT unnest(_capacity_curve(model, totals)) AS _row FROM (SELECT array_agg(cu) AS totals FROM total), model)
  ),
  waits AS MATERIALIZED (SELECT * FROM _waits_by_project(model, (SELECT * FROM ways WHERE recommended AND reserved_cu > 0))),
  -- It waits for the other two, which share a workload, as a model holds only one at a time.
  other_need AS (
    SELECT unnest(_min_capacity_without(model, $on_time, [2, 3])) AS _row
    FROM (SELECT count(*) AS points FROM curve), (SELECT count(*) AS projects FROM waits), (SELECT 1 FROM binding), model
  )
  SELECT 'curve' AS part, * FROM curve
  UNION ALL BY NAME SELECT 'waits' AS part, * FROM waits
  UNION ALL BY NAME SELECT 'other_need' AS part, _row['total_cu'] AS total_cu FROM other_need
);
