-- The tasks, with each YARN queue named as `quotas` names it. Some replies give a queue's whole path, and some its last part.
CREATE FUNCTION _in_listed_queues(tasks TABLE (platform VARCHAR DEFAULT NULL, quota VARCHAR DEFAULT NULL), quotas TABLE (quota VARCHAR))
RETURNS TABLE RETURN (
  WITH queue AS (
    SELECT used AS _used, coalesce(max(quota) FILTER (WHERE quota = used), CASE WHEN min(same_leaf) = max(same_leaf) THEN max(same_leaf) END) AS _listed
    FROM (
      SELECT used, quota, CASE WHEN ends_with(quota, '.' || used) OR ends_with(used, '.' || quota) THEN quota END AS same_leaf
      FROM quotas CROSS JOIN (SELECT DISTINCT quota AS used FROM tasks WHERE platform = 'yarn')
    )
    GROUP BY used
  )
  SELECT * EXCEPT (_used, _listed) REPLACE (coalesce(_listed, quota) AS quota)
  FROM (SELECT * FROM queue WHERE _listed IS NOT NULL) RIGHT JOIN tasks ON _used = quota
);
