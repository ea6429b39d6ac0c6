-- The tasks, each with the `reservation` that it ran in, or NULL, and with `is_free`.
--
-- Load, copy and extract jobs run in a free shared pool, unless they name a reservation of the user's.
-- is_described: whether the user has described a reservation. If no job names one, all the queries ran in that one
CREATE FUNCTION _with_reservation(
  tasks TABLE (quota VARCHAR DEFAULT NULL, task_type VARCHAR DEFAULT NULL, was_on_payg BOOLEAN DEFAULT NULL), is_described BOOLEAN
) RETURNS TABLE RETURN (
  SELECT * EXCEPT (_has_names),
    CASE WHEN NOT is_free AND (was_on_payg IS NOT TRUE) THEN coalesce(quota, CASE WHEN $is_described AND NOT _has_names THEN 'default' END) END
      AS reservation
  FROM (SELECT coalesce(bool_or(quota <> 'default-pipeline'), false) AS _has_names FROM tasks) CROSS JOIN (
    SELECT *, coalesce(quota = 'default-pipeline', upper(task_type) IN ('LOAD', 'COPY', 'EXTRACT'), false) AS is_free FROM tasks
  )
);
