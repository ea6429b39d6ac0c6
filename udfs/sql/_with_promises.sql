-- The tasks with the public columns of their promises.
-- tasks: a result of _numbered_tasks
-- promises: a result of _promises for them
CREATE FUNCTION _with_promises(tasks TABLE, promises TABLE) RETURNS TABLE RETURN (
  SELECT task.* REPLACE (promises.due_time AS due_time), class, promises.promised_time, promises.due_rule, plan_day, usual_start,
    promises.late_start_seconds, window_start, window_end
  FROM promises JOIN (SELECT * EXCEPT (promised_time, due_rule) FROM tasks) AS task ON _promised_row = _row_number
);
