-- Reserving the least CU on which a replay is on time, as min_capacity finds them.
--
-- The range is what is needed if each task is 10% faster and 5% lighter than the replay takes it to be, or as much slower and
-- heavier. Errors of that size are usual where the true need is known.
CREATE FUNCTION _way_replay(model TABLE, terms TABLE, on_time DOUBLE) RETURNS TABLE RETURN (
  WITH search AS (
    SELECT least_cu, step_cu, unit, found['total_cu'] AS needed_cu, found['days'] AS days, found['unfixable_tasks'] AS unfixable_tasks,
      found['binding_task'] AS binding_task, found['binding_day'] AS binding_day, found['binding_job'] AS binding_job,
      bounds['cu_low'] AS cu_low, bounds['cu_high'] AS cu_high
    FROM terms CROSS JOIN (
      SELECT found, unnest(_capacity_range(model, $on_time, found['total_cu'], 0.1, 0.05)) AS bounds
      FROM (SELECT model, unnest(_min_capacity(model, $on_time)) AS found FROM model)
    )
  )
  SELECT 'replay' AS method, step_cu * round_up(greatest(needed_cu, least_cu) / step_cu) AS reserved_cu,
    needed_cu, cu_low, cu_high, days, unfixable_tasks, binding_task, binding_day, binding_job,
    concat_ws('; ',
      CASE WHEN needed_cu < least_cu THEN concat(_in_units(needed_cu, unit), ' would do, but the least purchase is ', round_up(least_cu))
        ELSE concat('with one ', unit, ' fewer, ', coalesce(binding_job, binding_task), ' is late on ', binding_day) END,
      CASE WHEN cu_low < cu_high THEN concat('the need may be from ', cu_low, ' to ', _in_units(cu_high, unit)) END,
      CASE WHEN unfixable_tasks = 1 THEN '1 task is late on any capacity, and gets a later due time'
        WHEN unfixable_tasks > 1 THEN concat(unfixable_tasks, ' tasks are late on any capacity, and get a later due time') END
    ) AS reason
  FROM search
);
