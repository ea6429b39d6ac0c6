-- A month's autoscaled slot-hours, once all the billed ones are multiplied by the backtest's correction. The baseline is exact.
CREATE FUNCTION _corrected_slot_hours(baseline DOUBLE, max_slots DOUBLE, scaled_slot_hours DOUBLE, correction DOUBLE) RETURNS DOUBLE
RETURN CASE WHEN $baseline = $max_slots THEN 0 ELSE greatest($scaled_slot_hours * $correction + 720 * $baseline * ($correction - 1), 0) END;
