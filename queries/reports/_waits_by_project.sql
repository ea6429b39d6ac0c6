-- For each project, how much longer its tasks take under one row of plan than on unlimited CU, once they are ready.
-- model: a result of _replay_model, in which the ad-hoc tasks are those of an odd kind
CREATE FUNCTION _waits_by_project(model TABLE, way TABLE) RETURNS TABLE RETURN (
  WITH task_wait AS (
    SELECT _row['project'] AS project, _row['kind'] % 2 = 1 AS is_ad_hoc, _row['seconds'] AS seconds
    FROM (
      SELECT unnest(_waits(model, reserved_cu, elastic)) AS _row
      FROM _elastic_periods((SELECT unnest(elastic_from) AS from_time, unnest(elastic_cu) AS cu FROM way)), (SELECT reserved_cu FROM way), model
    )
  )
  SELECT project, count(*) FILTER (WHERE is_ad_hoc) AS ad_hoc_tasks,
    percentile_cont(0.95) WITHIN GROUP (ORDER BY CASE WHEN is_ad_hoc THEN seconds END) AS ad_hoc_p95_seconds,
    max(seconds) FILTER (WHERE is_ad_hoc) AS ad_hoc_max_seconds,
    percentile_cont(0.95) WITHIN GROUP (ORDER BY CASE WHEN NOT is_ad_hoc THEN seconds END) AS other_p95_seconds
  FROM task_wait GROUP BY project
);
