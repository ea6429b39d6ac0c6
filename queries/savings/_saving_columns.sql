-- No rows, and the columns of savings.
CREATE FUNCTION _saving_columns(
  saving TABLE (
    action VARCHAR, target VARCHAR, reserved_cu DOUBLE, monthly_saving DOUBLE, reason VARCHAR, project VARCHAR, job VARCHAR,
    elastic_cu_hours DOUBLE, needed_cu DOUBLE, monthly_cost DOUBLE, currency VARCHAR, unit VARCHAR
  ) DEFAULT NULL
) RETURNS TABLE RETURN (SELECT * FROM saving);
