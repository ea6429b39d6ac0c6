-- Replays jobs under an autoscaler: for each trial and each level, the seconds for which that level is billed.
--
-- A trial has a scenario of `jobs`, and takes its kinds from least_kind on. It has max_slots, or else max_factor times the
-- least slots that are on time. It is run with the hold, or `is_fluid`.
CREATE FUNCTION _slot_trials(trials TABLE, jobs TABLE, segments TABLE, dependencies TABLE, max_delay INTERVAL, on_time DOUBLE)
RETURNS TABLE RETURN (
  WITH trial AS MATERIALIZED (
    SELECT *, CAST(row_number() OVER (ORDER BY scenario, least_kind, is_fluid, max_slots, max_factor) AS BIGINT) AS trial FROM trials
  ),
  packed_trials AS (
    SELECT scenario AS tried_scenario, array_agg({
      option: trial, least_kind: least_kind, max_cu: max_slots, max_factor: max_factor, step_cu: step_slots,
      hold_seconds: CASE WHEN is_fluid THEN 0 ELSE hold_seconds END, period_seconds: 1
    }) AS options
    FROM _bigquery_rules() CROSS JOIN trial GROUP BY scenario
  ),
  model AS MATERIALIZED (
    SELECT model, options, CAST(row_number() OVER () AS BIGINT) AS number
    FROM packed_trials JOIN _slot_models(jobs, segments, dependencies, 1000, $max_delay) ON scenario = tried_scenario
  ),
  -- A kernel takes one model at a time.
  level AS (
    WITH RECURSIVE replay AS (
      SELECT number AS done, _try_autoscaling(model, options, $on_time) AS levels FROM (SELECT * FROM model ORDER BY number LIMIT 1)
      UNION ALL SELECT number, _try_autoscaling(model, options, $on_time) FROM replay JOIN model ON number = done + 1
    )
    SELECT unnest(levels) AS _row FROM replay
  )
  SELECT trial.*, _row['max_cu'] AS max_cu, _row['needed_cu'] AS needed_cu, _row['days'] AS days, _row['days_on_time'] AS days_on_time,
    _row['is_on_time'] AS is_on_time, _row['p95_wait_seconds'] AS p95_wait_seconds, _row['late_day'] AS binding_day,
    _row['late_job'] AS binding_job, _row['late_task'] AS binding_task,
    _row['level_cu'] AS level_slots, _row['seconds'] AS seconds
  FROM trial JOIN level ON _row['option'] = trial
);
