-- The queries as the simulation takes them. The result must be materialized.
--
-- A query's parent is the last one of its user and warehouse that ended in the 30 seconds before it was submitted. Thus a
-- chain, such as a dbt run, stretches when its queries do. A query without a known size has no credits_an_hour.
-- tasks: finished, and all of Snowflake
CREATE FUNCTION _warehouse_queries(
  tasks TABLE (
    start_time TIMESTAMP, end_time TIMESTAMP, task_id VARCHAR DEFAULT NULL, quota VARCHAR DEFAULT NULL, owner VARCHAR DEFAULT NULL,
    project VARCHAR DEFAULT NULL, job VARCHAR DEFAULT NULL, status VARCHAR DEFAULT NULL, input_bytes BIGINT DEFAULT NULL,
    submit_time TIMESTAMP DEFAULT NULL, queue_time TIMESTAMP DEFAULT NULL, warehouse_size VARCHAR DEFAULT NULL,
    cluster_number BIGINT DEFAULT NULL, due_time TIMESTAMP DEFAULT NULL, due_rule VARCHAR DEFAULT NULL, plan_day DATE DEFAULT NULL
  ),
  warehouses TABLE
) RETURNS TABLE RETURN (
  WITH query AS MATERIALIZED (
    -- Numbered by their ends, so that the last to end is the one with the highest number.
    SELECT CAST(row_number() OVER (ORDER BY end_time, start_time, task_id) AS BIGINT) AS row_number, task_id,
      coalesce(quota, '(no warehouse)') AS warehouse, owner, project, job, input_bytes, warehouse_size, cluster_number, start_time, end_time,
      least(submit_time, queue_time, start_time) AS submit_time, least(queue_time, start_time) AS ready_time,
      seconds_between(start_time, end_time) AS seconds, coalesce(status, 'succeeded') = 'succeeded' AS has_succeeded,
      CASE WHEN warehouse_size IS NULL THEN listed_size ELSE _credits_an_hour(warehouse_size) END AS credits_an_hour,
      due_time, plan_day, due_rule IN ('ad_hoc', 'target_wait') AS is_ad_hoc
    FROM _listed_warehouses(warehouses) RIGHT JOIN tasks ON listed_name = quota
  ),
  event AS (
    SELECT warehouse, owner, submit_time AS at_time, row_number AS child_row, NULL AS ended_row, NULL AS ended_time FROM query
    UNION ALL
    -- A query of no length could be its own parent.
    SELECT warehouse, owner, end_time AS at_time, NULL AS child_row, row_number, end_time FROM query WHERE end_time > submit_time
  ),
  link AS (
    SELECT child_row, parent_row, parent_end_time
    FROM (
      SELECT child_row, at_time, max(ended_row) OVER so_far AS parent_row, max(ended_time) OVER so_far AS parent_end_time FROM event
      WINDOW so_far AS (PARTITION BY warehouse, owner ORDER BY at_time, child_row NULLS FIRST ROWS UNBOUNDED PRECEDING)
    )
    WHERE child_row IS NOT NULL AND seconds_between(parent_end_time, at_time) <= 30
  )
  SELECT query.*, parent_row, seconds_between(parent_end_time, ready_time) AS lag_seconds, scaled_job IS NOT NULL AS is_scaling_measured,
    -- The stated range: on half the size, a query takes from as long to twice as long.
    coalesce(low_exponent, 0) AS low_exponent, coalesce(high_exponent, 1) AS high_exponent
  FROM query LEFT JOIN link ON child_row = row_number
  LEFT JOIN _query_scaling(query) ON scaled_job = job AND (scaled_project IS NOT DISTINCT FROM project)
);
