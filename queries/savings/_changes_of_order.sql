-- Changes that let urgent work go first: a priority, or a quota group of its own.
--
-- They are tried for the few jobs and projects that go short first, and for all the small jobs that do, together.
CREATE FUNCTION _changes_of_order(targets TABLE, quota_projects TABLE, current_cu DOUBLE) RETURNS TABLE RETURN (
  WITH starved AS (
    SELECT *, row_number() OVER (PARTITION BY level ORDER BY starved_on DESC, work, project, job) AS place FROM targets
    WHERE starved_on IS NOT NULL AND work_share <= 0.5 AND (level = 'project' OR due_rule <> 'ad_hoc')
  ),
  small_job AS (
    SELECT * FROM starved WHERE level = 'job' AND work_share <= 0.02
    QUALIFY row_number() OVER (ORDER BY place) <= 20 AND sum(work_share) OVER (ORDER BY place) <= 0.1
  ),
  urgent AS (
    SELECT level, project, job, target, kinds FROM starved WHERE place <= CASE level WHEN 'job' THEN 3 ELSE 2 END
    UNION ALL BY NAME
    SELECT 'jobs' AS level, string_agg(target, ', ' ORDER BY target) AS target, flatten(array_agg(kinds)) AS kinds FROM small_job HAVING count(*) > 1
  )
  SELECT 'give_priority' AS action, level, project, job, target, kinds, true AS goes_first FROM urgent
  UNION ALL BY NAME
  -- A project's row in quota_projects wins over the group that one of its jobs names.
  SELECT 'own_quota' AS action, level, project, job, target, kinds, 0.1 AS own_group_share
  FROM (SELECT DISTINCT project AS listed_project FROM quota_projects) RIGHT JOIN urgent ON listed_project = project
  WHERE $current_cu IS NOT NULL AND (level = 'project' OR (level = 'job' AND listed_project IS NULL))
);
