-- Replays a history on another number of CU: when each task would have been ready, started and ended.
--
-- A task's work is the larger of its CPU and its memory, in CU. It must do that at no more than its ceiling: its
-- max_cores, or else its recorded average. It is ready at its recorded start, or when its parents have ended. A group gets
-- its minimum and borrows idle CU up to its maximum. With ample CU a replay reproduces the history.
-- tags: replay
-- tasks: needs task_id, start_time, end_time and cpu_seconds
-- total_cu: the CU to replay on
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
-- returns task_id, project, job: as in tasks
-- returns quota: the group in which the task is replayed
-- returns ready_time, start_time, end_time: when it is ready, first gets CU, and ends in the replay
-- returns delay_seconds: the replayed end minus the recorded one
-- example: SELECT project, max(delay_seconds) AS worst_delay_seconds FROM replay(tasks, 100) GROUP BY project
CREATE FUNCTION replay(
  tasks TABLE,
  total_cu DOUBLE CHECK ($total_cu >= 0),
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
  SELECT _row['task_id'] AS task_id, _row['project'] AS project, _row['job'] AS job, _row['quota'] AS quota,
    _row['ready_time'] AS ready_time, _row['start_time'] AS start_time, _row['end_time'] AS end_time,
    _row['delay_seconds'] AS delay_seconds
  FROM (
    SELECT unnest(_replay(model)) AS _row
    FROM _replay_model(
      _with_cu_seconds(tasks, 0, 0), $total_cu, quotas, quota_projects, dependencies, elastic, $policy, $growth, $speedup,
      $max_gap, $max_job_cu, $priorities
    )
  )
);
