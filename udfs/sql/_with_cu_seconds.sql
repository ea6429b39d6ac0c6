-- The finished tasks, with the work that each asks of a subscription: the larger of its CPU and its memory.
--
-- A rigid task holds its cores from start to end, whatever it uses of them. A task that is billed pay-as-you-go asks for
-- none, but stays, as others wait for it. Where the offers have cores_per_unit, a CU is one such node.
-- skip if column: cu_seconds
CREATE FUNCTION _with_cu_seconds(
  tasks TABLE (
    task_id VARCHAR,
    start_time TIMESTAMP,
    end_time TIMESTAMP,
    cpu_seconds DOUBLE,
    project VARCHAR DEFAULT NULL,
    job VARCHAR DEFAULT NULL,
    quota VARCHAR DEFAULT NULL,
    platform VARCHAR DEFAULT NULL,
    max_cores DOUBLE DEFAULT NULL,
    rigid BOOLEAN DEFAULT NULL
  ),
  missing_cores DOUBLE DEFAULT NULL,
  missing_gb_per_core DOUBLE DEFAULT NULL,
  offers TABLE,
  payg_projects VARCHAR[] DEFAULT [],
  move_to_payg VARCHAR[] DEFAULT [],
  move_from_payg VARCHAR[] DEFAULT []
) RETURNS TABLE RETURN (
  WITH timed_task AS (
    -- Slurm has no other kind of job than a rigid one.
    SELECT * EXCEPT (_own_platform) REPLACE (
        coalesce(platform, _own_platform) AS platform,
        coalesce(rigid, CASE WHEN lower(coalesce(platform, _own_platform)) = 'slurm' THEN true END) AS rigid
      ),
      CASE WHEN end_time = start_time THEN 1 ELSE seconds_between(start_time, end_time) END AS _seconds
    FROM _own_platform(offers) CROSS JOIN finished_tasks(tasks)
  ),
  task AS (
    SELECT * EXCEPT (_seconds) REPLACE (CASE
      WHEN rigid AND max_cores > 0 THEN max_cores * _seconds
      -- Rounded times must not make a task a little wider than the cores that it had.
      WHEN rigid AND abs(cpu_seconds / _seconds - round(cpu_seconds / _seconds)) < 0.01 * cpu_seconds / _seconds
        THEN round(cpu_seconds / _seconds) * _seconds
      ELSE cpu_seconds
    END AS cpu_seconds)
    FROM timed_task
  ),
  route AS MATERIALIZED (
    SELECT * FROM _payg_routes(
      (SELECT DISTINCT platform AS _platform, project AS _project, quota AS _quota FROM task),
      offers, $payg_projects, $move_to_payg, $move_from_payg
    )
  ),
  routed_task AS (
    SELECT * FROM route JOIN task
      ON (_platform IS NOT DISTINCT FROM platform) AND (_project IS NOT DISTINCT FROM project) AND (_quota IS NOT DISTINCT FROM quota)
  ),
  rate AS MATERIALIZED (
    SELECT * FROM _job_rates((SELECT * FROM routed_task WHERE NOT (_on_payg AND _was_on_payg)), $missing_cores, $missing_gb_per_core)
  ),
  rated_task AS (
    SELECT * EXCEPT (_platform, _project, _quota, _rated_platform, _rated_project, _rated_job, _cores)
        REPLACE (coalesce(cpu_seconds, _cores * seconds_between(start_time, end_time)) AS cpu_seconds),
      cpu_seconds IS NULL AS _lacks_cpu, cpu_seconds IS NULL AND coalesce(_cores > 0, false) AS _is_estimated
    FROM rate RIGHT JOIN routed_task
      ON (_rated_platform IS NOT DISTINCT FROM platform) AND (_rated_project IS NOT DISTINCT FROM project)
      AND (_rated_job IS NOT DISTINCT FROM job)
  ),
  sized_task AS (
    SELECT *, coalesce(memory_gb_seconds, cpu_seconds * _gb_per_core) / _gb_per_unit AS _memory_cu_seconds,
      cpu_seconds / coalesce(_cores_per_unit, 1) AS _cpu_cu_seconds
    FROM rated_task
    WHERE count_rows_if(_is_estimated, 'tasks without CPU, which is estimated from their duration')
      AND count_rows_if(coalesce(cpu_seconds, 0) = 0 AND NOT _on_payg AND _lacks_cpu, 'tasks without CPU, counted as no work')
      AND count_rows_if(memory_gb_seconds > 0 AND _gb_per_unit IS NULL, 'tasks whose memory is not counted, as offers has no gb_per_unit for their platform')
  )
  SELECT * EXCEPT (
      _uses_priority, _gb_per_cu, _gb_per_unit, _cores_per_unit, _gb_per_core, _was_on_payg, _on_payg, _is_estimated, _lacks_cpu,
      _cpu_cu_seconds, _memory_cu_seconds
    ),
    CASE WHEN _on_payg THEN 0 ELSE greatest(_cpu_cu_seconds, _memory_cu_seconds, 0) END AS cu_seconds,
    CASE WHEN NOT _was_on_payg THEN greatest(_cpu_cu_seconds, _memory_cu_seconds, 0) END AS recorded_cu_seconds,
    _memory_cu_seconds AS memory_cu_seconds, _is_estimated AS is_cpu_estimated,
    _was_on_payg AS was_on_payg, _on_payg AS on_payg,
    -- A task without a platform is MaxCompute's if its id is.
    CASE WHEN platform IS NULL AND _instance_created(task_id) IS NULL THEN true ELSE coalesce(_uses_priority, true) END AS uses_priority,
    _cores_per_unit AS cores_per_cu
  FROM sized_task
);
