-- Snowflake's WAREHOUSE_METERING_HISTORY: the compute credits of each warehouse in each hour.
-- An hour that several exports have counts once, by its largest amount, as an earlier export may have only a part of it.
-- feeds: metering
-- nulls: None, nan, NaN, <NA>
CREATE FUNCTION snowflake_metering(
  export TABLE (
    start_time TIMESTAMP,
    end_time TIMESTAMP,
    warehouse_name VARCHAR,
    credits_used_compute DOUBLE,
    warehouse_id VARCHAR DEFAULT NULL,
    _export VARCHAR DEFAULT NULL
  )
) RETURNS TABLE RETURN (
  WITH hour_by_id AS (
    SELECT _export, warehouse_name, start_time, max(end_time) AS end_time, max(credits_used_compute) AS credits
    FROM export GROUP BY _export, warehouse_name, warehouse_id, start_time
  ),
  -- A warehouse that was replaced has two ids in that hour.
  hour_by_export AS (
    SELECT warehouse_name, start_time, max(end_time) AS end_time, sum(credits) AS credits
    FROM hour_by_id GROUP BY _export, warehouse_name, start_time
  )
  SELECT 'snowflake' AS platform, warehouse_name AS quota, start_time, max(end_time) AS end_time, max(credits) AS quantity, 'credit' AS unit,
    CASE
      WHEN warehouse_name IS NULL OR start_time IS NULL THEN 'metering without a warehouse or a time'
      WHEN (max(credits) >= 0) IS NOT TRUE THEN 'metering whose credits_used_compute is empty or negative'
    END AS left_out_because
  FROM hour_by_export GROUP BY warehouse_name, start_time
);
