-- A made-up week of Airflow's task instances, and the edges of its two DAGs.
--
-- Each night 96 extracts fill a pool of 48 twice. Airflow's default weights put them before the longest chain, which is
-- features and then train. A small DAG runs every hour.
-- demo: airflow
-- export: airflow
CREATE FUNCTION _demo_airflow() RETURNS TABLE RETURN (
  WITH task AS (
    SELECT 'warehouse' AS dag_id, concat('extract_', lpad(CAST(value AS VARCHAR), 2, '0')) AS task_id, 'load' AS downstream_task_id,
      'PythonOperator' AS operator, 3 AS priority_weight, 0 AS ready_minute, 12 * (value / 48) AS start_minute, 12 AS minutes
    FROM range(96)
    UNION ALL
    SELECT * FROM (VALUES
      ('warehouse', 'load', 'publish', 'SQLExecuteQueryOperator', 2, 24, 24, 20),
      ('warehouse', 'publish', NULL, 'PythonOperator', 1, 44, 44, 5),
      ('warehouse', 'features', 'train', 'PythonOperator', 2, 0, 24, 30),
      ('warehouse', 'train', NULL, 'PythonOperator', 1, 54, 54, 40),
      ('events', 'wait_for_files', 'ingest', 'S3KeySensor', 2, 0, 0, 4),
      ('events', 'ingest', NULL, 'PythonOperator', 1, 4, 4, 6)
    ) AS others (dag_id, task_id, downstream_task_id, operator, priority_weight, ready_minute, start_minute, minutes)
  ),
  -- The nightly run is at 01:00 in the demo's zone. A run's pace is the seconds that one of its minutes takes.
  dag_run AS (
    SELECT 'warehouse' AS dag_id, 1772384400 + 86400 * value AS epoch_seconds, 57 + value * 3 % 7 AS pace FROM range(7)
    UNION ALL
    SELECT 'events', 1772383200 + 3600 * value, 60 FROM range(168)
  ),
  try AS (
    SELECT dag_id, task_id, operator, priority_weight, minutes * pace AS seconds,
      concat('scheduled__', to_char(to_timestamp_seconds(epoch_seconds) AT TIME ZONE 'UTC', '%Y-%m-%dT%H:%M:%S+00:00')) AS run_id,
      epoch_seconds + ready_minute * pace AS ready_seconds, epoch_seconds + start_minute * pace AS start_seconds
    FROM task JOIN dag_run USING (dag_id)
  )
  SELECT dag_id, task_id, run_id, -1 AS map_index, 1 AS try_number, 'success' AS state, operator, 'default_pool' AS pool,
    1 AS pool_slots, priority_weight, to_timestamp_seconds(ready_seconds) AT TIME ZONE 'UTC' AS scheduled_dttm,
    to_timestamp_seconds(start_seconds) AT TIME ZONE 'UTC' AS queued_dttm,
    to_timestamp_seconds(start_seconds + 2) AT TIME ZONE 'UTC' AS start_date,
    to_timestamp_seconds(start_seconds + seconds) AT TIME ZONE 'UTC' AS end_date
  FROM try
  UNION ALL BY NAME
  SELECT dag_id, task_id, downstream_task_id FROM task WHERE downstream_task_id IS NOT NULL
);
