-- One row: the slot-seconds that a replay of the recorded jobs bills, over those that were metered, less 1. NULL without metering.
--
-- The metering does not say whether scaling is fluid. It is taken to be if only that fits. An error of over 25% is refused.
-- hours: a result of _metered_slot_hours
-- levels: the rows of _slot_trials for its settings
CREATE FUNCTION _slot_backtest(hours TABLE, levels TABLE) RETURNS TABLE RETURN (
  WITH simulated AS (
    SELECT coalesce(sum(slot_seconds) FILTER (WHERE NOT is_fluid), 0) AS held, coalesce(sum(slot_seconds) FILTER (WHERE is_fluid), 0) AS fluid
    FROM (SELECT is_fluid, greatest(least(level_slots, billed_max_slots) - baseline, 0) * seconds AS slot_seconds FROM levels)
  ),
  errors AS (
    SELECT (baseline + held) / greatest(billed, 1) - 1 AS held_error, (baseline + fluid) / greatest(billed, 1) - 1 AS fluid_error
    FROM simulated CROSS JOIN (SELECT sum(billed_slot_seconds) AS billed, sum(baseline_slot_seconds) AS baseline FROM hours)
  ),
  fit AS (SELECT *, coalesce(held_error > 0.05 AND abs(fluid_error) < 0.02, false) AS is_fluid_today FROM errors),
  backtest AS (SELECT is_fluid_today, CASE WHEN is_fluid_today THEN fluid_error ELSE held_error END AS cost_error FROM fit)
  SELECT * FROM backtest
  WHERE fail_if(abs(cost_error) > 0.25, concat(
    'a replay of the jobs bills ', _with_commas(100 * abs(cost_error)), CASE WHEN cost_error < 0
      THEN '% fewer slot-seconds than were metered. Export the jobs of every project in the reservations, and give --source bigquery_timeline=LOCATION, which shows their bursts'
      ELSE '% more slot-seconds than were metered. Check that the metering is complete. If the reservations borrow idle slots, which is not simulated, leave the metering out'
    END
  ))
);
