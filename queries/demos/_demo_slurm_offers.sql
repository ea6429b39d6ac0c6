-- The nodes of the slurm demo, at invented prices.
-- demo: slurm
-- export: offers
CREATE FUNCTION _demo_slurm_offers() RETURNS TABLE RETURN (
  SELECT 'slurm' AS platform, offer, 'node' AS unit, 16.0 AS cores_per_unit, 64.0 AS gb_per_unit, term_months, price, 'EUR' AS currency
  FROM (VALUES ('reserved', 1, 400.0), ('reserved_1y', 12, 300.0), ('elastic', NULL, 1.2)) AS sold (offer, term_months, price)
);
