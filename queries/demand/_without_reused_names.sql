-- The tasks, without the `job` of Slurm jobs whose name comes three times a day or more. It stays in job_name.
--
-- People give unrelated jobs one name, such as bash or test. As runs of one frequent job, each would have to end before the next.
CREATE FUNCTION _without_reused_names(
  tasks TABLE (
    task_id VARCHAR, start_time TIMESTAMP, platform VARCHAR DEFAULT NULL, project VARCHAR DEFAULT NULL, job VARCHAR DEFAULT NULL,
    job_name VARCHAR DEFAULT NULL, instance VARCHAR DEFAULT NULL
  )
) RETURNS TABLE RETURN (
  WITH reused_name AS (
    SELECT project AS _project, job AS _job FROM (
      SELECT project, job, count(DISTINCT coalesce(instance, task_id)) AS runs FROM tasks
      WHERE platform = 'slurm' AND job IS NOT NULL GROUP BY project, job, _local_date(start_time)
    )
    GROUP BY project, job HAVING median(CAST(runs AS DOUBLE)) > 2
  )
  SELECT * EXCEPT (_project, _job) REPLACE (CASE WHEN _job IS NULL THEN job END AS job, coalesce(job_name, _job) AS job_name)
  FROM reused_name RIGHT JOIN tasks ON (_project IS NOT DISTINCT FROM project) AND _job = job
);
