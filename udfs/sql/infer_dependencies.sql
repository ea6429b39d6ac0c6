-- Which tasks waited for which, from lineage, job_dependencies and timing. The table `dependencies` holds
-- this unless a source feeds it.
--
-- A task follows the last successful task that wrote each of its input_tables in the day before it started. It also
-- follows the tasks of each parent job in its own run that had ended by then; where it has no run, the parent job's
-- last task in the day before. A task with CPU but no input_tables, whose job is not in job_dependencies, gets its parents
-- from timed_dependencies.
-- tags: replay
-- tasks: needs task_id, start_time and end_time, and input_tables and output_tables, or job
-- job_dependencies: which jobs wait for which
-- returns parent_id, child_id: the ids of two tasks, where the child waited for the parent
-- example: SELECT parent_id, child_id FROM infer_dependencies() LIMIT 10
CREATE FUNCTION infer_dependencies(
  tasks TABLE (
    task_id VARCHAR,
    start_time TIMESTAMP,
    end_time TIMESTAMP,
    status VARCHAR DEFAULT NULL,
    job VARCHAR DEFAULT NULL,
    run VARCHAR DEFAULT NULL,
    input_tables VARCHAR DEFAULT NULL,
    output_tables VARCHAR DEFAULT NULL,
    cpu_seconds DOUBLE DEFAULT NULL
  ),
  job_dependencies TABLE (parent_job VARCHAR, child_job VARCHAR)
) RETURNS TABLE RETURN (
  WITH linked AS MATERIALIZED (
    SELECT task_id, start_time, end_time, status, job, run, input_tables, output_tables
    FROM tasks
    WHERE end_time >= start_time
      AND (input_tables IS NOT NULL OR output_tables IS NOT NULL OR (SELECT count(*) FROM job_dependencies) > 0)
  ),
  -- A thing is a table, without its partition, or a job. Writing one comes before reading it at the same instant.
  touches AS (
    SELECT 'table ' || lower(btrim(split_part(name, '/', 1), '[]" ')) AS thing, at, task_id, is_write
    FROM (
      SELECT unnest(string_to_array(output_tables, ',')) AS name, end_time AS at, task_id, true AS is_write
      FROM linked WHERE coalesce(status, 'succeeded') = 'succeeded'
      UNION ALL
      SELECT unnest(string_to_array(input_tables, ',')), start_time, task_id, false FROM linked
    )
    WHERE split_part(name, '/', 1) NOT LIKE '%=%' AND btrim(name, '[]" ') <> ''
    UNION ALL
    SELECT 'job ' || job, end_time, task_id, true FROM linked WHERE job IN (SELECT parent_job FROM job_dependencies)
    UNION ALL
    SELECT 'job ' || parent_job, start_time, task_id, false
    FROM job_dependencies JOIN linked ON job = child_job WHERE run IS NULL
  ),
  reads AS MATERIALIZED (
    SELECT parent_id, child_id, is_latest FROM (
      SELECT _row['writer'] AS parent_id, _row['reader'] AS child_id, _row['gap_seconds'] AS gap_seconds, _row['is_latest'] AS is_latest
      FROM (SELECT unnest(_last_writes(number)) AS _row FROM _handed_over((SELECT * FROM touches WHERE task_id IS NOT NULL)))
    )
    WHERE gap_seconds <= 86400
  ),
  run_edges AS MATERIALIZED (
    SELECT * FROM (
      SELECT DISTINCT parent.task_id AS parent_id, child.task_id AS child_id
      FROM job_dependencies
      JOIN linked AS child ON child.job = child_job
      JOIN linked AS parent ON parent.job = parent_job AND parent.run = child.run
      WHERE parent.end_time <= child.start_time AND parent.task_id <> child.task_id
    ) AS edge LEFT ANTI JOIN reads ON reads.parent_id = edge.parent_id AND reads.child_id = edge.child_id
  ),
  children AS (
    SELECT count_if(is_latest) AS tasks FROM reads
    UNION ALL
    SELECT count(DISTINCT child_id) FROM run_edges LEFT ANTI JOIN (SELECT child_id AS reader FROM reads WHERE is_latest) ON reader = child_id
  ),
  unlinked AS MATERIALIZED (
    SELECT task_id FROM (SELECT unnest([parent_job, child_job]) AS listed_job FROM job_dependencies)
    RIGHT ANTI JOIN tasks ON listed_job = job
    WHERE job IS NOT NULL AND cpu_seconds IS NOT NULL AND input_tables IS NULL
  ),
  timed_edges AS MATERIALIZED (
    SELECT parent_id, child_id FROM timed_dependencies((SELECT tasks.* FROM (SELECT 1 FROM unlinked LIMIT 1) CROSS JOIN tasks))
    LEFT SEMI JOIN unlinked ON child_id = task_id
  )
  SELECT parent_id, child_id FROM (SELECT parent_id, child_id FROM reads UNION ALL SELECT * FROM run_edges UNION ALL SELECT * FROM timed_edges)
  WHERE (
    SELECT warn_if(count(*) > 0, concat('tasks without lineage that got parents from their timing: ', count(DISTINCT child_id)))
    FROM timed_edges
  ) AND (
    SELECT warn_if(
      (SELECT count(*) FROM linked) > 0,
      concat('tasks that got parents from lineage or job_dependencies: ', sum(tasks), ' of ', (SELECT count(*) FROM tasks))
    )
    FROM children
  )
);
