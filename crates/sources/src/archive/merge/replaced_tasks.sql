-- Adds _goes, which is true for a task that must leave the archive. tasks.rs fills in the braces.
--
-- A task goes if another kind describes it more fully, or if it is of a replaced day. It also goes if the correcting
-- origin has a copy of it: one with the same id and, unless the task is still running, the same duration and CPU time.
SELECT * EXCEPT (_new_id, _new_runs, _twin_id, _twin_start), _twin_id IS NOT NULL OR (_origin < {origin} AND (
    {is_replaced} OR (_new_id IS NOT NULL AND (
      end_time IS NULL OR array_has(_new_runs, concat(seconds_between(start_time, end_time), '/', cpu_seconds))
    ))
  )) IS TRUE AS _goes
FROM (
  SELECT split_part(task_id, '@attempt-', 1) AS _new_id,
    array_agg(concat(seconds_between(start_time, end_time), '/', cpu_seconds)) AS _new_runs
  FROM input WHERE _origin = {origin} GROUP BY 1
)
RIGHT JOIN (SELECT * FROM twins RIGHT JOIN input ON _twin_id = task_id) ON _new_id = split_part(task_id, '@attempt-', 1)
