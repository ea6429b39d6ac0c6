-- The recent days on which a daily job with a deadline did not run, although the history goes on past that deadline.
--
-- A job is expected if it runs on most days, and ran on that weekday in one of the two weeks before. One that is under a
-- week old is expected if it has run on three days or more in a row. One that has not run for a week has been retired.
-- tasks: a result of with_deadlines
-- bounds: a result of _recent_bounds
CREATE FUNCTION _missed_runs(tasks TABLE, bounds TABLE) RETURNS TABLE RETURN (
  WITH job_day AS (
    SELECT project, job, max(name) AS name, _local_date(usual_start) AS day, max(promised_time) AS promised_time
    FROM tasks WHERE usual_start IS NOT NULL AND due_rule IN ('window', 'deadlines_due')
    GROUP BY project, job, _local_date(usual_start)
  ),
  job_habit AS (
    SELECT max(name) AS name, array_agg(CAST(day AS INT)) AS days, CAST(min(day) AS INT) AS first_run, CAST(max(day) AS INT) AS last_run,
      first_value(CAST(promised_time AS TIME) ORDER BY day DESC) AS due,
      first_value(datediff(_local_date(promised_time), day) ORDER BY day DESC) AS days_to_due
    FROM job_day GROUP BY project, job
    HAVING count(*) >= 3 AND count(*) >= 0.6 * (datediff(max(day), min(day)) + 1)
  ),
  job_date AS (
    SELECT *, unnest(range(
      greatest(CAST(first_day AS INT) - days_to_due, first_run), least(CAST(_local_date(newest_time) AS INT), last_run + 7) + 1
    )) AS date
    FROM bounds CROSS JOIN job_habit
  )
  SELECT name, due_time FROM (
    SELECT *, at_local_time(CAST(CAST(date + days_to_due AS INT) AS DATE), due) AS due_time FROM job_date
    WHERE NOT array_has(days, CAST(date AS INT)) AND CASE
      WHEN first_run <= date - 7 THEN array_has(days, CAST(date - 7 AS INT)) OR array_has(days, CAST(date - 14 AS INT))
      ELSE date > last_run AND cardinality(days) = last_run - first_run + 1
    END
  )
  WHERE due_time <= newest_time
);
