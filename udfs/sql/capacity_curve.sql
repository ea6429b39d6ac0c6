-- How late the tasks are on each of several totals, by replay.
-- tags: replay, sizing
-- tasks: a result of demand, or any tasks with due_time
-- totals: the numbers of CU to try
-- current_cu: the total that the quotas were drawn up for; they are scaled to each total tried. Without it all
--   tasks share one pool
-- quotas: the groups; rows with one from_time are a plan, in force from that time of day
-- quota_projects: each project's group; else a task's own quota counts, if it is listed
-- dependencies: which tasks wait for which
-- elastic: from_time and cu, a daily schedule of CU added to the total and split among the groups
-- policy: fifo, fair, backfill or strict_backfill, for the groups that name none; by default fifo, and on Slurm a backfill
-- growth: multiplies each task's work and its ceiling
-- speedup: multiplies each task's ceiling
-- max_gap: the longest pause after a parent that is taken for the scheduler's delay, not for a schedule
-- max_job_cu: the most CU that one task may use
-- priorities: whether a larger priority_weight is served first; by default where the platform does so, which MaxCompute doesn't
-- returns total_cu: the total that was tried
-- returns days, days_on_time: the number of days that were replayed, and of those that were on time
-- returns late_tasks, worst_late_seconds: the number of late tasks, and how late the latest one is
-- returns utilization: the work divided by the CU on offer, from the first task's start to the last one's replayed end
-- returns unfixable_tasks: the number of tasks that are late even on unlimited CU, and so get a later due time
-- example: SELECT total_cu, days_on_time, late_tasks FROM capacity_curve(demand(platform => 'maxcompute'), [40, 60])
CREATE FUNCTION capacity_curve(
  tasks TABLE,
  totals DOUBLE[] DEFAULT [50, 60],
  current_cu DOUBLE DEFAULT NULL CHECK ($current_cu IS NULL OR $current_cu > 0),
  quotas TABLE,
  quota_projects TABLE,
  dependencies TABLE,
  elastic TABLE (from_time TIME, cu DOUBLE) DEFAULT NULL,
  policy VARCHAR DEFAULT NULL,
  growth DOUBLE DEFAULT 1,
  speedup DOUBLE DEFAULT 1,
  max_gap INTERVAL DEFAULT '1 minute',
  max_job_cu DOUBLE DEFAULT NULL,
  priorities BOOLEAN DEFAULT NULL
) RETURNS TABLE RETURN (
  SELECT _row['total_cu'] AS total_cu, _row['days'] AS days, _row['days_on_time'] AS days_on_time,
    _row['late_tasks'] AS late_tasks, _row['worst_late_seconds'] AS worst_late_seconds,
    _row['utilization'] AS utilization, _row['unfixable_tasks'] AS unfixable_tasks
  FROM (
    SELECT unnest(_capacity_curve(model, $totals)) AS _row
    FROM _replay_model(
      _with_cu_seconds(tasks), $current_cu, quotas, quota_projects, dependencies, elastic, $policy, $growth, $speedup,
      $max_gap, $max_job_cu, $priorities
    )
  )
  ORDER BY total_cu
);
