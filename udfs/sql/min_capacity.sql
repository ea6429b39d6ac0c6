-- The least whole number of CU on which the tasks meet their due times, found by replay.
--
-- More CU can make a task later, so the result is also tried with up to a fifth more. A task that is late even on unlimited
-- CU gets a later due time, and still needs its CU.
-- tags: replay, sizing
-- tasks: a result of demand, or any tasks with due_time
-- on_time: the share of days that must have no late task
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
-- returns total_cu: the least CU that are enough
-- returns days, days_on_time: the number of days that were replayed, and of those that are on time on total_cu
-- returns unfixable_tasks: the number of tasks that are late even on unlimited CU
-- returns binding_task, binding_day, binding_job: the task that is late on one CU fewer, with its day and its job
-- example: SELECT total_cu, binding_job, binding_day FROM min_capacity(demand(platform => 'maxcompute'), growth => 1.2)
CREATE FUNCTION min_capacity(
  tasks TABLE,
  on_time DOUBLE DEFAULT 1.0 CHECK ($on_time > 0 AND $on_time <= 1),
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
    _row['unfixable_tasks'] AS unfixable_tasks, _row['binding_task'] AS binding_task, _row['binding_day'] AS binding_day,
    _row['binding_job'] AS binding_job
  FROM (
    SELECT unnest(_min_capacity(model, $on_time)) AS _row
    FROM _replay_model(
      _with_cu_seconds(tasks), $current_cu, quotas, quota_projects, dependencies, elastic, $policy, $growth, $speedup,
      $max_gap, $max_job_cu, $priorities
    )
  )
);
