-- DuckDB. The most tasks and cores at one instant, by project and 5 minutes. Each bucket's start is an instant too.
WITH task AS (
  SELECT project, epoch_us(start_time) AS from_us, epoch_us(end_time) + 1000000 * CAST(end_time = start_time AS INT) AS until_us,
    1e6 * cpu_seconds / (until_us - from_us) AS cores
  FROM 'tasks.parquet'
),
event AS (
  SELECT project, from_us AS at_us, 1 AS tasks, cores FROM task
  UNION ALL SELECT project, until_us, -1, -cores FROM task
  UNION ALL SELECT project, 300000000 * unnest(generate_series(min(from_us) // 300000000, max(until_us) // 300000000)), 0, 0 FROM task GROUP BY 1
),
load AS (
  SELECT project, at_us, sum(sum(tasks)) OVER so_far AS running_tasks, sum(sum(cores)) OVER so_far AS used_cores
  FROM event GROUP BY project, at_us
  WINDOW so_far AS (PARTITION BY project ORDER BY at_us ROWS UNBOUNDED PRECEDING)
)
SELECT project, at_us // 300000000 AS b, max(running_tasks) AS peak_tasks, max(used_cores) AS peak_cores FROM load GROUP BY 1, 2
