-- The row of the widest rigid job on a cluster of nodes, if it is among tasks of which 5% may be late. At most one row.
--
-- Otherwise a cluster on which that job can never start would pass, with the job as one of the 5%.
-- tasks: those that count, each with its _row_number
-- promises: a result of _promises for them
CREATE FUNCTION _widest_job(tasks TABLE (rigid BOOLEAN DEFAULT NULL, platform VARCHAR DEFAULT NULL), promises TABLE) RETURNS TABLE RETURN (
  SELECT _row_number AS _widest_row FROM (
    SELECT _row_number, due_rule, count(*) OVER (PARTITION BY due_rule) AS peers
    FROM (
      SELECT _row_number, task_id, cu_seconds / greatest(seconds_between(start_time, end_time), 1) AS width FROM tasks
      WHERE rigid AND (cores_per_cu IS NOT NULL OR platform = 'slurm')
    ) JOIN (SELECT _promised_row, due_rule FROM promises WHERE due_rule <> 'ignored') ON _promised_row = _row_number
    QUALIFY row_number() OVER (ORDER BY round(width, 6) DESC, task_id) = 1
  )
  -- Of under 20 tasks with a target wait, none may be late.
  WHERE due_rule = 'ad_hoc' OR (due_rule = 'target_wait' AND peers >= 20)
);
