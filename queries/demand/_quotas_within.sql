-- The quotas, scaled down if their minimums don't fit in the total.
CREATE FUNCTION _quotas_within(
  quotas TABLE (min_cu DOUBLE, max_cu DOUBLE, from_time TIME DEFAULT NULL),
  total_cu DOUBLE
) RETURNS TABLE RETURN (
  WITH plans AS (SELECT sum(min_cu) AS cu FROM quotas GROUP BY coalesce(to_seconds(from_time), 0)),
  fit AS (SELECT max(cu) AS _assigned_cu, least(1, $total_cu / nullif(max(cu), 0)) AS _scale FROM plans)
  SELECT * EXCEPT (_assigned_cu, _scale) REPLACE (min_cu * _scale AS min_cu, max_cu * _scale AS max_cu)
  FROM quotas CROSS JOIN fit
  WHERE warn_if(_scale < 1 - 1e-9, concat(
    'the minimums of the quotas add up to ', replace(concat(_assigned_cu, ' CU'), '.0 ', ' '),
    ', above current_cu, so they are scaled down to fit'
  ))
);
