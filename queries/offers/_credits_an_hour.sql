-- The credits that one cluster of a Gen1 Snowflake warehouse uses in an hour, for any spelling of its size. NULL for an unknown size.
CREATE FUNCTION _credits_an_hour(size VARCHAR) RETURNS DOUBLE
RETURN CASE regexp_replace(upper($size), '[^A-Z0-9]|MALL|EDIUM|ARGE', '', 'g')
  WHEN 'XS' THEN 1 WHEN 'S' THEN 2 WHEN 'M' THEN 4 WHEN 'L' THEN 8 WHEN 'XL' THEN 16
  WHEN '2XL' THEN 32 WHEN 'X2L' THEN 32 WHEN 'XXL' THEN 32
  WHEN '3XL' THEN 64 WHEN 'X3L' THEN 64 WHEN 'XXXL' THEN 64
  WHEN '4XL' THEN 128 WHEN 'X4L' THEN 128
  WHEN '5XL' THEN 256 WHEN 'X5L' THEN 256
  WHEN '6XL' THEN 512 WHEN 'X6L' THEN 512
END;
