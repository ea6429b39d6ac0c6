-- DuckDB. Core-hours by project and 5 minutes. Only a task's start and end change the load, so it is joined to no bucket between.
WITH task AS (
  SELECT project, epoch_us(start_time) AS from_us, epoch_us(end_time) + 1000000 * CAST(end_time = start_time AS INT) AS until_us,
    1e6 * cpu_seconds / (until_us - from_us) AS cores
  FROM 'tasks.parquet'
),
change AS (
  SELECT project, b, sum(cores) AS cores, sum(core_us) AS core_us FROM (
    SELECT project, from_us // 300000000 AS b, sum(cores) AS cores, sum(cores * (300000000 - from_us % 300000000)) AS core_us FROM task GROUP BY 1, 2
    UNION ALL
    SELECT project, until_us // 300000000, -sum(cores), -sum(cores * (300000000 - until_us % 300000000)) FROM task GROUP BY 1, 2
  )
  GROUP BY 1, 2
),
bucket AS (SELECT project, unnest(generate_series(min(b), max(b))) AS b FROM change GROUP BY 1)
SELECT project, b,
  (300000000 * coalesce(sum(cores) OVER earlier, 0) + coalesce(core_us, 0)) / 3600e6 AS core_hours
FROM bucket LEFT JOIN change USING (project, b)
WINDOW earlier AS (PARTITION BY project ORDER BY b ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
