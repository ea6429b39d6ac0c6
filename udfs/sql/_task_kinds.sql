-- The distinct values of the columns that a row of deadlines can match.
CREATE FUNCTION _task_kinds(
  tasks TABLE (
    project VARCHAR DEFAULT NULL,
    job VARCHAR DEFAULT NULL,
    job_name VARCHAR DEFAULT NULL,
    owner VARCHAR DEFAULT NULL,
    task_type VARCHAR DEFAULT NULL
  ),
  deadlines TABLE
) RETURNS TABLE RETURN (
  -- Without deadlines, the tasks are not read.
  SELECT DISTINCT project, job, job_name, owner, task_type FROM (SELECT 1 FROM deadlines LIMIT 1) CROSS JOIN tasks
);
