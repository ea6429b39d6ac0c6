-- The history as every planning function sees it: the work to serve, and by when.
--
-- It takes out what is billed pay-as-you-go, counts memory, fills in missing CPU, undoes throttling, gives each task a
-- deadline, and sets aside what should not set a subscription. A function that is given this table does none of it again.
-- tags: replay, sizing
-- skip if column: cu_seconds
-- always takes args: yes
-- tasks: the history; all its columns pass through
-- current_cu: the CU reserved while the history was recorded, which the quotas were drawn up for
-- window_start: when the nightly batch may begin; 01:00, unless the batch plainly runs at other hours
-- window_end: when it must have ended; 06:00, with the same exception
-- max_delay: how much later than it did a task outside the batch may end
-- payg_projects: projects that run pay-as-you-go today, beside those on the pay-as-you-go quota
-- move_to_payg: projects that run on the subscription today, to try on pay-as-you-go
-- move_from_payg: projects that run pay-as-you-go today, to try on the subscription
-- one_offs: set_aside or count: whether a backfill or a rare day's large one-off work is left out of the sizing
-- target_wait: how long 95% of the ad-hoc tasks may wait. Where there is no batch, it is by default what they did wait
-- policy: fifo, fair, backfill or strict_backfill, for the groups that name none; by default fifo, and on Slurm a backfill
-- priorities: whether a larger priority_weight is served first; by default where the platform does so, which MaxCompute doesn't
-- missing_cores: the cores to assume for a task without CPU, if its job has no other to go by
-- missing_gb_per_core: the GB for each core to assume for a task without memory, if its job has no other to go by
-- platform: the platform to plan for. It picks that platform's tasks, or takes all of them if none is its own
-- deadlines: your own deadlines, by project, job, owner or task_type
-- quotas: the groups that the history was recorded under
-- quota_projects: each project's group
-- dependencies: which tasks wait for which
-- current_elastic: the daily schedule of elastic CU that is owned today
-- offers: what each platform sells
-- capacity_history: the CU that were reserved from each time on, if the history spans a resize
-- returns *: the columns of tasks. start_time, end_time and submit_time are the estimate on ample CU, and due_time is the
--   deadline that a purchase must meet
-- returns cu_seconds: the work to serve: the larger of the task's CPU and its memory, in CU; 0 if on_payg
-- returns recorded_cu_seconds: the work that it took from the subscription as recorded; NULL if was_on_payg
-- returns memory_cu_seconds: its memory, in CU-seconds
-- returns is_cpu_estimated: whether its CPU was missing and was filled in
-- returns was_on_payg, on_payg: whether it was billed pay-as-you-go, and whether it is billed so in the plan
-- returns uses_priority: whether a replay follows its priority_weight
-- returns cores_per_cu: the cores of a node, where the offers give them. A CU is then one node
-- returns recorded_start_time, recorded_end_time, recorded_submit_time: its times as recorded
-- returns waited_seconds, stretch, assumed_stretch, has_stages, assumed_width: the correction for throttling; see unthrottle
-- returns class: batch, frequent, recurring or ad_hoc
-- returns promised_time, due_rule: when the task should end, and which rule says so
-- returns plan_day: the day that is late if the task is late
-- returns usual_start, late_start_seconds: when a daily job usually starts on that day, and how much later its night began
-- returns window_start, window_end: the batch window that was used; NULL if there is no batch
-- returns throttling_margin: what a replay multiplies the work by, from 1 to 1.025; it rises with the throttled share of the work
-- returns set_aside: why the task doesn't count: backfill, one_off or pay_as_you_go; NULL if it counts
-- example: SELECT job_name, class, due_time, set_aside FROM demand(current_cu => 100, platform => 'maxcompute') LIMIT 10
CREATE FUNCTION demand(
  tasks TABLE (task_id VARCHAR, start_time TIMESTAMP, end_time TIMESTAMP, cpu_seconds DOUBLE),
  current_cu DOUBLE DEFAULT NULL CHECK ($current_cu IS NULL OR $current_cu > 0),
  window_start TIME DEFAULT NULL,
  window_end TIME DEFAULT NULL,
  max_delay INTERVAL DEFAULT '30 minutes' CHECK (to_seconds($max_delay) >= 0),
  payg_projects VARCHAR[] DEFAULT [],
  move_to_payg VARCHAR[] DEFAULT [],
  move_from_payg VARCHAR[] DEFAULT [],
  one_offs VARCHAR DEFAULT 'set_aside' CHECK (lower($one_offs) IN ('set_aside', 'count')),
  target_wait INTERVAL DEFAULT NULL,
  policy VARCHAR DEFAULT NULL,
  priorities BOOLEAN DEFAULT NULL,
  missing_cores DOUBLE DEFAULT NULL,
  missing_gb_per_core DOUBLE DEFAULT NULL,
  platform VARCHAR DEFAULT NULL,
  deadlines TABLE,
  quotas TABLE,
  quota_projects TABLE,
  dependencies TABLE,
  current_elastic TABLE,
  offers TABLE,
  capacity_history TABLE
) RETURNS TABLE RETURN (
  WITH edge AS MATERIALIZED (SELECT * FROM dependencies),
  sized_task AS MATERIALIZED (
    SELECT * REPLACE (coalesce($priorities, uses_priority) AS uses_priority)
    FROM _with_cu_seconds(
      _in_listed_queues(_on_platform(tasks, $platform), quotas), $missing_cores, $missing_gb_per_core, offers, $payg_projects,
      $move_to_payg, $move_from_payg
    )
  ),
  task AS MATERIALIZED (
    SELECT * FROM _numbered_tasks(
      unthrottle(
        sized_task, $current_cu, _quotas_within(quotas, $current_cu), quota_projects, edge, current_elastic, $policy,
        capacity_history => capacity_history
      )
    )
  ),
  promise AS MATERIALIZED (
    SELECT * FROM _promises(_without_reused_names(task), $window_start, $window_end, $max_delay, deadlines, edge, $target_wait)
  ),
  one_off AS MATERIALIZED (SELECT * FROM _one_offs(task, promise)),
  widest AS (
    SELECT * FROM _widest_job((
      SELECT * FROM task LEFT ANTI JOIN (SELECT * FROM one_off WHERE lower($one_offs) = 'set_aside' AND _one_off_reason IS NOT NULL)
        ON _one_off_row = _row_number
    ), promise)
  ),
  -- The correction for throttling errs either way, and too few CU cost more than too many. A recorded wait is no estimate.
  margin AS (
    SELECT 1 + 0.025 * least(10 * coalesce(
      sum(recorded_cu_seconds) FILTER (WHERE (waited_seconds > 60 AND submit_time IS NULL) OR stretch > 1.1) / nullif(sum(recorded_cu_seconds), 0), 0
    ), 1) AS _margin
    FROM task
  )
  SELECT * EXCEPT (_margin, _widest_row, _one_off_row, _one_off_reason, _row_number) REPLACE (
      -- It may wait as long as it must, but it has to run.
      CASE WHEN _row_number = _widest_row THEN 'widest' ELSE due_rule END AS due_rule,
      CASE WHEN _row_number = _widest_row THEN add_seconds(due_time, 365 * 86400) ELSE due_time END AS due_time
    ),
    _margin AS throttling_margin,
    CASE
      WHEN lower($one_offs) = 'set_aside' AND _one_off_reason IS NOT NULL THEN _one_off_reason
      WHEN on_payg THEN 'pay_as_you_go'
    END AS set_aside
  FROM margin CROSS JOIN (SELECT max(_widest_row) AS _widest_row FROM widest) CROSS JOIN (
    SELECT * FROM one_off RIGHT JOIN _with_promises(task, promise) ON _one_off_row = _row_number
  )
);
