-- The name of a Snowflake warehouse's size, as QUERY_HISTORY spells it. It is the reverse of _credits_an_hour.
CREATE FUNCTION _size_name(credits_an_hour DOUBLE) RETURNS VARCHAR
RETURN CASE CAST($credits_an_hour AS BIGINT)
  WHEN 1 THEN 'X-Small' WHEN 2 THEN 'Small' WHEN 4 THEN 'Medium' WHEN 8 THEN 'Large' WHEN 16 THEN 'X-Large'
  WHEN 32 THEN '2X-Large' WHEN 64 THEN '3X-Large' WHEN 128 THEN '4X-Large' WHEN 256 THEN '5X-Large' WHEN 512 THEN '6X-Large'
END;
