-- Adds whether a fixed bundle of compute and storage would suit, and its price if the user has one.
-- Bundles suited over 100 TB at under 1.5 CU per TB. They are no longer sold, so there is no list price.
CREATE FUNCTION _with_bundle_advice(sizes TABLE (tb DOUBLE, ratio DOUBLE), prices TABLE, currency VARCHAR, offers TABLE)
RETURNS TABLE RETURN (
  WITH flagged_sizes AS (
    SELECT *, round(tb, 9) > 100 AND round(ratio, 9) < 1.5 AS suits_bundle FROM sizes
  )
  SELECT flagged_sizes.*,
    CASE WHEN suits_bundle THEN price END AS bundle_monthly_cost,
    CASE WHEN suits_bundle THEN concat(
      'a fixed bundle would suit, but they were withdrawn in October 2023',
      CASE WHEN price IS NULL THEN concat(' (if you hold one, add its ', upper($currency), ' price to prices as bundle)') END
    ) END AS bundle_advice
  FROM flagged_sizes LEFT JOIN _prices_in(prices, $currency, offers) ON item = 'bundle'
);
