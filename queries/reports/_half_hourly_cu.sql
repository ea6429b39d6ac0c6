-- The CU that one row of plan has in each half hour of the day; NULL for pay-as-you-go.
CREATE FUNCTION _half_hourly_cu(way TABLE) RETURNS TABLE RETURN (
  WITH slot AS (SELECT unnest(range(0, 86400, 1800)) AS slot_seconds),
  period AS (SELECT unnest(elastic_from) AS from_time, unnest(elastic_cu) AS cu FROM way)
  SELECT slot_seconds,
    nullif(max(reserved_cu), 0) + coalesce(first_value(cu ORDER BY (86400 + slot_seconds - to_seconds(from_time)) % 86400), 0) AS cu
  FROM way CROSS JOIN slot LEFT JOIN period ON true
  GROUP BY slot_seconds
);
