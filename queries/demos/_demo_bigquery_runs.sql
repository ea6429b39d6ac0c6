-- The made-up jobs of the BigQuery demo: 14 days of three projects. Each job has a wide first third, and a narrow rest.
--
-- The warehouse loads at night and feeds dashboards all day, in a reservation. The data scientists compute much on few bytes,
-- in the same reservation. Marketing scans much with few slots, on demand.
WITH habit AS (
  SELECT * FROM (VALUES
    -- project, query, statement, first minute of the day, runs, minutes apart, seconds, wide slots, narrow slots, GiB
    ('warehouse', 'load_orders', 'MERGE', 70, 1, 0, 420, 560, 180, 2600),
    ('warehouse', 'build_sessions', 'INSERT', 90, 1, 0, 540, 480, 240, 3400),
    ('warehouse', 'daily_revenue', 'CREATE_TABLE_AS_SELECT', 110, 1, 0, 180, 320, 90, 900),
    ('warehouse', 'sales_dashboard', 'SELECT', 480, 20, 30, 9, 130, 30, 45),
    ('science', 'train_features', 'CREATE_TABLE_AS_SELECT', 195, 1, 0, 600, 580, 430, 12),
    ('science', NULL, 'SELECT', 610, 4, 95, 45, 380, 120, 3),
    ('marketing', 'campaign_scan', 'SELECT', 550, 6, 90, 15, 90, 20, 380)
  ) AS habit (project_id, query, statement_type, first_minute, runs, minutes_apart, seconds, wide_slots, narrow_slots, gib)
),
run AS (
  SELECT *, (day * 7 + run * 3 + first_minute) % 11 AS wobble
  FROM (SELECT unnest(range(14)) AS day) CROSS JOIN (SELECT *, unnest(range(runs)) AS run FROM habit)
)
SELECT project_id, query, statement_type, concat('job_', day, '_', first_minute, '_', run) AS job_id,
  CASE WHEN project_id <> 'marketing' THEN 'admin:US.main' END AS reservation_id,
  -- From 2 March 2026, in the demos' time zone of UTC+8.
  1772380800 + 86400 * day + 60 * (first_minute + run * minutes_apart) AS start_second, seconds, seconds / 3 AS wide_seconds,
  wide_slots - 3 * wobble AS wide_slots, narrow_slots - wobble AS narrow_slots, gib * (95 + wobble) * 10737418 AS bytes,
  query IS NULL AND wobble = 0 AS has_failed
FROM run
