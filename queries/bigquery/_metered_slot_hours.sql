-- What each reservation was billed in each hour of the history. `setting` numbers each reservation's pairs of baseline and maximum.
--
-- A reservation that no job names is left out, as its work is not in the plan either.
CREATE FUNCTION _metered_slot_hours(
  metering TABLE (
    platform VARCHAR, quota VARCHAR, start_time TIMESTAMP, end_time TIMESTAMP, quantity DOUBLE, unit VARCHAR DEFAULT NULL,
    baseline DOUBLE DEFAULT NULL, max_units DOUBLE DEFAULT NULL
  ),
  jobs TABLE,
  reservations TABLE
) RETURNS TABLE RETURN (
  WITH history AS (SELECT min(start_time) AS first_time, add_seconds(max(end_time), 60) AS last_time FROM jobs),
  period AS MATERIALIZED (
    SELECT metering.* REPLACE (coalesce(metering.baseline, reservations.baseline, 0) AS baseline), reservation, idle_slots,
      coalesce(max_units, max_slots) AS max_slots, end_time > first_time AND start_time < last_time AS is_in_history
    FROM history CROSS JOIN metering LEFT JOIN reservations ON reservation = quota WHERE lower(platform) = 'bigquery'
  ),
  checked AS (
    SELECT 1 FROM period
    HAVING fail_if(count(*) > 0 AND (bool_or(is_in_history) IS NOT TRUE), 'the metering has none of the jobs'' days. Export both for the same days')
      AND fail_if(sum(quantity) > 0 AND count(reservation) = 0, concat(
        'no job names a reservation that the metering has, such as ', min(quota),
        '. Add reservation_id to the export of JOBS, or leave the metering out'
      ))
      AND fail_if(
        bool_or(lower(unit) NOT LIKE 'slot_second%' OR seconds_between(start_time, end_time) > 3600),
        'BigQuery''s metering must be in the unit slot-second, for periods of an hour or less'
      )
      AND warn_if(sum(quantity) FILTER (WHERE reservation IS NULL AND is_in_history) > 0, concat(
        'no job ran in the reservation ', min(quota) FILTER (WHERE reservation IS NULL AND quantity > 0), ', so its bill is not counted'
      ))
  ),
  hour AS (
    SELECT reservation, date_bin(INTERVAL '1 hour', start_time) AS hour, min(start_time) AS from_time, max(end_time) AS until_time,
      max(baseline) AS baseline, max(max_slots) AS max_slots, max(idle_slots) AS idle_slots, sum(quantity) AS billed_slot_seconds,
      sum(baseline * seconds_between(start_time, end_time)) AS baseline_slot_seconds
    FROM checked CROSS JOIN period WHERE is_in_history AND reservation IS NOT NULL GROUP BY 1, 2
  )
  SELECT *, CAST(dense_rank() OVER (ORDER BY reservation, baseline, max_slots) AS BIGINT) AS setting FROM hour
);
