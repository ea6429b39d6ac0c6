-- The vendors' list prices: BigQuery's for the US, and Snowflake's for AWS in the US. A `prices` source overrides them by
-- item and currency. One without a date is unconfirmed.
SELECT item, currency, price, unit, CAST(as_of AS DATE) AS as_of
FROM (VALUES
  ('reserved_cu', 'CNY', 150.0, 'CU-month of 30 days', '2026-12-25'),
  ('reserved_cu', 'USD', 22.0, 'CU-month of 30 days', '2026-12-25'),
  ('elastic_cu', 'CNY', 0.315, 'CU-hour', '2026-12-25'),
  ('elastic_cu', 'USD', 0.0488, 'CU-hour', '2026-12-25'),
  ('sql', 'CNY', 0.3, 'GiB read x complexity', '2026-12-25'),
  ('sql', 'USD', 0.0438, 'GiB read x complexity', '2026-12-25'),
  ('sql_external', 'CNY', 0.03, 'GiB read from an external table', '2026-12-25'),
  ('sql_external', 'USD', 0.0044, 'GiB read from an external table', '2026-12-25'),
  ('read_low_frequency', 'CNY', 0.04, 'GiB read', NULL),
  ('read_low_frequency', 'USD', 0.006191, 'GiB read', '2026-12-25'),
  ('read_long_term', 'CNY', 0.522, 'GiB read', NULL),
  ('read_long_term', 'USD', 0.080793, 'GiB read', '2026-12-25'),
  ('mapreduce', 'CNY', 0.46, 'core-hour', '2019-12-31'),
  ('mapreduce', 'USD', 0.069, 'core-hour', '2026-12-25'),
  ('spark', 'CNY', 0.66, 'billed hour', '2019-12-31'),
  ('spark', 'USD', 0.1041, 'billed hour', '2026-12-25'),
  ('storage_standard', 'CNY', 0.004, 'GB-day', '2026-12-25'),
  ('storage_standard', 'USD', 0.0006, 'GB-day', '2026-12-25'),
  ('storage_low_frequency', 'CNY', 0.00267, 'GB-day', NULL),
  ('storage_low_frequency', 'USD', 0.000412, 'GB-day', '2026-12-25'),
  ('storage_long_term', 'CNY', 0.0011, 'GB-day', NULL),
  ('storage_long_term', 'USD', 0.00017, 'GB-day', '2026-12-25'),

  ('bigquery_tib', 'USD', 6.25, 'TiB billed', '2026-12-25'),
  ('slot_standard', 'USD', 0.04, 'slot-hour', '2026-12-25'),
  ('slot_enterprise', 'USD', 0.06, 'slot-hour', NULL),
  ('slot_enterprise_1y', 'USD', 0.048, 'slot-hour', NULL),
  ('slot_enterprise_3y', 'USD', 0.036, 'slot-hour', NULL),
  ('slot_enterprise_plus', 'USD', 0.1, 'slot-hour', NULL),
  ('slot_enterprise_plus_1y', 'USD', 0.08, 'slot-hour', NULL),
  ('slot_enterprise_plus_3y', 'USD', 0.06, 'slot-hour', NULL),

  ('credit_standard', 'USD', 2.0, 'credit', NULL),
  ('credit_enterprise', 'USD', 3.0, 'credit', NULL),
  ('credit_business_critical', 'USD', 4.0, 'credit', NULL)
) AS listed (item, currency, price, unit, as_of)
