-- Packs all that a replay needs into one value, for one call of a kernel or of _keep_model. A NULL total means one pool, of a size to be searched for.
--
-- A task has three amounts of work: what a new purchase must serve, what today's must, and what it took as recorded. It has
-- no part in those that are NULL. Tasks of one pool are late only if over 5% of them are: a day's ad-hoc tasks by their
-- work, and tasks with a target wait by their number.
-- tasks: a result of _with_cu_seconds, or of demand. A search that changes some of them picks those by `_kind`
CREATE FUNCTION _replay_model(
  tasks TABLE (
    task_id VARCHAR,
    start_time TIMESTAMP,
    end_time TIMESTAMP,
    cu_seconds DOUBLE,
    cpu_seconds DOUBLE DEFAULT NULL,
    recorded_cu_seconds DOUBLE DEFAULT NULL,
    memory_cu_seconds DOUBLE DEFAULT NULL,
    throttling_margin DOUBLE DEFAULT NULL,
    was_on_payg BOOLEAN DEFAULT NULL,
    on_payg BOOLEAN DEFAULT NULL,
    set_aside VARCHAR DEFAULT NULL,
    project VARCHAR DEFAULT NULL,
    job VARCHAR DEFAULT NULL,
    job_name VARCHAR DEFAULT NULL,
    quota VARCHAR DEFAULT NULL,
    priority_weight DOUBLE DEFAULT NULL,
    uses_priority BOOLEAN DEFAULT NULL,
    max_cores DOUBLE DEFAULT NULL,
    rigid BOOLEAN DEFAULT NULL,
    has_stages BOOLEAN DEFAULT NULL,
    assumed_width DOUBLE DEFAULT NULL,
    submit_time TIMESTAMP DEFAULT NULL,
    recorded_submit_time TIMESTAMP DEFAULT NULL,
    recorded_start_time TIMESTAMP DEFAULT NULL,
    recorded_end_time TIMESTAMP DEFAULT NULL,
    promised_time TIMESTAMP DEFAULT NULL,
    due_time TIMESTAMP DEFAULT NULL,
    due_rule VARCHAR DEFAULT NULL,
    plan_day DATE DEFAULT NULL,
    cores_per_cu DOUBLE DEFAULT NULL,
    platform VARCHAR DEFAULT NULL,
    _kind BIGINT DEFAULT NULL
  ),
  total_cu DOUBLE CHECK ($total_cu IS NULL OR $total_cu <= 1e15),
  quotas TABLE (
    quota VARCHAR,
    min_cu DOUBLE,
    max_cu DOUBLE,
    is_default BOOLEAN DEFAULT NULL,
    exclusive BOOLEAN DEFAULT NULL,
    policy VARCHAR DEFAULT NULL,
    from_time TIME DEFAULT NULL,
    elastic_weight DOUBLE DEFAULT NULL
  ),
  quota_projects TABLE (project VARCHAR, quota VARCHAR),
  dependencies TABLE (parent_id VARCHAR, child_id VARCHAR),
  elastic TABLE (from_time TIME, cu DOUBLE),
  policy VARCHAR CHECK ($policy IS NULL OR lower($policy) IN ('fifo', 'fair', 'backfill', 'strict_backfill')),
  growth DOUBLE CHECK ($growth > 0 AND $growth <= 1e6),
  speedup DOUBLE CHECK ($speedup > 0 AND $speedup <= 1e9),
  max_gap INTERVAL CHECK (to_seconds($max_gap) >= 0),
  max_job_cu DOUBLE CHECK ($max_job_cu IS NULL OR $max_job_cu > 0),
  priorities BOOLEAN,
  max_delay INTERVAL DEFAULT '30 minutes' CHECK (to_seconds($max_delay) >= 0)
) RETURNS TABLE RETURN (
  WITH task AS (
    SELECT *, coalesce(plan_day, _local_date(due_time)) AS _day, greatest(throttling_margin, 1) AS _margin FROM finished_tasks(tasks)
  ),
  modelled_task AS MATERIALIZED (
    SELECT task_id, start_time, end_time, rigid, has_stages, assumed_width,
      CASE WHEN _is_plausible(submit_time) THEN submit_time END AS submit_time, coalesce(recorded_end_time, end_time) AS recorded_end_time,
      CASE WHEN _is_plausible(submit_time) THEN coalesce(recorded_submit_time, submit_time) END AS recorded_submit_time,
      coalesce(recorded_start_time, start_time) AS recorded_start_time,
      cpu_seconds, cpu_seconds / coalesce(cores_per_cu, 1) AS cpu_cu_seconds, memory_cu_seconds, max_cores,
      CASE WHEN set_aside IS NULL AND (on_payg IS NOT TRUE) THEN greatest(cu_seconds, 0) * _margin END AS planned_cu_seconds,
      CASE WHEN (was_on_payg IS NOT TRUE) AND coalesce(set_aside, 'pay_as_you_go') = 'pay_as_you_go'
        THEN greatest(CASE WHEN on_payg THEN recorded_cu_seconds ELSE cu_seconds END, 0) * _margin END AS current_cu_seconds,
      CASE WHEN was_on_payg IS NOT TRUE THEN greatest(coalesce(recorded_cu_seconds, cu_seconds), 0) END AS recorded_cu_seconds,
      project, job, coalesce(job_name, job) AS job_name, quota,
      CASE WHEN coalesce($priorities, uses_priority, true) THEN priority_weight END AS priority_weight,
      priority_weight AS recorded_priority_weight, _kind AS kind, promised_time, due_time, _day AS plan_day,
      CASE due_rule WHEN 'ad_hoc' THEN CAST(CAST(_day AS INT) AS BIGINT) WHEN 'target_wait' THEN -1 END AS pool,
      CASE WHEN due_rule = 'target_wait' THEN 1.0 END AS pool_weight, 0.05 AS pool_late_share,
      lower(platform) = 'slurm' AS is_slurm, max_cores % cores_per_cu > 0 AS shares_a_node
    FROM task
  ),
  -- Slurm reserves whole nodes for the first job in its queue, which lets fewer jobs pass if they share nodes.
  usual AS (
    SELECT CASE WHEN bool_and(is_slurm) IS NOT TRUE THEN 'fifo' WHEN bool_or(shares_a_node) THEN 'strict_backfill' ELSE 'backfill' END AS usual_policy
    FROM modelled_task
  ),
  packed_tasks AS (SELECT number AS task_rows FROM _handed_over(modelled_task)),
  packed_quotas AS (
    SELECT array_agg({
      quota: quota, min_cu: min_cu, max_cu: max_cu, is_default: is_default, exclusive: exclusive, policy: policy,
      from_time: from_time, elastic_weight: elastic_weight
    }) AS quota_rows
    FROM quotas
  ),
  packed_projects AS (
    SELECT array_agg({project: project, quota: quota}) AS project_rows
    FROM _checked_quota_projects(quota_projects, (SELECT * FROM quotas WHERE $total_cu IS NOT NULL), tasks)
  ),
  packed_edges AS (SELECT number AS edge_rows FROM _handed_over((SELECT parent_id, child_id FROM dependencies))),
  packed_elastic AS (SELECT array_agg({from_time: from_time, cu: cu}) AS elastic_rows FROM elastic)
  SELECT {
    tasks: task_rows,
    quotas: quota_rows,
    quota_projects: project_rows,
    dependencies: edge_rows,
    elastic: elastic_rows,
    total_cu: $total_cu,
    policy: coalesce($policy, usual_policy),
    growth: $growth,
    speedup: $speedup,
    max_gap_seconds: to_seconds($max_gap),
    max_job_cu: $max_job_cu,
    max_delay_seconds: to_seconds($max_delay)
  } AS model
  FROM packed_quotas, packed_projects, packed_elastic, packed_edges, usual, packed_tasks
);
