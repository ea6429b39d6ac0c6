-- What `demand` must be told of how the history ran: total_cu and one_offs on each row, and the rows that are quotas.
--
-- Other platforms keep their arguments. On BigQuery all work is billed, so none is set aside, and each reservation is a group
-- that is full at its maximum size. Where a maximum is unknown, there is no total, and `demand` looks for one in the load.
CREATE FUNCTION _recorded_limits(
  tasks TABLE (platform VARCHAR DEFAULT NULL), terms TABLE, quotas TABLE, metering TABLE, current_cu DOUBLE, current_max_cu DOUBLE,
  one_offs VARCHAR
) RETURNS TABLE RETURN (
  WITH reservation AS (
    SELECT reservation AS quota, highest_slots + idle_slots AS max_cu FROM _known_reservations(
      _with_reservation(
        (SELECT * FROM tasks WHERE coalesce(lower(platform), 'bigquery') = 'bigquery'), coalesce($current_cu, $current_max_cu) IS NOT NULL
      ), metering, $current_cu, $current_max_cu
    )
  ),
  slot_group AS (
    SELECT quota, min(max_cu) AS max_cu, bool_and(count(max_cu) = count(*)) OVER () AS is_known
    FROM (SELECT * FROM reservation UNION ALL SELECT unnest(['default', 'default-pipeline']), 1e6) GROUP BY quota
  )
  SELECT * FROM _only_if((SELECT 1 FROM terms WHERE pricing = 'bigquery'), (
    SELECT quota, 0.0 AS min_cu, max_cu, 'fair' AS policy, is_known AS is_quota, CASE WHEN is_known THEN 1e6 END AS total_cu, 'count' AS one_offs
    FROM slot_group
  ))
  UNION ALL BY NAME SELECT quotas.*, true AS is_quota FROM terms CROSS JOIN quotas WHERE pricing <> 'bigquery'
  UNION ALL BY NAME SELECT false AS is_quota, $current_cu AS total_cu, $one_offs AS one_offs FROM terms WHERE pricing <> 'bigquery'
);
