-- `demand` for BigQuery's jobs, as plan calls it.
-- skip if column: cu_seconds
CREATE FUNCTION _bigquery_demand(
  tasks TABLE, terms TABLE, metering TABLE, current_cu DOUBLE, current_max_cu DOUBLE, window_start TIME, window_end TIME,
  max_delay INTERVAL, move_to_payg VARCHAR[], deadlines TABLE, dependencies TABLE, offers TABLE
) RETURNS TABLE RETURN (
  WITH limits AS MATERIALIZED (SELECT * FROM _recorded_limits(tasks, terms, NULL, metering, $current_cu, $current_max_cu, 'count'))
  SELECT * FROM demand(
    tasks, (SELECT max(_total_cu) FROM limits), $window_start, $window_end, $max_delay, move_to_payg => $move_to_payg, one_offs => 'count',
    platform => 'bigquery', deadlines => deadlines, quotas => (SELECT * FROM limits WHERE _is_quota), quota_projects => NULL,
    dependencies => dependencies, current_elastic => NULL, offers => offers, capacity_history => NULL
  )
);
