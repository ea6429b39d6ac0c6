-- The slots that a BigQuery reservation would be billed for: a row for each change, ending at the baseline.
--
-- The jobs share the slots equally by project and then by job, and slow down at max_slots. The autoscaler rounds each second's
-- peak up to 50 slots, and holds each rise for 60 seconds. Load, copy and extract jobs outside a reservation take no slots.
-- tags: bigquery, replay
-- tasks: the jobs; cpu_seconds is their slot time
-- baseline: the slots that are always billed: 0, or a multiple of 50
-- max_slots: the reservation's maximum size, which includes the baseline: a multiple of 50
-- fluid: whether the reservation has fluid scaling, which holds no rise
-- growth: what each job's slots are multiplied by
-- task_timeline: when within its life each job used its slots. A job without one runs at its average
-- dependencies: which jobs wait for which
-- returns at_time, slots: from when on how many slots are billed
-- example: SELECT at_time, slots FROM simulate_slots(tasks, 50, 200) LIMIT 10
CREATE FUNCTION simulate_slots(
  tasks TABLE (task_id VARCHAR, start_time TIMESTAMP, end_time TIMESTAMP, cpu_seconds DOUBLE, project VARCHAR DEFAULT NULL),
  baseline DOUBLE CHECK ($baseline >= 0),
  max_slots DOUBLE CHECK ($max_slots > 0 AND $max_slots <= 1e9),
  fluid BOOLEAN DEFAULT false CHECK ($fluid IS NOT NULL),
  growth DOUBLE DEFAULT 1 CHECK ($growth > 0 AND $growth <= 1e6),
  task_timeline TABLE,
  dependencies TABLE
) RETURNS TABLE RETURN (
  WITH job AS MATERIALIZED (
    SELECT 0 AS scenario, task_id, coalesce(project, '(no project)') AS project, start_time, end_time,
      CASE WHEN is_free THEN 0 ELSE greatest(cpu_seconds, 0) END AS slot_seconds
    FROM _with_reservation(finished_tasks(tasks), false)
    WHERE count_rows_if(cpu_seconds IS NULL AND NOT is_free, 'tasks without CPU, counted as no work')
  ),
  rules AS MATERIALIZED (
    SELECT {step_cu: step_slots, hold_seconds: CASE WHEN $fluid THEN 0 ELSE hold_seconds END, period_seconds: 1} AS rules
    FROM _bigquery_rules() CROSS JOIN (SELECT sum(slot_seconds) AS work, count(*) - count(DISTINCT task_id) AS repeats FROM job)
    WHERE fail_if($baseline > $max_slots, 'max_slots includes the baseline, so it must be at least that')
      AND fail_if(
        $baseline % step_slots <> 0 OR $max_slots % step_slots <> 0, concat('baseline and max_slots must be multiples of ', round_up(step_slots))
      )
      AND fail_if(coalesce(work, 0) = 0, 'there is no work to replay. Give finished jobs that have cpu_seconds, which is total_slot_ms in an export')
      AND fail_if(repeats > 0, 'a task_id is missing or is a duplicate. Give each task an id of its own')
  ),
  level AS (
    SELECT _row['at_time'] AS at_time, greatest(_row['cu'], $baseline) AS slots
    FROM (
      SELECT unnest(_billed_levels(model, rules)) AS _row
      FROM rules CROSS JOIN _slot_models(
        (SELECT job.* REPLACE ($growth * slot_seconds AS slot_seconds) FROM rules CROSS JOIN job), _slot_segments(job, task_timeline),
        dependencies, $max_slots, '0 seconds'
      )
    )
  )
  SELECT at_time, slots FROM level QUALIFY slots IS DISTINCT FROM lag(slots) OVER (ORDER BY at_time) ORDER BY at_time
);
