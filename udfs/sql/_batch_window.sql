-- One row: the batch window, or NULL times if the history has no batch. `origin` is given, default, history or none.
--
-- The batch is told by the jobs that run daily at a steady time. Where those do under 5% of the work, it is told by all
-- the work, which must then be plainly gathered in a few hours: office hours are no batch.
-- runs: a result of _job_runs
CREATE FUNCTION _batch_window(runs TABLE (platform VARCHAR DEFAULT NULL), window_start TIME, window_end TIME, max_delay INTERVAL)
RETURNS TABLE RETURN (
  WITH proposal AS (
    SELECT coalesce($window_start, TIME '01:00:00') AS from_time, coalesce($window_end, TIME '06:00:00') AS until_time,
      $window_start IS NOT NULL OR $window_end IS NOT NULL AS is_given
  ),
  history AS (
    SELECT count(DISTINCT _local_date(start_time)) AS days, coalesce(sum(cpu_seconds) > 0, false) AS has_cpu,
      bool_and(platform = 'slurm') AS is_slurm
    FROM runs
  ),
  run AS MATERIALIZED (
    SELECT classed_by, end_time, days, is_slurm, is_frequent,
      CASE WHEN has_cpu THEN coalesce(cpu_seconds, 0) ELSE seconds_between(start_time, end_time) + 1 END AS work,
      usual_start IS NOT NULL AND job_days >= greatest(days / 2, 2) AS is_daily,
      _starts_with_batch(CAST(classed_by AS TIME), from_time, until_time) AS is_in_proposal
    FROM proposal, history, runs WHERE NOT is_extra
  ),
  evidence AS (
    SELECT max(days) AS days, bool_or(is_slurm) AS is_slurm,
      coalesce(sum(work) FILTER (WHERE is_daily) >= 0.05 * sum(work), false) AS has_daily_jobs,
      coalesce(sum(work) FILTER (WHERE is_daily AND is_in_proposal), 0) / nullif(sum(work) FILTER (WHERE is_daily), 0) AS daily_share,
      coalesce(sum(work) FILTER (WHERE NOT is_frequent AND is_in_proposal), 0) / nullif(sum(work) FILTER (WHERE NOT is_frequent), 0) AS share
    FROM run
  ),
  verdict AS MATERIALIZED (
    SELECT *,
      CASE
        WHEN has_daily_jobs THEN daily_share >= 0.2
        -- Most Slurm clusters have no batch, so it takes a habit to show one.
        WHEN is_slurm AND days < 3 THEN false
        -- Work that is spread evenly has a third of its starts in the default's hours, but a short history shows no habits.
        ELSE coalesce(share >= CASE WHEN days < 3 THEN 0.2 ELSE 0.5 END, false)
      END AS is_borne_out
    FROM proposal, evidence
  ),
  found AS (
    SELECT from_seconds, usual_seconds, share AS found_share,
      CAST(from_seconds + 60 * ceil(least(usual_seconds + to_seconds($max_delay), 75600) / 60) AS BIGINT) % 86400 AS until_seconds
    FROM _busiest_hours((
      SELECT classed_by, end_time, work FROM (SELECT has_daily_jobs FROM verdict WHERE NOT is_given AND NOT is_borne_out), run
      WHERE is_daily OR NOT (has_daily_jobs OR is_frequent)
    ))
  ),
  choice AS (
    SELECT *,
      CASE
        WHEN is_given THEN 'given'
        WHEN is_borne_out OR days IS NULL THEN 'default'
        WHEN has_daily_jobs AND found_share >= 0.5 AND usual_seconds <= 16 * 3600 THEN 'history'
        WHEN days >= 3 AND found_share >= 0.8 AND usual_seconds <= 6 * 3600
          THEN CASE WHEN (from_seconds + 7200) % 86400 < 8 * 3600 THEN 'default' ELSE 'history' END
        ELSE 'none'
      END AS origin
    FROM verdict LEFT JOIN found ON true
  ),
  batch_window AS (
    SELECT origin, is_borne_out, has_daily_jobs,
      CASE origin WHEN 'none' THEN NULL WHEN 'history' THEN CAST(from_seconds * 1000000000 AS TIME) ELSE from_time END AS window_start,
      CASE origin WHEN 'none' THEN NULL WHEN 'history' THEN CAST(until_seconds * 1000000000 AS TIME) ELSE until_time END AS window_end
    FROM choice
  )
  SELECT window_start, window_end, origin, to_seconds(window_start) AS from_seconds,
    86400 - (to_seconds(window_start) - to_seconds(window_end) + 86400) % 86400 AS window_seconds
  FROM batch_window
  WHERE warn_if(origin = 'history', concat(
      'the batch does not run from 01:00 to 06:00, so its window is taken from the history: ',
      left(CAST(CASE WHEN origin = 'history' THEN window_start END AS VARCHAR), 5), ' to ',
      left(CAST(CASE WHEN origin = 'history' THEN window_end END AS VARCHAR), 5),
      '. If that is wrong, check --timezone, or give window_start and window_end'
    ))
    AND warn_if(origin = 'none',
      'the history has no batch at any hour, so there is no window, and tasks are sized by how long they wait. '
      || 'If there is a batch, give window_start and window_end'
    )
    AND warn_if(origin = 'given' AND has_daily_jobs AND NOT is_borne_out,
      'most of the daily jobs start outside the given window, so they are not in the batch. Check the window and --timezone'
    )
);
