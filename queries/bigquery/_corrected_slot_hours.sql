-- A month's autoscaled slot-hours, once all the billed ones are multiplied by the backtest's correction. The baseline is exact,
-- and nothing is billed above the maximum.
CREATE FUNCTION _corrected_slot_hours(baseline DOUBLE, max_slots DOUBLE, scaled_slot_hours DOUBLE, correction DOUBLE) RETURNS DOUBLE
RETURN greatest(least($scaled_slot_hours * $correction + 720 * $baseline * ($correction - 1), 720 * ($max_slots - $baseline)), 0);
