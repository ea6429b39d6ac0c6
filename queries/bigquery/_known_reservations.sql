-- A row for each reservation that the jobs ran in, with its last settings. A baseline or a maximum that is not known is NULL.
--
-- The arguments win over the metering. `idle_slots` is what it may have borrowed from the others' baselines.
-- jobs: a result of _with_reservation
CREATE FUNCTION _known_reservations(
  jobs TABLE (edition VARCHAR DEFAULT NULL), metering TABLE (
    platform VARCHAR, quota VARCHAR, start_time TIMESTAMP, baseline DOUBLE DEFAULT NULL, max_units DOUBLE DEFAULT NULL,
    edition VARCHAR DEFAULT NULL
  ),
  current_cu DOUBLE, current_max_cu DOUBLE
) RETURNS TABLE RETURN (
  WITH used AS (
    SELECT reservation, last_value(_edition_name(edition) ORDER BY edition IS NOT NULL, start_time) AS job_edition, count(*) OVER () AS reservations
    FROM jobs WHERE reservation IS NOT NULL GROUP BY reservation
  ),
  metered AS (
    SELECT quota, last_value(baseline ORDER BY start_time) AS baseline, last_value(max_units ORDER BY start_time) AS max_slots,
      last_value(_edition_name(edition) ORDER BY start_time) AS edition, max(max_units) AS highest_slots,
      sum(max(baseline)) OVER () - max(baseline) AS idle_slots
    FROM metering WHERE lower(platform) = 'bigquery' GROUP BY quota
  )
  SELECT reservation, coalesce(edition, job_edition) AS edition,
    coalesce($current_cu, baseline, CASE WHEN $current_max_cu IS NOT NULL THEN 0 END) AS baseline,
    coalesce($current_max_cu, max_slots) AS max_slots, coalesce(idle_slots, 0) AS idle_slots,
    greatest($current_max_cu, highest_slots) AS highest_slots
  FROM _bigquery_rules() CROSS JOIN used LEFT JOIN metered ON quota = reservation
  WHERE fail_if(reservations > 1 AND coalesce($current_cu, $current_max_cu) IS NOT NULL, concat(
      'current_cu and current_max_cu describe one reservation, but the jobs ran in ', reservations,
      '. Leave them out, and give --source bigquery_reservations=LOCATION'
    ))
    AND fail_if($current_cu > coalesce($current_max_cu, max_slots), 'current_max_cu includes the baseline, so it must be at least current_cu')
    AND fail_if($current_cu % step_slots <> 0 OR $current_max_cu % step_slots <> 0, concat(
      'on BigQuery, current_cu and current_max_cu must be multiples of ', round_up(step_slots), ' slots'
    ))
);
