-- What some TiB cost on demand in a month, after the free ones. They cost nothing if there are none, even without a price.
CREATE FUNCTION _on_demand_cost(tib DOUBLE, free_tib DOUBLE, tib_price DOUBLE) RETURNS DOUBLE
RETURN CASE WHEN $tib = 0 THEN 0 ELSE greatest($tib - $free_tib, 0) * $tib_price END;
