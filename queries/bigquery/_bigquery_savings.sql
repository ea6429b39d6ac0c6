-- The rows of savings for BigQuery. After each change, every way to pay is searched again.
CREATE FUNCTION _bigquery_savings(
  demand TABLE, dependencies TABLE, terms TABLE, growth DOUBLE, current_cu DOUBLE, current_max_cu DOUBLE, edition VARCHAR,
  term_months BIGINT, max_delay INTERVAL, on_time DOUBLE, task_timeline TABLE, metering TABLE, prices TABLE, offers TABLE,
  actions VARCHAR[] DEFAULT []
) RETURNS TABLE RETURN (
  WITH change AS MATERIALIZED (SELECT * FROM _bigquery_changes(demand, $actions))
  SELECT * FROM _change_savings(change, _bigquery_ways(
    demand, dependencies, terms, $growth, $current_cu, $current_max_cu, $edition, $term_months, $max_delay, $on_time, task_timeline,
    metering, prices, offers, change
  ), terms)
);
