-- Finds that the work will outgrow the reserved CU before more can be bought.
--
-- It replays the last four weeks to find what they need with no headroom, and grows that by the trend of `forecast`.
-- tags: check, sizing, forecast
-- needs: tasks
-- current_cu: the CU that are reserved
-- lead_days: how many days it takes to buy more
-- monthly_growth: how much the work grows each month, such as 0.03; by default what forecast finds
-- on_time: the share of days that must have no late task
-- policy: fifo, fair, backfill or strict_backfill, for the groups that name none
-- payg_projects: projects that run pay-as-you-go, beside those on the pay-as-you-go quota
-- priorities: whether a larger priority_weight is served first; by default where the platform does so, which MaxCompute doesn't
-- missing_cores: the cores to assume for a task without CPU, if its job has no other to go by
-- missing_gb_per_core: the GB for each core to assume for a task without memory, if its job has no other to go by
-- window_start: when the nightly batch may begin; 01:00, unless the batch plainly runs at other hours
-- window_end: when it must have ended; 06:00, with the same exception
-- platform: the platform to check, if the tasks are of several
-- returns severity, rule, message: warning or skipped; headroom_runs_out or no_headroom; and the finding in words
-- returns day: the first day on which the CU are expected to be too few
-- returns needed_cu: the reserved CU that the work needs today
-- example: SELECT severity, rule, message FROM check_headroom(current_cu => 100, platform => 'maxcompute')
CREATE FUNCTION check_headroom(
  tasks TABLE (start_time TIMESTAMP, end_time TIMESTAMP, cpu_seconds DOUBLE DEFAULT NULL, platform VARCHAR DEFAULT NULL),
  current_cu DOUBLE DEFAULT NULL CHECK ($current_cu IS NULL OR $current_cu > 0),
  lead_days BIGINT DEFAULT 30 CHECK ($lead_days BETWEEN 1 AND 3660),
  monthly_growth DOUBLE DEFAULT NULL CHECK ($monthly_growth IS NULL OR $monthly_growth BETWEEN 0 AND 0.5),
  on_time DOUBLE DEFAULT 1.0 CHECK ($on_time > 0 AND $on_time <= 1),
  policy VARCHAR DEFAULT NULL,
  payg_projects VARCHAR[] DEFAULT [],
  priorities BOOLEAN DEFAULT NULL,
  missing_cores DOUBLE DEFAULT NULL,
  missing_gb_per_core DOUBLE DEFAULT NULL,
  window_start TIME DEFAULT NULL,
  window_end TIME DEFAULT NULL,
  platform VARCHAR DEFAULT NULL
) RETURNS TABLE RETURN (
  WITH obstacle AS MATERIALIZED (
    SELECT CASE
      WHEN $current_cu IS NULL THEN 'Needs the CU that are reserved: give --arg current_cu=N.'
      WHEN count(cpu_seconds) = 0 THEN 'Needs tasks that record their CPU.'
      WHEN bool_and(lower(platform) IN ('bigquery', 'snowflake')) THEN 'Capacity on this platform scales by itself.'
      WHEN count(DISTINCT _local_date(end_time)) < 14 THEN 'Needs 14 days of tasks, to see how they grow.'
    END AS message
    FROM tasks
  )
  SELECT * FROM _only_if(
    (SELECT 1 FROM obstacle WHERE message IS NULL),
    (SELECT * FROM _headroom_findings(
      demand(
        tasks, $current_cu, $window_start, $window_end, payg_projects => $payg_projects, policy => $policy, priorities => $priorities,
        missing_cores => $missing_cores, missing_gb_per_core => $missing_gb_per_core, platform => $platform
      ), $current_cu, $lead_days, $monthly_growth, $on_time, $policy
    )),
    (SELECT '' AS severity, '' AS rule, '' AS message, CAST(NULL AS DATE) AS day, 0 AS needed_cu)
  )
  UNION ALL BY NAME
  SELECT 'skipped' AS severity, message FROM obstacle WHERE message IS NOT NULL
);
