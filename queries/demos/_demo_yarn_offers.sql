-- The nodes of the yarn demo, at invented prices.
-- demo: yarn
-- export: offers
CREATE FUNCTION _demo_yarn_offers() RETURNS TABLE RETURN (
  SELECT 'yarn' AS platform, offer, 'node' AS unit, 16.0 AS cores_per_unit, 128.0 AS gb_per_unit, term_months, price, 'USD' AS currency
  FROM (VALUES ('reserved', 1, 520.0), ('reserved_1y', 12, 410.0), ('elastic', NULL, 1.1)) AS sold (offer, term_months, price)
);
