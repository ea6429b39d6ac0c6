-- The Snowflake demo's WAREHOUSE_METERING_HISTORY. It is worked out without the simulation, with a delay that varies.
-- demo: snowflake
-- export: snowflake_metering
CREATE FUNCTION _demo_snowflake_metering() RETURNS TABLE RETURN (
  WITH awake AS (
    -- A query keeps the warehouse up until the next one starts, or until the first check after its auto-suspend.
    SELECT warehouse, size, add_seconds(TIMESTAMP '2026-03-02 00:00:00', from_second) AS start_time,
      add_seconds(TIMESTAMP '2026-03-02 00:00:00', least(
        30 * ceil((from_second + seconds + auto_suspend) / 30), lead(from_second) OVER (PARTITION BY warehouse ORDER BY from_second)
      )) AS end_time
    FROM _demo_snowflake_runs()
  )
  SELECT _hour AS start_time, add_seconds(_hour, 3600) AS end_time, warehouse AS warehouse_name,
    round(sum(_credits_an_hour(size) * seconds_between(start_time, end_time) * _hour_share / 3600), 9) AS credits_used_compute
  FROM _by_hour(awake) GROUP BY _hour, warehouse ORDER BY 1, 3
);
