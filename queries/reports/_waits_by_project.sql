-- For each project, how much longer its tasks take under one row of plan than on unlimited CU, once they are ready.
CREATE FUNCTION _waits_by_project(
  demand TABLE, way TABLE, current_cu DOUBLE, dependencies TABLE, policy VARCHAR, growth DOUBLE, priorities BOOLEAN
) RETURNS TABLE RETURN (
  WITH task_wait AS (
    SELECT demand.project, class = 'ad_hoc' AS is_ad_hoc,
      greatest(seconds_between(ready_time, replayed.end_time) - seconds_between(demand.start_time, demand.end_time), 0) AS seconds
    FROM replay(
      demand, (SELECT reserved_cu FROM way),
      scale_quotas(
        (SELECT * FROM quotas WHERE $current_cu IS NOT NULL), (SELECT coalesce($current_cu, reserved_cu) FROM way), (SELECT reserved_cu FROM way)
      ),
      (SELECT * FROM quota_projects WHERE $current_cu IS NOT NULL AND (SELECT count(*) FROM quotas) > 0), dependencies,
      (SELECT unnest(elastic_from) AS from_time, unnest(elastic_cu) AS cu FROM way), $policy, $growth, priorities => $priorities
    ) AS replayed
    JOIN demand ON demand.task_id = replayed.task_id
    WHERE set_aside IS NULL
  )
  SELECT project, count(*) FILTER (WHERE is_ad_hoc) AS ad_hoc_tasks,
    percentile_cont(0.95) WITHIN GROUP (ORDER BY CASE WHEN is_ad_hoc THEN seconds END) AS ad_hoc_p95_seconds,
    max(seconds) FILTER (WHERE is_ad_hoc) AS ad_hoc_max_seconds,
    percentile_cont(0.95) WITHIN GROUP (ORDER BY CASE WHEN NOT is_ad_hoc THEN seconds END) AS other_p95_seconds
  FROM task_wait GROUP BY project
);
