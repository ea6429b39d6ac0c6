-- One row: the real name of MaxCompute's default group, or NULL if nothing tells it.
--
-- A purchase called NAME has the default group os_NAME. Without that, the session's quotas or tasks may show it.
CREATE FUNCTION _default_group_name(
  purchase VARCHAR,
  quotas TABLE (quota VARCHAR, is_default BOOLEAN DEFAULT NULL),
  tasks TABLE (quota VARCHAR DEFAULT NULL)
) RETURNS TABLE RETURN (
  WITH listed AS (SELECT max(quota) AS name FROM quotas WHERE is_default AND quota <> 'default'),
  used AS (
    SELECT CASE WHEN count(DISTINCT regexp_replace(quota, '_p$', '')) = 1 THEN max(regexp_replace(quota, '_p$', '')) END AS name
    FROM _platforms(offers) CROSS JOIN (SELECT DISTINCT quota FROM tasks)
    WHERE platform = 'maxcompute' AND starts_with(quota, 'os_') AND NOT regexp_like(quota, payg_quota_pattern)
  )
  SELECT coalesce('os_' || regexp_replace($purchase, '^os_', ''), listed.name, used.name) AS default_name FROM listed, used
);
