-- For each job with tasks that lack their CPU or memory, the cores and the GB a core of its other tasks.
--
-- Where a job has no other tasks to go by, the given value holds. Without one, the statement is refused if those tasks
-- could be over 5% of the work. A platform that records no CPU at all, such as a scheduler, used none.
CREATE FUNCTION _job_rates(
  tasks TABLE (
    start_time TIMESTAMP,
    end_time TIMESTAMP,
    cpu_seconds DOUBLE,
    memory_gb_seconds DOUBLE DEFAULT NULL,
    project VARCHAR DEFAULT NULL,
    job VARCHAR DEFAULT NULL,
    task_type VARCHAR DEFAULT NULL,
    platform VARCHAR DEFAULT NULL
  ),
  missing_cores DOUBLE CHECK ($missing_cores IS NULL OR $missing_cores >= 0),
  missing_gb_per_core DOUBLE CHECK ($missing_gb_per_core IS NULL OR $missing_gb_per_core >= 0)
) RETURNS TABLE RETURN (
  WITH job_use AS (
    SELECT platform, project, job, sum(cpu_seconds) AS cpu_seconds, sum(seconds) AS seconds,
      count(*) - count(cpu_seconds) AS tasks_without_cpu, count(*) - count(memory_gb_seconds) AS tasks_without_memory,
      sum(seconds) FILTER (WHERE cpu_seconds IS NULL) AS seconds_without_cpu,
      sum(seconds) FILTER (WHERE cpu_seconds IS NULL AND seconds > 60) AS long_seconds_without_cpu,
      -- SQL is given memory in step with its cores. Spark asks for its own.
      sum(cpu_seconds) FILTER (WHERE memory_gb_seconds IS NULL AND upper(task_type) = 'CUPID') AS spark_cpu_without_memory,
      sum(cpu_seconds) / nullif(sum(seconds) FILTER (WHERE cpu_seconds IS NOT NULL), 0) AS cores,
      sum(memory_gb_seconds) FILTER (WHERE cpu_seconds > 0)
        / nullif(sum(cpu_seconds) FILTER (WHERE memory_gb_seconds IS NOT NULL), 0) AS gb_per_core
    FROM (SELECT *, seconds_between(start_time, end_time) AS seconds FROM tasks)
    GROUP BY platform, project, job
  ),
  job_rate AS MATERIALIZED (
    SELECT * REPLACE (
      coalesce(CASE WHEN job IS NOT NULL THEN cores END, $missing_cores) AS cores,
      coalesce(CASE WHEN job IS NOT NULL THEN gb_per_core END, $missing_gb_per_core) AS gb_per_core
    ), cores AS own_cores
    FROM job_use
  ),
  platform_gap AS (
    SELECT sum(tasks_without_cpu) FILTER (WHERE cores IS NULL) AS tasks_without_cpu,
      -- Most running time may be that of light tasks, so a long one is also taken to be as wide as most of the work is.
      greatest(
        sum(seconds_without_cpu) FILTER (WHERE cores IS NULL) / nullif(sum(seconds), 0),
        1 - 1 / (1 + sum(long_seconds_without_cpu) FILTER (WHERE cores IS NULL) * sum(cpu_seconds * own_cores) / power(sum(cpu_seconds), 2))
      ) AS share_without_cpu,
      sum(spark_cpu_without_memory) FILTER (WHERE gb_per_core IS NULL) / sum(cpu_seconds) AS share_without_memory
    FROM job_rate GROUP BY platform HAVING sum(cpu_seconds) > 0
  )
  SELECT platform AS _rated_platform, project AS _rated_project, job AS _rated_job, cores AS _cores, gb_per_core AS _gb_per_core
  FROM job_rate
  WHERE tasks_without_cpu + tasks_without_memory > 0 AND (
    SELECT fail_if(max(share_without_cpu) > 0.05, concat(
        sum(tasks_without_cpu), ' tasks have no CPU (cpu_seconds), and no other run of their job to take it from. They may be ',
        round_up(100 * max(share_without_cpu)), '% of the work, so the result could be far too low. Export their CPU, ',
        'or give plan, demand or cu_sizing the cores to assume for such a task, as missing_cores; 0 counts them as no work'
      ))
      AND fail_if(max(share_without_memory) > 0.05, concat(
        round_up(100 * max(share_without_memory)), '% of the work is in Spark tasks that have no memory (cost_mem), which ',
        'often takes more CU than their cores do. Export it, or give plan or demand the GB to assume for each core, as ',
        'missing_gb_per_core'
      ))
    FROM platform_gap
  )
);
