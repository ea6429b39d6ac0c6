-- The changes that savings tries on BigQuery, in the form that _bigquery_ways takes, each with its `words`.
--
-- Tuning takes a fifth off a job's slots and bytes. It is tried on the three jobs with the largest share of either.
CREATE FUNCTION _bigquery_changes(
  demand TABLE (project VARCHAR DEFAULT NULL, job VARCHAR DEFAULT NULL, status VARCHAR DEFAULT NULL, billed_bytes DOUBLE DEFAULT NULL),
  actions VARCHAR[]
) RETURNS TABLE RETURN (
  WITH job AS (
    SELECT project, job, greatest(
      sum(cpu_seconds) / nullif(sum(sum(cpu_seconds)) OVER (), 0), sum(billed_bytes) / nullif(sum(sum(billed_bytes)) OVER (), 0)
    ) AS share
    FROM demand GROUP BY project, job
  ),
  idea AS MATERIALIZED (
    SELECT 'fluid_scaling' AS action, 'the reservation' AS target, true AS is_fluid,
      'Turn on fluid scaling, which bills no minute after a rise. Add the reservation to the option preflight_fluid_autoscaling_reservations of its administration project' AS words
    UNION ALL BY NAME
    SELECT 'tune' AS action, job AS target, project, job, coalesce(project, '(no project)') AS changed_project, 0.8 AS work_factor,
      concat('Make the query ', job, ' use 20% fewer slots and bytes, such as by filtering on a partition or reading fewer columns') AS words
    FROM (SELECT * FROM job WHERE job IS NOT NULL AND share > 0 ORDER BY share DESC, project, job LIMIT 3)
    UNION ALL BY NAME
    SELECT 'stop_failing' AS action, 'failed jobs' AS target, 'failed' AS changed_status, 0.0 AS work_factor,
      concat('Stop the ', count(*), ' jobs that failed from running. In a reservation, their slots are billed') AS words
    FROM demand WHERE status = 'failed' HAVING sum(cpu_seconds) > 0
  )
  SELECT * REPLACE (coalesce(is_fluid, false) AS is_fluid), job AS changed_job,
    CAST(row_number() OVER (ORDER BY action, project, job) AS BIGINT) AS change
  FROM idea WHERE cardinality($actions) = 0 OR array_has($actions, action)
);
