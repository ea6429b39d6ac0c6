-- The credits that Snowflake billed, with a row for each warehouse and hour.
CREATE FUNCTION _metered_hours(metering TABLE (platform VARCHAR, quota VARCHAR, start_time TIMESTAMP, end_time TIMESTAMP, quantity DOUBLE))
RETURNS TABLE RETURN (
  SELECT quota AS warehouse, date_bin(INTERVAL '1 hour', start_time) AS hour, sum(quantity) AS credits
  FROM (SELECT DISTINCT quota, start_time, end_time, quantity FROM metering WHERE lower(platform) = 'snowflake')
  WHERE fail_if(seconds_between(start_time, end_time) > 7200,
    'Snowflake''s metering must have a row for each hour. Export WAREHOUSE_METERING_HISTORY without adding it up')
  GROUP BY 1, 2
);
