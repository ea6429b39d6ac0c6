-- Two weeks of a Hadoop cluster of 20 nodes, as its ResourceManager lists them: a nightly batch, and analysts by day.
-- demo: yarn
-- export: yarn
CREATE FUNCTION _demo_yarn() RETURNS TABLE RETURN (
  WITH draw AS (
    SELECT value AS number, value / 30 AS day, value % 30 AS place, value % 30 < 10 AS is_batch,
      _demo_slurm_chance(2 * value) AS chance, _demo_slurm_chance(2 * value + 1) AS length
    FROM range(420)
  ),
  application AS (
    SELECT *,
      add_seconds(TIMESTAMP '2026-03-02 00:00:00', 86400 * day + CASE WHEN is_batch THEN 3600 + 600 * place ELSE round(3600 * (9 + 9 * chance)) END) AS submit,
      CASE WHEN is_batch THEN 24 + 8 * (place % 4) ELSE 4 + 4 * (number % 3) END AS cores,
      round(CASE WHEN is_batch THEN (2400 + 600 * (place % 3)) * (0.9 + 0.2 * length) ELSE 120 + 900 * length END) AS seconds
    FROM draw WHERE is_batch OR day % 7 < 5
  )
  SELECT concat('application_1772400000000_', lpad(CAST(number + 1 AS VARCHAR), 4, '0')) AS id,
    CASE WHEN is_batch THEN concat(['load_', 'build_'][place / 5 + 1], ['orders', 'clicks', 'users', 'stock', 'sessions'][place % 5 + 1])
      ELSE concat('query_', number) END AS name,
    CASE WHEN is_batch THEN 'etl' ELSE ['ana', 'bo', 'chen'][number % 3 + 1] END AS "user",
    CASE WHEN is_batch THEN 'etl' ELSE 'bi' END AS queue, CASE WHEN is_batch THEN 'SPARK' ELSE 'TEZ' END AS application_type,
    'FINISHED' AS state, 'SUCCEEDED' AS final_status, submit AS started_time, add_seconds(submit, 2) AS launch_time,
    add_seconds(submit, 2 + seconds) AS finished_time, cores * seconds AS vcore_seconds, 6144 * cores * seconds AS memory_seconds
  FROM application
);
