-- The elastic CU to buy for each need, within the platform's rules.
-- They come in whole steps, at most as many as are reserved, from half hour to half hour.
-- needs: the total CU needed in a daily window, in seconds from midnight; other columns pass through
CREATE FUNCTION _elastic_purchases(
  needs TABLE (needed_cu BIGINT, from_seconds DOUBLE, to_seconds DOUBLE),
  reserved_cu DOUBLE,
  terms TABLE
) RETURNS TABLE RETURN (
  WITH stepped_needs AS (
    SELECT needs.*,
      round_up(elastic_step_cu * least(
        round_up(greatest(needed_cu - $reserved_cu, 0) / elastic_step_cu), floor(least($reserved_cu, most_elastic_cu) / elastic_step_cu)
      )) AS elastic_cu,
      CAST(floor(from_seconds / 1800) AS INT) AS first_slot,
      CAST(ceil(to_seconds / 1800) AS INT) + CASE WHEN to_seconds <= from_seconds THEN 48 ELSE 0 END AS end_slot
    FROM terms CROSS JOIN needs
    WHERE fail_if(elastic_step_cu IS NULL, concat('offers has no elastic offer for ', platform, '. Add one, or use plan'))
      AND fail_if($reserved_cu < least_cu, concat('current_cu must be at least the least purchase, ', round_up(least_cu), ' CU'))
  )
  SELECT *,
    CAST(first_slot % 48 * 1800000000000 AS TIME) AS from_time,
    CAST(end_slot % 48 * 1800000000000 AS TIME) AS to_time,
    least(end_slot - first_slot, 48) / 2.0 AS hours,
    round_up(greatest(needed_cu - $reserved_cu - elastic_cu, 0)) AS short_cu
  FROM stepped_needs
);
