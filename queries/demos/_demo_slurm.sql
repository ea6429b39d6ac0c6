-- Two weeks of a research cluster of 24 nodes, as sacct lists them. It is busy in office hours, and was never full.
-- demo: slurm
-- export: slurm
CREATE FUNCTION _demo_slurm() RETURNS TABLE RETURN (
  WITH draw AS (
    SELECT value AS number, value / 50 AS day, _demo_slurm_chance(4 * value) AS kind, _demo_slurm_chance(4 * value + 1) AS hour,
      _demo_slurm_chance(4 * value + 2) AS size, _demo_slurm_chance(4 * value + 3) AS length
    FROM range(700)
  ),
  job AS (
    SELECT number, CASE WHEN kind < 0.5 THEN 1 WHEN kind < 0.85 THEN 2 ELSE 3 END AS team, size, length,
      add_seconds(TIMESTAMP '2026-03-02 00:00:00', 86400 * day + round(3600 * (7 + 13 * hour))) AS submit
    FROM draw WHERE day % 7 < 5 OR number % 5 = 0
  ),
  sized_job AS (
    SELECT *, [4, 16, 32][team] * CASE WHEN size < 0.7 THEN 1 ELSE 2 END AS cores,
      round([1800, 5400, 9000][team] * (0.3 + 1.4 * length)) AS seconds, add_seconds(submit, 1 + number % 20) AS start
    FROM job
  )
  SELECT CAST(41000 + number AS VARCHAR) AS job_id, ['bash', 'align', 'simulate'][team] AS job_name,
    ['ana', 'bo', 'chen', 'dara', 'eli', 'femi'][2 * team - number % 2] AS "user", ['statistics', 'genomics', 'physics'][team] AS account,
    ['short', 'batch', 'batch'][team] AS "partition", CASE WHEN number % 23 = 0 THEN 'FAILED' ELSE 'COMPLETED' END AS state,
    submit, submit AS eligible, start, add_seconds(start, seconds) AS "end",
    concat('cpu=', cores, ',mem=', cores * [2, 4, 2][team], 'G,node=', round_up(cores / 16.0)) AS alloc_tres
  FROM sized_job
);
