-- What `demand` must be told of how the history ran: its _total_cu and _one_offs, and its quotas in the rows with _is_quota.
--
-- Other platforms keep their arguments. On BigQuery all work is billed, so none is set aside, and each reservation is a group
-- that is full at its maximum size. Where a maximum is unknown, there is no total, and `demand` looks for one in the load.
CREATE FUNCTION _recorded_limits(
  tasks TABLE (platform VARCHAR DEFAULT NULL), terms TABLE, quotas TABLE, metering TABLE, current_cu DOUBLE, current_max_cu DOUBLE,
  one_offs VARCHAR
) RETURNS TABLE RETURN (
  WITH job AS (
    SELECT * FROM _with_reservation(
      (SELECT * FROM tasks WHERE coalesce(lower(platform), 'bigquery') = 'bigquery'), coalesce($current_cu, $current_max_cu) IS NOT NULL
    )
  ),
  reservation AS (
    SELECT name AS quota, max_cu
    FROM (SELECT reservation AS name, highest_slots + idle_slots AS max_cu FROM _known_reservations(job, metering, $current_cu, $current_max_cu))
    JOIN job ON reservation = name GROUP BY name, max_cu
    HAVING fail_if(sum(greatest(cpu_seconds - max_cu * seconds_between(start_time, end_time), 0)) > 0.05 * sum(cpu_seconds), concat(
      'jobs in the reservation ', name, ' used more than its maximum of ', round_up(max_cu), ' slots. Give the most that it could use, ',
      'with any idle slots that it borrowed, as current_max_cu, or leave that and the metering out'
    ))
  ),
  slot_group AS (
    SELECT quota, min(max_cu) AS max_cu, bool_and(count(max_cu) = count(*)) OVER () AS is_known
    FROM (SELECT * FROM reservation UNION ALL SELECT unnest(['default', 'default-pipeline']), 1e6) GROUP BY quota
  )
  SELECT * FROM _only_if((SELECT 1 FROM terms WHERE pricing = 'bigquery'), (
    SELECT quota, 0.0 AS min_cu, max_cu, 'fair' AS policy, is_known AS _is_quota, CASE WHEN is_known THEN 1e6 END AS _total_cu, 'count' AS _one_offs
    FROM slot_group
  ))
  UNION ALL BY NAME SELECT quotas.*, true AS _is_quota FROM terms CROSS JOIN quotas WHERE pricing <> 'bigquery'
  UNION ALL BY NAME SELECT false AS _is_quota, $current_cu AS _total_cu, $one_offs AS _one_offs FROM terms WHERE pricing <> 'bigquery'
);
