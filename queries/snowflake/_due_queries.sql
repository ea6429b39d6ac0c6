-- The queries, each with the time by which it must end after a change. That is never before it did end.
--
-- The simulation follows only one parent of a query. Any other that `dependencies` names must end before the query was submitted.
-- queries: a result of _warehouse_queries, for tasks with deadlines
CREATE FUNCTION _due_queries(queries TABLE, dependencies TABLE (parent_id VARCHAR, child_id VARCHAR)) RETURNS TABLE RETURN (
  WITH awaited AS (
    SELECT parent.row_number AS awaited_row, min(child.submit_time) AS awaited_time
    FROM dependencies JOIN queries AS parent ON parent.task_id = parent_id JOIN queries AS child ON child.task_id = child_id
    WHERE child.parent_row IS DISTINCT FROM parent.row_number GROUP BY parent.row_number
  )
  SELECT queries.* REPLACE (
    CASE WHEN coalesce(due_time, awaited_time) IS NOT NULL THEN greatest(least(due_time, awaited_time), end_time) END AS due_time
  )
  FROM awaited RIGHT JOIN queries ON awaited_row = row_number
);
