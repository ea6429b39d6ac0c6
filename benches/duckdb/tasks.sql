-- DuckDB. 20 million tasks of 8 projects on 90 days, in the order of their ends. Seven in ten start between 01:00 and 06:00.
-- Most take under a minute, and the longest over two hours.
CREATE MACRO chance(number, salt) AS hash(number * 8 + salt) % 1000000 / 1e6;
CREATE TEMP VIEW task AS
SELECT number, CAST(epoch(DATE '2026-01-01') AS BIGINT) + 86400 * (number % 90)
    + CAST(floor(if(chance(number, 0) < 0.7, 3600 + 18000 * chance(number, 1), 86400 * chance(number, 1))) AS BIGINT) AS start_s,
  CAST(ceil(8100 ** (chance(number, 2) ** 1.5)) AS BIGINT) + 1 AS seconds, ceil(4000 * chance(number, 3) + 1e-6) / 100 AS cores
FROM range(20000000) AS numbers(number);
COPY (
  SELECT concat('t', number) AS task_id, concat('project_', CAST(floor(8 * chance(number, 4)) AS INT)) AS project,
    to_timestamp(start_s) AS start_time, to_timestamp(start_s + seconds) AS end_time, cores * seconds AS cpu_seconds
  FROM task ORDER BY start_s + seconds
) TO 'made.parquet';
