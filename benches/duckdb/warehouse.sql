-- DuckDB. A warehouse on ample CU, with about `tasks_a_day` tasks on each of `days` days. Both are variables.
-- Two thirds of the tasks are a nightly batch of five layers, each reading up to three tables of the layer before.
-- A twentieth run hourly, and the rest are ad-hoc queries by day. Only the tables' names tell the dependencies.
CREATE MACRO chance(key, salt) AS (hash(key || ' ' || salt) % 1000000 + 0.5) / 1e6;
-- A log-normal factor with a median of 1.
CREATE MACRO skewed(key, salt, spread) AS exp(spread * sqrt(-2 * ln(chance(key, salt))) * cos(2 * pi() * chance(key, -salt)));
CREATE MACRO share_of_day(share) AS CAST(getvariable('tasks_a_day') * share AS BIGINT);
CREATE MACRO table_of(job) AS 'project_' || job % 8 || '.table_' || job;

CREATE TABLE day AS
SELECT day, 1772409600 + 86400 * day AS midnight, skewed(day, 1, 0.06) AS volume FROM range(getvariable('days')) AS days(day);

CREATE TABLE job AS
SELECT job, job // width AS layer, least(10 * skewed(job, 2, 0.9), 150) AS cores, least(400 * skewed(job, 3, 0.7) + 20, 1500) AS seconds,
  CASE WHEN layer > 0 THEN list_distinct([(layer - 1) * width + CAST(floor(chance(job, 4 + n) * width) AS BIGINT) FOR n IN range(1 + job % 3)]) END AS parents
FROM (SELECT share_of_day(0.135) AS width), range(5 * share_of_day(0.135)) AS jobs(job);

CREATE TABLE nightly AS
WITH RECURSIVE run AS (
  SELECT day, job, midnight + 3600 + 60 * floor(60 * chance(job, 8)) AS start_s,
    start_s + ceil(seconds * skewed(day || '/' || job, 9, 0.1)) AS end_s
  FROM day, job WHERE layer = 0
  UNION ALL
  SELECT day, child.job, max(run.end_s) + 1 + floor(19 * chance(day || '/' || child.job, 10)) AS ready_s,
    ready_s + ceil(seconds * skewed(day || '/' || child.job, 9, 0.1))
  FROM run JOIN (SELECT job, seconds, unnest(parents) AS parent FROM job) AS child ON parent = run.job
  GROUP BY day, child.job, seconds
)
SELECT job, true AS scheduled, start_s, end_s, cores * volume * skewed(day || '/' || job, 11, 0.15) AS cores,
  coalesce(array_to_string(list_sort([table_of(parent) FOR parent IN parents]), ','), 'ods.source_' || job) AS input_tables
FROM run JOIN job USING (job) JOIN day USING (day);

CREATE TABLE hourly AS
SELECT job + 10000000 AS job, true AS scheduled, midnight + 3600 * hour + 60 * (job % 50) AS start_s,
  start_s + ceil(least(90 * skewed(job, 12, 0.6), 500) * skewed(day || '/' || hour || '/' || job, 13, 0.1)) AS end_s,
  4 * skewed(job, 14, 0.7) * skewed(day || '/' || hour || '/' || job, 15, 0.15) AS cores, 'ods.stream_' || job AS input_tables
FROM day, range(24) AS hours(hour), range(share_of_day(0.05 / 24)) AS jobs(job);

CREATE TABLE ad_hoc AS
SELECT NULL AS job, false AS scheduled, midnight + 9 * 3600 + floor(36000 * chance(key, 16)) AS start_s,
  start_s + ceil(least(150 * skewed(key, 17, 0.9), 2400)) AS end_s, least(6 * skewed(key, 18, 0.9), 60) AS cores,
  table_of(CAST(floor(chance(key, 19) * 5 * share_of_day(0.135)) AS BIGINT)) AS input_tables
FROM (SELECT *, day || '/' || query AS key FROM day, range(share_of_day(0.275)) AS queries(query));

COPY (
  SELECT 'task_' || lpad(CAST(row_number() OVER (ORDER BY start_s, job, end_s, cores) AS VARCHAR), 9, '0') AS task_id,
    'project_' || coalesce(job, CAST(start_s AS BIGINT)) % 8 AS project, 'build_' || job AS job, scheduled,
    'owner_' || coalesce(job, CAST(end_s AS BIGINT)) % 40 AS owner, 'SQL' AS task_type, 'succeeded' AS status,
    to_timestamp(start_s) AS start_time, to_timestamp(end_s) AS end_time, round(cores * (end_s - start_s), 2) AS cpu_seconds,
    round(cpu_seconds * (2 + 2 * chance(coalesce(job, 0), 20)), 2) AS memory_gb_seconds, CAST(cpu_seconds * 4e6 AS BIGINT) AS input_bytes,
    1.0::DOUBLE AS complexity, input_tables, table_of(job) AS output_tables
  FROM (FROM nightly UNION ALL FROM hourly UNION ALL FROM ad_hoc)
  ORDER BY end_time, task_id
) TO 'tasks.parquet';
