-- The finished tasks, each with a _row_number. The result must be materialized, or the numbers may differ between readings.
CREATE FUNCTION _numbered_tasks(
  tasks TABLE (
    start_time TIMESTAMP,
    end_time TIMESTAMP,
    due_time TIMESTAMP DEFAULT NULL,
    class VARCHAR DEFAULT NULL,
    promised_time TIMESTAMP DEFAULT NULL,
    due_rule VARCHAR DEFAULT NULL,
    plan_day DATE DEFAULT NULL,
    usual_start TIMESTAMP DEFAULT NULL,
    late_start_seconds DOUBLE DEFAULT NULL,
    window_start TIME DEFAULT NULL,
    window_end TIME DEFAULT NULL
  )
) RETURNS TABLE RETURN (
  SELECT * EXCEPT (class, plan_day, usual_start, late_start_seconds, window_start, window_end),
    CAST(row_number() OVER () AS BIGINT) AS _row_number
  FROM finished_tasks(tasks)
);
