-- The tasks, each with `waste`: why its work seems to be of no use, or NULL. `_has_readers` says that another job reads its job's tables.
--
-- `failing` is a job that failed on each of at least three runs. `repeated` is a task that read the same tables and bytes
-- as an earlier one of that day, after the same writers, and wrote the same tables; or wrote none, and is of the same job.
-- `unread` is a recurring job whose tables no other job read in at least 7 days, where the history shows reads at all.
CREATE FUNCTION _wasted_tasks(
  demand TABLE (
    project VARCHAR DEFAULT NULL, job VARCHAR DEFAULT NULL, status VARCHAR DEFAULT NULL, run VARCHAR DEFAULT NULL,
    input_bytes DOUBLE DEFAULT NULL, input_tables VARCHAR DEFAULT NULL, output_tables VARCHAR DEFAULT NULL
  ),
  dependencies TABLE (parent_id VARCHAR, child_id VARCHAR)
) RETURNS TABLE RETURN (
  -- The engine counts distinct integers faster than dates.
  WITH task AS MATERIALIZED (
    SELECT task_id, start_time, CAST(plan_day AS INT) AS plan_day, class, due_rule, project, job, run, input_bytes, coalesce(status, 'succeeded') AS status,
      nullif(btrim(input_tables, '[]" '), '') AS inputs, nullif(btrim(output_tables, '[]" '), '') AS outputs
    FROM demand
  ),
  touch AS MATERIALIZED (
    SELECT DISTINCT project, job, is_read, regexp_replace(lower(btrim(split_part(name, '/', 1), '" ')), '^.*[.]', '') AS table_name
    FROM (
      SELECT project, job, true AS is_read, unnest(string_to_array(inputs, ',')) AS name FROM (SELECT DISTINCT project, job, inputs FROM task)
      UNION ALL SELECT project, job, false, unnest(string_to_array(outputs, ',')) FROM (SELECT DISTINCT project, job, outputs FROM task)
    )
    WHERE split_part(name, '/', 1) NOT LIKE '%=%'
  ),
  writing_job AS (
    SELECT writer.project AS writing_project, writer.job AS writing_job, count(reader.table_name) > 0 AS is_read
    FROM touch AS writer LEFT JOIN touch AS reader
      ON reader.table_name = writer.table_name AND reader.is_read AND (reader.job IS DISTINCT FROM writer.job)
    WHERE NOT writer.is_read GROUP BY 1, 2
  ),
  job_waste AS MATERIALIZED (
    SELECT project AS _wasted_project, job AS _wasted_job, CASE
      WHEN bool_and(status = 'failed') AND count(DISTINCT plan_day) >= 3 THEN 'failing'
      WHEN max(days) >= 7 AND bool_or(has_reads AND NOT is_read) AND bool_and(due_rule IN ('window', 'recurring', 'frequent', 'rerun'))
        AND count(DISTINCT plan_day) >= 3 THEN 'unread'
    END AS _job_waste, bool_or(is_read) AS _has_readers
    FROM (SELECT count(DISTINCT plan_day) AS days FROM task), (SELECT bool_or(is_read) AS has_reads FROM writing_job),
      writing_job RIGHT JOIN task ON (writing_project IS NOT DISTINCT FROM project) AND writing_job = job
    WHERE job IS NOT NULL GROUP BY project, job
  ),
  -- Few tasks read just what another did, so the parents are compared only for those.
  twin AS MATERIALIZED (
    SELECT * EXCEPT (_day, _inputs, _bytes)
    FROM (
      SELECT plan_day AS _day, inputs AS _inputs, input_bytes AS _bytes FROM task
      WHERE inputs IS NOT NULL AND input_bytes > 0 GROUP BY 1, 2, 3 HAVING count(*) > 1
    ) JOIN task ON (_day IS NOT DISTINCT FROM plan_day) AND _inputs = inputs AND _bytes = input_bytes
    WHERE status = 'succeeded' AND class <> 'frequent' AND coalesce(outputs, job) IS NOT NULL
  ),
  repeat AS MATERIALIZED (
    SELECT task_id AS _repeat_id
    FROM (
      SELECT child_id, array_to_string(array_sort(array_agg(parent_id)), ',') AS parents
      FROM twin RIGHT SEMI JOIN dependencies ON task_id = child_id GROUP BY child_id
    ) RIGHT JOIN twin ON child_id = task_id
    QUALIFY row_number() OVER (PARTITION BY plan_day, run, inputs, input_bytes, parents, coalesce(outputs, job) ORDER BY start_time, task_id) > 1
  )
  SELECT * EXCEPT (_wasted_project, _wasted_job, _job_waste, _repeat_id, input_tables, output_tables),
    CASE WHEN _repeat_id IS NOT NULL THEN 'repeated' ELSE _job_waste END AS waste
  FROM job_waste RIGHT JOIN (SELECT * FROM repeat RIGHT JOIN demand ON _repeat_id = task_id)
    ON (_wasted_project IS NOT DISTINCT FROM project) AND _wasted_job = job
);
