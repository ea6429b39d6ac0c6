-- One row: the queries that have a size, packed for the kernels.
-- queries: a result of _warehouse_queries
-- growth: what each query's length is multiplied by
CREATE FUNCTION _warehouse_model(queries TABLE, growth DOUBLE DEFAULT 1) RETURNS TABLE RETURN (
  SELECT {
      queries: array_agg({
        warehouse: warehouse, row_number: row_number, parent_row: parent_row, ready_time: ready_time, lag_seconds: lag_seconds,
        seconds: seconds * $growth, credits_an_hour: credits_an_hour, low_exponent: low_exponent, high_exponent: high_exponent,
        due_time: due_time, plan_day: plan_day, is_ad_hoc: is_ad_hoc
      }),
      until_time: max(end_time)
    } AS model,
    min(ready_time) AS from_time
  FROM queries WHERE credits_an_hour IS NOT NULL
);
