-- What each platform sells. An `offers` source overrides it, cell by cell.
SELECT platform, offer, unit, CAST(gb_per_unit AS DOUBLE) AS gb_per_unit, CAST(least_units AS DOUBLE) AS least_units,
  CAST(step_units AS DOUBLE) AS step_units, CAST(most_units AS DOUBLE) AS most_units, term_months, price_items,
  most_groups, uses_priority, quota_pattern, currency, edition
FROM (VALUES
  ('maxcompute', 'reserved', 'CU', 4, 50, 1, NULL, 1, 'reserved_cu', 100, false, NULL, 'CNY', NULL),
  ('maxcompute', 'reserved_1y', 'CU', 4, 50, 1, NULL, 12, 'reserved_cu_1y', NULL, NULL, NULL, 'CNY', NULL),
  ('maxcompute', 'elastic', 'CU', 4, 50, 50, 10000, NULL, 'elastic_cu', NULL, NULL, NULL, 'CNY', NULL),
  (
    'maxcompute', 'pay_as_you_go', NULL, 4, NULL, NULL, NULL, NULL,
    'sql, sql_external, read_low_frequency, read_long_term, mapreduce, spark', NULL, NULL,
    '(?i)payasyougo|后付费|按量付费', 'CNY', NULL
  ),

  ('bigquery', 'pay_as_you_go', 'TiB', NULL, NULL, NULL, NULL, NULL, 'bigquery_tib', NULL, NULL, NULL, 'USD', NULL),
  ('bigquery', 'elastic_standard', 'slot', NULL, 50, 50, 1600, NULL, 'slot_standard', NULL, NULL, NULL, 'USD', 'standard'),
  ('bigquery', 'elastic_enterprise', 'slot', NULL, 50, 50, NULL, NULL, 'slot_enterprise', NULL, NULL, NULL, 'USD', 'enterprise'),
  ('bigquery', 'reserved_enterprise_1y', 'slot', NULL, 50, 50, NULL, 12, 'slot_enterprise_1y', NULL, NULL, NULL, 'USD', 'enterprise'),
  ('bigquery', 'reserved_enterprise_3y', 'slot', NULL, 50, 50, NULL, 36, 'slot_enterprise_3y', NULL, NULL, NULL, 'USD', 'enterprise'),
  ('bigquery', 'elastic_enterprise_plus', 'slot', NULL, 50, 50, NULL, NULL, 'slot_enterprise_plus', NULL, NULL, NULL, 'USD', 'enterprise_plus'),
  ('bigquery', 'reserved_enterprise_plus_1y', 'slot', NULL, 50, 50, NULL, 12, 'slot_enterprise_plus_1y', NULL, NULL, NULL, 'USD', 'enterprise_plus'),
  ('bigquery', 'reserved_enterprise_plus_3y', 'slot', NULL, 50, 50, NULL, 36, 'slot_enterprise_plus_3y', NULL, NULL, NULL, 'USD', 'enterprise_plus'),

  ('snowflake', 'pay_as_you_go_standard', 'credit', NULL, NULL, NULL, NULL, NULL, 'credit_standard', NULL, NULL, NULL, 'USD', 'standard'),
  ('snowflake', 'pay_as_you_go_enterprise', 'credit', NULL, NULL, NULL, NULL, NULL, 'credit_enterprise', NULL, NULL, NULL, 'USD', 'enterprise'),
  ('snowflake', 'pay_as_you_go_business_critical', 'credit', NULL, NULL, NULL, NULL, NULL, 'credit_business_critical', NULL, NULL, NULL, 'USD', 'business_critical')
) AS listed (
  platform, offer, unit, gb_per_unit, least_units, step_units, most_units, term_months, price_items, most_groups,
  uses_priority, quota_pattern, currency, edition
)
