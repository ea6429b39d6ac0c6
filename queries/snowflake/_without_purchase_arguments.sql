-- The terms as they are, unless plan or savings was given an argument that has no meaning on Snowflake.
CREATE FUNCTION _without_purchase_arguments(
  terms TABLE, current_cu DOUBLE, current_max_cu DOUBLE, term_months BIGINT, monthly_growth DOUBLE, payg_projects VARCHAR[],
  move_to_payg VARCHAR[], move_from_payg VARCHAR[], policy VARCHAR, priorities BOOLEAN, ratio DOUBLE, missing_cores DOUBLE,
  missing_gb_per_core DOUBLE
) RETURNS TABLE RETURN (
  SELECT terms.* FROM terms, (
    SELECT concat_ws(', ',
      CASE WHEN $current_cu IS NOT NULL THEN 'current_cu' END, CASE WHEN $current_max_cu IS NOT NULL THEN 'current_max_cu' END,
      CASE WHEN $term_months IS NOT NULL THEN 'term_months' END, CASE WHEN $monthly_growth IS NOT NULL THEN 'monthly_growth' END,
      CASE WHEN cardinality($payg_projects) > 0 THEN 'payg_projects' END, CASE WHEN cardinality($move_to_payg) > 0 THEN 'move_to_payg' END,
      CASE WHEN cardinality($move_from_payg) > 0 THEN 'move_from_payg' END, CASE WHEN lower($policy) <> 'fifo' THEN 'policy' END,
      CASE WHEN $priorities THEN 'priorities' END, CASE WHEN $ratio <> 2 THEN 'ratio' END,
      CASE WHEN $missing_cores IS NOT NULL THEN 'missing_cores' END, CASE WHEN $missing_gb_per_core IS NOT NULL THEN 'missing_gb_per_core' END
    ) AS names
  )
  WHERE fail_if(names <> '', concat(
    'Snowflake reserves no capacity, so leave out ', names, '. Today''s settings go in the table warehouses, a contract''s price in ',
    'prices, and growth in headroom'
  ))
);
