-- The setups of the cheapest candidate that is on time, for each group and kind of change.
--
-- It must be on time at both ends of its range. Where some days may be late, they are the same for every warehouse: those
-- on which most candidates are late. Any set of changes is then on time on the other days.
-- setups: a result of _warehouse_candidates, materialized
-- model: a result of _warehouse_model, with the growth that a change must bear
CREATE FUNCTION _on_time_candidates(setups TABLE, model TABLE, on_time DOUBLE) RETURNS TABLE RETURN (
  WITH trial AS MATERIALIZED (
    SELECT candidate, warehouse, members, kind, changes, plan_day, credits, is_late AND may_delay AS is_late
    FROM setups JOIN _warehouse_trials(model, setups) USING (setup)
  ),
  day AS (
    SELECT plan_day AS judged_day,
      row_number() OVER (ORDER BY late_trials, plan_day) > round_up($on_time * count(*) OVER ()) AS may_be_late
    FROM (SELECT plan_day, count(*) FILTER (WHERE is_late) AS late_trials FROM trial WHERE plan_day IS NOT NULL GROUP BY plan_day)
  ),
  outcome AS (
    SELECT candidate AS chosen, warehouse AS name, members AS bits, kind AS change_kind, _with_effort(max(credits), changes) AS score,
      array_agg(DISTINCT plan_day) FILTER (WHERE is_late) AS late_days
    FROM day RIGHT JOIN trial ON judged_day = plan_day GROUP BY candidate, warehouse, members, kind, changes
    HAVING bool_or(is_late AND NOT may_be_late) IS NOT TRUE
  )
  SELECT setups.*, late_days
  FROM (SELECT * FROM outcome QUALIFY row_number() OVER (PARTITION BY name, bits, change_kind ORDER BY round(score, 9), chosen) = 1)
  JOIN setups ON candidate = chosen
);
