-- The groups as a replay has them in each part of the day: scaled from one total to another, each with its elastic CU.
CREATE FUNCTION _quotas_by_period(
  quotas TABLE (
    quota VARCHAR,
    min_cu DOUBLE,
    max_cu DOUBLE,
    is_default BOOLEAN DEFAULT NULL,
    exclusive BOOLEAN DEFAULT NULL,
    policy VARCHAR DEFAULT NULL,
    from_time TIME DEFAULT NULL,
    elastic_weight DOUBLE DEFAULT NULL
  ),
  elastic TABLE (from_time TIME, cu DOUBLE),
  from_cu DOUBLE,
  total_cu DOUBLE
) RETURNS TABLE RETURN (
  WITH packed_quotas AS (
    SELECT array_agg({
      quota: quota, min_cu: min_cu, max_cu: max_cu, is_default: is_default, exclusive: exclusive, policy: policy,
      from_time: from_time, elastic_weight: elastic_weight
    }) AS quota_rows
    FROM quotas
  ),
  packed_elastic AS (SELECT array_agg({from_time: from_time, cu: cu}) AS elastic_rows FROM elastic)
  SELECT _row['from_time'] AS from_time, _row['plan_from_time'] AS plan_from_time, _row['quota'] AS quota,
    _row['is_default'] AS is_default, _row['min_cu'] AS min_cu, _row['max_cu'] AS max_cu, _row['elastic_cu'] AS elastic_cu
  FROM (
    SELECT unnest(_quota_periods({quotas: quota_rows, elastic: elastic_rows, from_cu: $from_cu, total_cu: $total_cu})) AS _row
    FROM packed_quotas, packed_elastic
  )
);
