-- The rows of elastic_schedule for a model, within a platform's rules.
CREATE FUNCTION _cheapest_elastic(model TABLE, rules TABLE, on_time DOUBLE) RETURNS TABLE RETURN (
  SELECT _row['from_time'] AS from_time, _row['cu'] AS cu, _row['hours'] AS hours, _row['reserved_cu'] AS reserved_cu
  FROM (
    SELECT unnest(_elastic_schedule(
      model, round_up(least_cu), round_up(elastic_step_cu), round_up(most_elastic_cu), price_ratio, $on_time
    )) AS _row
    FROM (SELECT * FROM rules WHERE elastic_step_cu IS NOT NULL) CROSS JOIN model
  )
);
