-- A month's autoscaled slot-hours, once all the billed ones are multiplied by the backtest's correction. The baseline is exact.
CREATE FUNCTION _corrected_slot_hours(baseline DOUBLE, scaled_slot_hours DOUBLE, correction DOUBLE) RETURNS DOUBLE
RETURN greatest($scaled_slot_hours * $correction + CASE WHEN $scaled_slot_hours > 0 THEN 720 * $baseline * ($correction - 1) ELSE 0 END, 0);
