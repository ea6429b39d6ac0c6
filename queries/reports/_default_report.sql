-- The report that `capsql report` gives when none is named: the one for the tasks' platform.
--
-- A scheduler's tasks record no CPU, so beside another platform's they do not decide. Snowflake's do.
CREATE FUNCTION _default_report(
  tasks TABLE (platform VARCHAR DEFAULT NULL, cpu_seconds DOUBLE DEFAULT NULL), platform VARCHAR DEFAULT NULL, offers TABLE
) RETURNS TABLE RETURN (
  WITH platform_use AS (SELECT lower(platform) AS name, count(cpu_seconds) > 0 OR bool_or(lower(platform) = 'snowflake') AS does_work FROM tasks GROUP BY 1),
  choice AS (
    SELECT coalesce(lower($platform), CASE WHEN count(*) = 1 THEN max(name) WHEN count(*) FILTER (WHERE does_work) = 1 THEN max(name) FILTER (WHERE does_work) END) AS name
    FROM platform_use
  )
  SELECT CASE
      WHEN name IN ('bigquery', 'snowflake', 'airflow', 'spark') THEN name
      WHEN name IN ('yarn', 'slurm') OR array_has(node_platforms, name) OR (name IS NULL AND cardinality(node_platforms) = 1) THEN 'nodes'
      ELSE 'capacity'
    END AS report
  FROM choice, (SELECT array_agg(DISTINCT platform) AS node_platforms FROM offers WHERE cores_per_unit IS NOT NULL)
);
