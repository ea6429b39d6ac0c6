-- BigQuery's INFORMATION_SCHEMA.RESERVATIONS_TIMELINE: the slot-seconds that each reservation was billed in each minute.
-- A minute that two exports have counts once. The later export may have seen more of it.
-- feeds: metering
-- nulls: None, nan, NaN, <NA>
-- timezone: UTC
CREATE FUNCTION bigquery_reservations(
  export TABLE (
    reservation_id VARCHAR,
    period_start TIMESTAMP,
    slots_assigned DOUBLE ALIASES ('slot_capacity'),
    period_autoscale_slot_seconds DOUBLE,
    edition VARCHAR DEFAULT NULL,
    autoscale_max_slots DOUBLE DEFAULT NULL,
    autoscale VARCHAR DEFAULT NULL,
    max_slots DOUBLE DEFAULT NULL,
    scaling_mode VARCHAR DEFAULT NULL
  )
) RETURNS TABLE RETURN (
  WITH minute AS (
    SELECT *, 60 * slots_assigned + coalesce(period_autoscale_slot_seconds, 0) AS slot_seconds,
      -- The view's own max_slots includes the baseline, and is set only with a scaling mode. That of autoscale does not include it.
      CASE WHEN max_slots > 0 AND upper(scaling_mode) <> 'SCALING_MODE_UNSPECIFIED' THEN max_slots
        ELSE slots_assigned + coalesce(autoscale_max_slots, TRY_CAST(get_json_object(autoscale, '$.max_slots') AS DOUBLE)) END AS max_size
    FROM export
  )
  SELECT 'bigquery' AS platform, reservation_id AS quota, period_start AS start_time, add_seconds(period_start, 60) AS end_time,
    max(slot_seconds) AS quantity, 'slot-second' AS unit, max(slots_assigned) AS baseline, max(max_size) AS max_units,
    _edition_name(max(edition)) AS edition,
    CASE
      WHEN reservation_id IS NULL OR period_start IS NULL OR max(slots_assigned) IS NULL THEN 'minute without its reservation, time or baseline'
      WHEN count(period_autoscale_slot_seconds) = 0 AND max(max_size) > max(slots_assigned) THEN 'minute without its autoscaled slot-seconds'
      WHEN min(least(slots_assigned, period_autoscale_slot_seconds)) < 0 THEN 'minute with negative slots'
    END AS left_out_because
  FROM minute GROUP BY reservation_id, period_start
);
