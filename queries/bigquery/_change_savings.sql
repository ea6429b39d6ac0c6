-- The changes that lower BigQuery's bill, with the columns of savings.
-- ways: a result of _bigquery_ways for those changes
CREATE FUNCTION _change_savings(changes TABLE, ways TABLE, terms TABLE) RETURNS TABLE RETURN (
  WITH best AS (
    SELECT *, max(CASE WHEN change = 0 THEN monthly_cost END) OVER () - monthly_cost AS monthly_saving FROM _cheapest_slot_ways(ways)
  )
  SELECT action, target, reserved_cu, monthly_saving,
    concat(words, '. Then choose ', CASE WHEN method = 'pay_as_you_go' THEN 'on demand: ' END, reason, '.') AS reason,
    project, job, elastic_cu_hours, needed_cu, monthly_cost, currency, unit
  FROM (SELECT currency, unit FROM terms) CROSS JOIN changes JOIN best ON best.change = changes.change WHERE monthly_saving >= 0.005
);
