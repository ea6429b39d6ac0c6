-- For each `scenario` that has work, a value for the kernels in the form of _replay_model's. Slots are shared equally among the
-- projects, and then among a project's jobs.
--
-- A job's deadline, and its weight among the day's ad-hoc jobs, lie on its last segment.
-- jobs: a row for each scenario and job. One with ample_start runs from then to ample_end, in the shape that was recorded
-- segments: a result of _slot_segments
CREATE FUNCTION _slot_models(
  jobs TABLE (
    scenario BIGINT, task_id VARCHAR, project VARCHAR, start_time TIMESTAMP, end_time TIMESTAMP, slot_seconds DOUBLE,
    ample_start TIMESTAMP DEFAULT NULL, ample_end TIMESTAMP DEFAULT NULL, job_name VARCHAR DEFAULT NULL, kind BIGINT DEFAULT NULL,
    promised_time TIMESTAMP DEFAULT NULL, due_time TIMESTAMP DEFAULT NULL, due_rule VARCHAR DEFAULT NULL, plan_day DATE DEFAULT NULL
  ),
  segments TABLE,
  dependencies TABLE (parent_id VARCHAR, child_id VARCHAR),
  total_slots DOUBLE,
  max_delay INTERVAL
) RETURNS TABLE RETURN (
  WITH linked_job AS (SELECT parent_id AS linked_id FROM dependencies UNION SELECT child_id FROM dependencies),
  -- A timeline has whole seconds, and so could make a child start before its parent has ended.
  clipped_segment AS (
    SELECT * REPLACE (
      CASE WHEN linked_id IS NULL OR place > 1 THEN from_time ELSE least(greatest(from_time, start_time), until_time) END AS from_time,
      CASE WHEN linked_id IS NULL OR NOT is_last THEN until_time ELSE greatest(least(until_time, end_time), from_time) END AS until_time
    ), coalesce(seconds_between(ample_start, ample_end) / nullif(seconds_between(start_time, end_time), 0), 1) AS pace
    FROM linked_job RIGHT JOIN (jobs JOIN segments ON segmented_id = task_id) ON linked_id = task_id
  ),
  segment AS MATERIALIZED (
    SELECT scenario, task_id, place, is_last, project, job_name, kind, promised_time, due_rule, plan_day, slot_seconds, share,
      CASE WHEN is_last THEN task_id ELSE concat(task_id, ' #', place) END AS segment_id, CASE WHEN is_last THEN due_time END AS due_time,
      coalesce(add_seconds(ample_start, pace * seconds_between(start_time, from_time)), from_time) AS from_time,
      coalesce(add_seconds(ample_start, pace * seconds_between(start_time, until_time)), until_time) AS until_time
    FROM clipped_segment
  ),
  packed_segments AS (
    SELECT scenario, array_agg({
      task_id: segment_id, start_time: from_time, end_time: until_time, cpu_seconds: slot_seconds * share,
      planned_cu_seconds: slot_seconds * share, quota: concat('project ', project), job_name: job_name, kind: kind,
      promised_time: promised_time, due_time: due_time, plan_day: plan_day, pool_late_share: 0.05,
      pool: CASE due_rule WHEN 'ad_hoc' THEN CAST(CAST(plan_day AS INT) AS BIGINT) WHEN 'target_wait' THEN -1 END,
      pool_weight: CASE WHEN due_rule = 'target_wait' THEN 1.0 ELSE slot_seconds END,
      project: NULL, job: NULL, submit_time: NULL, max_cores: NULL, priority_weight: NULL, rigid: NULL, has_stages: NULL,
      assumed_width: NULL, cpu_cu_seconds: NULL, memory_cu_seconds: NULL
    }) AS task_rows
    FROM segment GROUP BY scenario HAVING sum(slot_seconds) > 0
  ),
  edge AS (
    SELECT scenario, concat(task_id, ' #', place - 1) AS parent_id, segment_id AS child_id FROM segment WHERE place > 1
    UNION ALL
    SELECT child.scenario, parent_id, child.segment_id
    FROM dependencies JOIN segment AS child ON child.task_id = child_id AND child.place = 1
      JOIN segment AS parent ON parent.segment_id = parent_id AND parent.scenario = child.scenario
  ),
  packed_edges AS (SELECT scenario AS edge_scenario, array_agg({parent_id: parent_id, child_id: child_id}) AS edge_rows FROM edge GROUP BY 1),
  -- A search scales each maximum with the total.
  packed_projects AS (
    SELECT array_agg({
      quota: concat('project ', project), min_cu: 0.0, max_cu: 1e12, policy: NULL, is_default: NULL, exclusive: NULL, from_time: NULL,
      elastic_weight: NULL
    } ORDER BY project) AS quota_rows,
      array_agg({project: '', quota: ''}) FILTER (WHERE project IS NULL) AS no_projects,
      array_agg({from_time: 0, cu: 0.0}) FILTER (WHERE project IS NULL) AS no_elastic
    FROM (SELECT DISTINCT project FROM segment)
  )
  SELECT scenario, {
    tasks: task_rows, quotas: quota_rows, quota_projects: no_projects, dependencies: edge_rows, elastic: no_elastic, total_cu: $total_slots,
    policy: 'fair', growth: 1.0, speedup: 1.0, max_gap_seconds: 60.0, max_job_cu: NULL, max_delay_seconds: to_seconds($max_delay)
  } AS model
  FROM packed_projects CROSS JOIN (packed_edges RIGHT JOIN packed_segments ON edge_scenario = scenario)
);
