-- Whether one cost is known to be above another by more than rounding.
CREATE FUNCTION _costs_more(cost DOUBLE, other_cost DOUBLE) RETURNS BOOLEAN RETURN coalesce($cost > $other_cost + 0.005, false);
