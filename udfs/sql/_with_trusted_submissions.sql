-- The tasks for the kernels, which take submit_time for a copy of the start if no task ever waited.
--
-- BigQuery and Slurm do record it, so there a task that started at once is given a wait of a microsecond.
CREATE FUNCTION _with_trusted_submissions(tasks TABLE (start_time TIMESTAMP, submit_time TIMESTAMP DEFAULT NULL, platform VARCHAR DEFAULT NULL))
RETURNS TABLE RETURN (
  SELECT * REPLACE (
    CASE WHEN submit_time = start_time AND lower(platform) IN ('bigquery', 'slurm') THEN add_seconds(submit_time, -1e-6) ELSE submit_time END AS submit_time
  )
  FROM tasks
);
