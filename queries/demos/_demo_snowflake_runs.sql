-- The made-up queries of the Snowflake demo, over 14 days. Times are seconds from the first midnight.
--
-- A dbt run fills TRANSFORM_WH each night. LOAD_WH copies files every half hour, and then idles. Analysts use BI_WH and
-- FINANCE_WH in office hours. SCIENCE_WH is far too large for its few short queries.
CREATE FUNCTION _demo_snowflake_runs() RETURNS TABLE RETURN (
  WITH habit AS (
    SELECT * FROM (VALUES
      ('TRANSFORM_WH', 'Large', 'DBT', 'CREATE_TABLE_AS_SELECT', 'MARTS', 3600, 24, 402, 400, 0, 24),
      ('LOAD_WH', 'Small', 'LOADER', 'COPY', 'RAW', 0, 48, 1800, 90, 0, 1),
      ('BI_WH', 'Medium', 'ANALYST', 'SELECT', 'MARTS', 32400, 90, 360, 25, 300, 0),
      ('FINANCE_WH', 'Medium', 'CONTROLLER', 'SELECT', 'FINANCE', 32400, 40, 800, 20, 700, 0),
      ('SCIENCE_WH', 'X-Large', 'SCIENTIST', 'SELECT', 'MARTS', 36000, 6, 4000, 30, 2000, 0)
    ) AS listed (warehouse, size, owner, query_type, database, first_second, queries, step_seconds, usual_seconds, jitter_seconds, jobs)
  ),
  run AS (
    SELECT *, (day * 7919 + number * 104729 + number * number * 31 + first_second + queries) % 1009 / 1009.0 AS chance
    FROM (SELECT *, unnest(range(0, queries)) AS number FROM habit), (SELECT unnest(range(0, 14)) AS day)
    WHERE jobs > 0 OR day % 7 < 5
  )
  SELECT concat(lower(warehouse), '-', day, '-', number) AS query_id, warehouse, size, query_type, database,
    concat(owner, CASE WHEN jobs = 0 THEN concat('_', 1 + number % 3) END) AS owner,
    left(md5(CASE WHEN jobs > 0 THEN concat(warehouse, number % jobs) ELSE concat(warehouse, day, '-', number) END), 12) AS hash,
    86400 * day + first_second + step_seconds * number + round(jitter_seconds * chance) AS from_second,
    round(usual_seconds * CASE WHEN jobs = 0 THEN 0.2 + 1.6 * chance ELSE 1 - 0.05 * chance END) AS seconds,
    CASE WHEN warehouse = 'TRANSFORM_WH' THEN 300 ELSE 600 END AS auto_suspend
  FROM run
);
