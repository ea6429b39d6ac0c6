-- Changes that start a daily job at another time, or that relax one deadline.
--
-- A job of the batch keeps its deadline and stays in the window. It starts earlier only if it waits for no other, and any job
-- starts later only if no other waits for it.
CREATE FUNCTION _changes_of_time(targets TABLE, kinds TABLE, max_delay INTERVAL) RETURNS TABLE RETURN (
  WITH daily_job AS (
    SELECT *, (usual_seconds - to_seconds(window_start) + 129600) % 86400 - 43200 AS seconds_into_window FROM targets
    WHERE level = 'job' AND usual_seconds IS NOT NULL AND due_rule IN ('window', 'recurring') AND pressure > 0
  ),
  move AS (
    SELECT *, CAST(CAST((usual_seconds + start_later_seconds + 86400) % 86400 AS BIGINT) * 1000000000 AS TIME) AS new_start
    FROM (
      SELECT *, unnest([
        CASE WHEN due_rule = 'window' AND NOT has_parents AND seconds_into_window >= 1800 THEN -60 * floor(seconds_into_window / 60) END,
        CASE WHEN NOT has_children THEN 3600.0 END, CASE WHEN NOT has_children AND due_rule = 'recurring' THEN 10800.0 END
      ]) AS start_later_seconds
      FROM daily_job
    )
    WHERE start_later_seconds IS NOT NULL
  ),
  late_target AS (
    SELECT *, due_rule IN ('window', 'deadlines_due', 'own_due_time') AS is_by_clock FROM targets
    WHERE starved_on IS NOT NULL AND CASE level WHEN 'job' THEN due_rule <> 'ad_hoc' ELSE due_rule = 'ad_hoc' AND has_one_rule END
    QUALIFY row_number() OVER (ORDER BY starved_on DESC, slack_seconds, project, job) <= 3
  )
  SELECT 'move_start' AS action, level, project, job, target, kinds, start_later_seconds, new_start AS new_time,
    CASE WHEN due_rule = 'recurring' THEN to_seconds($max_delay) END AS max_delay_seconds
  FROM move WHERE (_starts_with_batch(new_start, window_start, window_end) IS TRUE) = (due_rule = 'window')
  QUALIFY dense_rank() OVER (ORDER BY pressure DESC, project, job) <= 3
  UNION ALL BY NAME
  SELECT 'relax_deadline' AS action, level, project, job, target, kinds, CASE WHEN is_by_clock THEN 7200.0 END AS due_later_seconds,
    CASE WHEN NOT is_by_clock THEN 7200.0 END AS max_delay_seconds,
    CASE WHEN is_by_clock THEN CAST(CAST(to_seconds(due) + 7200 AS BIGINT) % 86400 * 1000000000 AS TIME) END AS new_time
  FROM late_target
  UNION ALL BY NAME
  SELECT 'relax_deadline' AS action, 'window' AS level, 'the batch' AS target, array_agg(_kind) AS kinds, 3600.0 AS due_later_seconds,
    CAST(CAST(to_seconds(max(window_end)) + 3600 AS BIGINT) % 86400 * 1000000000 AS TIME) AS new_time
  FROM kinds WHERE due_rule = 'window' HAVING count(starved_on) > 0
);
