-- For each change, the row of _bigquery_ways that plan would recommend.
-- must_have_one: whether it is refused if there is none for the history as it is
CREATE FUNCTION _cheapest_slot_ways(ways TABLE, must_have_one BOOLEAN DEFAULT true) RETURNS TABLE RETURN (
  WITH way AS MATERIALIZED (SELECT *, coalesce(is_eligible, false) AND monthly_cost IS NOT NULL AS may_win FROM ways)
  SELECT way.* FROM (
    SELECT 1 FROM way WHERE change = 0
    HAVING fail_if(
      $must_have_one AND (bool_or(may_win) IS NOT TRUE), concat('plan recommends nothing: ', max(reason) FILTER (WHERE method = 'pay_as_you_go'))
    )
  ) CROSS JOIN way
  WHERE may_win QUALIFY row_number() OVER (PARTITION BY change ORDER BY round(monthly_cost, 6), place) = 1
);
