-- The rows of quota_projects, refused if a name looks misspelt or no row names a project that ran.
--
-- The session's tasks count too, so that a call on a part of them is not refused for what it lacks.
CREATE FUNCTION _checked_quota_projects(quota_projects TABLE (project VARCHAR, quota VARCHAR), quotas TABLE, own_tasks TABLE)
RETURNS TABLE RETURN (
  WITH route AS MATERIALIZED (SELECT project, quota FROM (SELECT 1 FROM quotas LIMIT 1) CROSS JOIN quota_projects),
  known_name AS (
    SELECT 'project' AS kind, project AS name FROM _task_kinds((SELECT project FROM own_tasks), route)
    UNION ALL SELECT 'project', project FROM _task_kinds(tasks, route)
    UNION ALL SELECT 'quota', quota FROM quotas
  ),
  objection AS (
    SELECT min(concat('quota_projects names the ', kind, ' ', name, ', which is not known.', hint)) FILTER (WHERE is_misspelt) AS misspelling,
      count(*) FILTER (WHERE kind = 'project') AS unknown_projects
    FROM _unknown_names((SELECT unnest(['project', 'quota']) AS kind, unnest([project, quota]) AS name FROM route), known_name)
  )
  SELECT route.* FROM (
    SELECT 1 FROM objection
    WHERE fail_if(misspelling IS NOT NULL, concat(misspelling, ' Correct the row, or remove it'))
      AND fail_if(
        unknown_projects > 0 AND unknown_projects = (SELECT count(DISTINCT project) FROM route),
        'no row of quota_projects names a project that a task has. Correct the rows, or pass quota_projects => NULL'
      )
  ) CROSS JOIN route
);
