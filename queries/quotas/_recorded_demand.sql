-- demand under the session's own quotas, for a function whose `quotas` are others to try.
-- skip if column: cu_seconds
CREATE FUNCTION _recorded_demand(
  tasks TABLE,
  current_cu DOUBLE,
  window_start TIME,
  window_end TIME,
  max_delay INTERVAL,
  payg_projects VARCHAR[],
  one_offs VARCHAR,
  policy VARCHAR,
  priorities BOOLEAN,
  deadlines TABLE,
  dependencies TABLE
) RETURNS TABLE RETURN (
  SELECT * FROM demand(
    tasks, $current_cu, $window_start, $window_end, $max_delay, $payg_projects, one_offs => $one_offs, policy => $policy,
    priorities => $priorities, deadlines => deadlines, dependencies => dependencies
  )
);
