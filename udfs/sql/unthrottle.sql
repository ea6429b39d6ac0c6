-- The history as it would have run on ample CU, estimated from one that was recorded on a full cluster.
--
-- There, stretched tasks show low ceilings, time in the queue looks like a scheduled start, and tasks pushed past the
-- window look like daytime work. This undoes all three, but only where a group was saturated:
--   1. Each task's ceiling is fitted, so that under the policy it does its work between its recorded start and end.
--      One that was held all its life takes its job's usual ceiling, or else 1.6 times the most that it got.
--   2. A task that began just as CU came free in a saturated group was waiting. It was ready when its parents had
--      ended, or else between the tasks served before and after it, and no later than its job ever starts.
--   3. The tasks are laid out again at their ceilings, each after its parents.
-- Where submit_time is known, it tells the wait instead.
--
-- If the load shows that the cluster was full at fewer CU than current_cu, or current_cu is not given, that level is used,
-- with a warning. A current_cu or quotas on which over 5% of the work can't have run are refused.
-- tags: replay
-- skip if column: recorded_end_time
-- tasks: needs task_id, start_time, end_time and cpu_seconds; all its columns pass through
-- current_cu: the CU that the history was recorded on
-- quotas: the groups that it was recorded under
-- quota_projects: each project's group
-- dependencies: which tasks wait for which
-- elastic: the daily schedule of elastic CU that it was recorded under
-- policy: fifo, fair, backfill or strict_backfill, for the groups that name none; by default fifo, and on Slurm a backfill
-- max_gap: the longest pause after a parent that is taken for the scheduler's delay, not for a schedule
-- priorities: whether a larger priority_weight is served first; by default where the platform does so, which MaxCompute doesn't
-- capacity_history: the CU that were reserved from each time on, if the history spans a resize
-- returns *: the columns of tasks, with the estimate in start_time, end_time and submit_time
-- returns recorded_start_time, recorded_end_time, recorded_submit_time: those times as recorded
-- returns waited_seconds: how long the task is found to have waited for CU before it started
-- returns stretch: the recorded duration divided by the estimated one
-- returns assumed_stretch: the factor in stretch that is only assumed, because no run of the job shows it
-- returns has_stages: tells a replay that the task is wide for only a part of its life
-- returns assumed_width: how many times its average cores that part is taken to use, where max_cores is unknown
-- example: SELECT task_id, waited_seconds, stretch FROM unthrottle(current_cu => 100) ORDER BY stretch DESC LIMIT 10
CREATE FUNCTION unthrottle(
  tasks TABLE (
    task_id VARCHAR,
    start_time TIMESTAMP,
    end_time TIMESTAMP,
    cpu_seconds DOUBLE,
    submit_time TIMESTAMP DEFAULT NULL
  ),
  current_cu DOUBLE DEFAULT NULL CHECK ($current_cu IS NULL OR $current_cu > 0),
  quotas TABLE,
  quota_projects TABLE,
  dependencies TABLE,
  elastic TABLE (from_time TIME, cu DOUBLE) DEFAULT current_elastic,
  policy VARCHAR DEFAULT NULL,
  max_gap INTERVAL DEFAULT '1 minute',
  priorities BOOLEAN DEFAULT NULL,
  capacity_history TABLE
) RETURNS TABLE RETURN (
  WITH corrections AS (
    SELECT _row['task_id'] AS _task_id, _row['start_time'] AS _start_time, _row['end_time'] AS _end_time,
      _row['waited_seconds'] AS _waited_seconds, _row['stretch'] AS _stretch, _row['ready_time'] AS _ready_time,
      _row['has_stages'] AS _has_stages, _row['assumed_stretch'] AS _assumed_stretch, _row['assumed_width'] AS _assumed_width
    FROM (
      SELECT unnest(_unthrottle(model, resizes)) AS _row
      FROM _packed_resizes(capacity_history), _replay_model(
        _with_trusted_submissions(_with_cu_seconds(tasks, 0, 0)), $current_cu, quotas, quota_projects, dependencies, elastic, $policy, 1, 1,
        $max_gap, NULL, $priorities
      )
    )
  )
  SELECT * EXCEPT (_task_id, _start_time, _end_time, _waited_seconds, _stretch, _ready_time, _has_stages, _assumed_stretch, _assumed_width) REPLACE (
      _unless_as_recorded(_start_time, start_time) AS start_time, _unless_as_recorded(_end_time, end_time) AS end_time,
      CASE WHEN submit_time IS NOT NULL THEN _unless_as_recorded(_ready_time, submit_time) END AS submit_time
    ),
    start_time AS recorded_start_time, end_time AS recorded_end_time,
    coalesce(_waited_seconds, 0) AS waited_seconds, coalesce(_stretch, 1) AS stretch,
    submit_time AS recorded_submit_time, coalesce(_has_stages, false) AS has_stages, coalesce(_assumed_stretch, 1) AS assumed_stretch,
    _assumed_width AS assumed_width
  FROM corrections RIGHT JOIN finished_tasks(tasks) ON _task_id = task_id
);
