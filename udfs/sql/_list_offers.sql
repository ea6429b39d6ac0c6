-- What each platform sells. An `offers` source overrides it, cell by cell.
SELECT platform, offer, unit, CAST(gb_per_unit AS DOUBLE) AS gb_per_unit, CAST(least_units AS DOUBLE) AS least_units,
  CAST(step_units AS DOUBLE) AS step_units, CAST(most_units AS DOUBLE) AS most_units, term_months, price_items,
  most_groups, uses_priority, quota_pattern
FROM (VALUES
  ('maxcompute', 'reserved', 'CU', 4, 50, 1, NULL, 1, 'reserved_cu', 100, false, NULL),
  ('maxcompute', 'elastic', 'CU', 4, 50, 50, 10000, NULL, 'elastic_cu', NULL, NULL, NULL),
  (
    'maxcompute', 'pay_as_you_go', NULL, 4, NULL, NULL, NULL, NULL,
    'sql, sql_external, read_low_frequency, read_long_term, mapreduce, spark', NULL, NULL,
    '(?i)payasyougo|后付费|按量付费'
  )
) AS listed (
  platform, offer, unit, gb_per_unit, least_units, step_units, most_units, term_months, price_items, most_groups,
  uses_priority, quota_pattern
)
