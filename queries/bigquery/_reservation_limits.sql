-- The rows of _recorded_limits on BigQuery.
--
-- All work is billed, so none is set aside, and each reservation is a group that is full at its maximum size. Where a maximum
-- is unknown, there is no total, and `demand` looks for one in the load.
CREATE FUNCTION _reservation_limits(tasks TABLE (platform VARCHAR DEFAULT NULL), metering TABLE, current_cu DOUBLE, current_max_cu DOUBLE)
RETURNS TABLE RETURN (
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
  SELECT quota, 0.0 AS min_cu, max_cu, 'fair' AS policy, is_known AS _is_quota, CASE WHEN is_known THEN 1e6 END AS _total_cu, 'count' AS _one_offs
  FROM slot_group
);
