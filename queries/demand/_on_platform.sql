-- The tasks of one platform: the given one, or else the only one that records CPU, as beside a scheduler's tasks.
-- Snowflake records none, but counts as if it did.
--
-- Tasks of several are refused, as their work is not in one unit. If no task is of the given platform, all are taken to be.
CREATE FUNCTION _on_platform(tasks TABLE (platform VARCHAR DEFAULT NULL, cpu_seconds DOUBLE DEFAULT NULL), platform VARCHAR)
RETURNS TABLE RETURN (
  WITH platform_use AS (
    SELECT lower(platform) AS name, count(cpu_seconds) > 0 OR lower(platform) = 'snowflake' AS does_work
    FROM tasks WHERE platform IS NOT NULL GROUP BY platform
  ),
  choice AS MATERIALIZED (
    SELECT CASE WHEN $platform IS NULL THEN max(name) FILTER (WHERE does_work) ELSE max(name) FILTER (WHERE name = lower($platform)) END AS _chosen
    FROM platform_use
    HAVING fail_if(count(DISTINCT name) FILTER (WHERE does_work) > 1 AND (bool_or(name = lower($platform)) IS NOT TRUE), concat(
      'the tasks are of several platforms: ', array_to_string(array_sort(array_distinct(array_agg(name))), ', '),
      '. Pick one with the argument platform, as in --arg platform=', min(name) FILTER (WHERE does_work)
    ))
  )
  SELECT * EXCEPT (_chosen) REPLACE (lower(coalesce($platform, platform)) AS platform)
  FROM choice CROSS JOIN tasks
  WHERE keep_unless(lower(platform) <> _chosen, 'tasks left out because they are of another platform')
);
