-- What `demand` must be told of how the history ran: its _total_cu and _one_offs, and its quotas in the rows with _is_quota.
-- They are the given ones, except on BigQuery, where current_cu is only a baseline.
CREATE FUNCTION _recorded_limits(
  tasks TABLE, terms TABLE, quotas TABLE, metering TABLE, current_cu DOUBLE, current_max_cu DOUBLE, one_offs VARCHAR
) RETURNS TABLE RETURN (
  SELECT * FROM _only_if(
    (SELECT 1 FROM terms WHERE pricing = 'bigquery'), (SELECT * FROM _reservation_limits(tasks, metering, $current_cu, $current_max_cu)),
    (SELECT '' AS quota, 0.0 AS min_cu, 0.0 AS max_cu, '' AS policy, true AS _is_quota, 0.0 AS _total_cu, '' AS _one_offs)
  )
  UNION ALL BY NAME SELECT quotas.*, true AS _is_quota FROM terms CROSS JOIN quotas WHERE pricing <> 'bigquery'
  UNION ALL BY NAME SELECT false AS _is_quota, $current_cu AS _total_cu, $one_offs AS _one_offs FROM terms
  WHERE pricing <> 'bigquery' AND fail_if($current_cu = 0, 'current_cu must be above 0. If nothing is reserved, leave it out')
);
