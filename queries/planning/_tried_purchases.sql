-- For each purchase of some CU, how a replay on it went.
CREATE FUNCTION _tried_purchases(purchases TABLE, model TABLE, on_time DOUBLE) RETURNS TABLE RETURN (
  WITH packed_purchases AS (
    SELECT array_agg({place: place, reserved_cu: reserved_cu, is_current: is_current, elastic: elastic}) AS purchase_rows
    FROM purchases WHERE reserved_cu > 0
  )
  SELECT _row['place'] AS tried_place, _row['days'] AS tried_days, _row['days_on_time'] AS days_on_time,
    _row['is_on_time'] AS is_on_time, _row['p95_wait_seconds'] AS p95_wait_seconds, _row['late_task'] AS late_task,
    _row['late_day'] AS late_day, _row['late_job'] AS late_job
  FROM (SELECT unnest(_try_purchases(model, purchase_rows, $on_time)) AS _row FROM packed_purchases, model)
);
