-- The rows of savings for BigQuery. After each change, every way to pay is searched again.
--
-- Tuning takes a fifth off a job's slots and bytes. It is tried on the three jobs with the largest share of either.
CREATE FUNCTION _bigquery_savings(
  demand TABLE (
    project VARCHAR DEFAULT NULL, job VARCHAR DEFAULT NULL, status VARCHAR DEFAULT NULL, billed_bytes DOUBLE DEFAULT NULL
  ),
  dependencies TABLE, terms TABLE, growth DOUBLE, current_cu DOUBLE, current_max_cu DOUBLE, edition VARCHAR, term_months BIGINT,
  max_delay INTERVAL, on_time DOUBLE, task_timeline TABLE, metering TABLE, prices TABLE, offers TABLE, actions VARCHAR[] DEFAULT []
) RETURNS TABLE RETURN (
  WITH job AS (
    SELECT project, job, greatest(
      sum(cpu_seconds) / nullif(sum(sum(cpu_seconds)) OVER (), 0), sum(billed_bytes) / nullif(sum(sum(billed_bytes)) OVER (), 0)
    ) AS share
    FROM demand GROUP BY project, job
  ),
  idea AS (
    SELECT 'fluid_scaling' AS action, 'the reservation' AS target, true AS is_fluid,
      'Turn on fluid scaling, which bills no minute after a rise. Add the reservation to the option preflight_fluid_autoscaling_reservations of its administration project' AS words
    UNION ALL BY NAME
    SELECT 'tune' AS action, job AS target, project, job, coalesce(project, '(no project)') AS changed_project, 0.8 AS work_factor,
      concat('Make the query ', job, ' use 20% fewer slots and bytes, such as by filtering on a partition or reading fewer columns') AS words
    FROM (SELECT * FROM job WHERE job IS NOT NULL AND share > 0 ORDER BY share DESC, project, job LIMIT 3)
    UNION ALL BY NAME
    SELECT 'stop_failing' AS action, 'failed jobs' AS target, 'failed' AS changed_status, 0.0 AS work_factor,
      concat('Stop the ', count(*), ' jobs that failed from running. In a reservation, their slots are billed') AS words
    FROM demand WHERE status = 'failed' HAVING sum(cpu_seconds) > 0
  ),
  change AS MATERIALIZED (
    SELECT * REPLACE (coalesce(is_fluid, false) AS is_fluid), job AS changed_job,
      CAST(row_number() OVER (ORDER BY action, project, job) AS BIGINT) AS change
    FROM idea WHERE cardinality($actions) = 0 OR array_has($actions, action)
  ),
  best AS (
    SELECT *, max(CASE WHEN change = 0 THEN monthly_cost END) OVER () - monthly_cost AS monthly_saving
    FROM _cheapest_slot_ways(_bigquery_ways(
      demand, dependencies, terms, $growth, $current_cu, $current_max_cu, $edition, $term_months, $max_delay, $on_time, task_timeline,
      metering, prices, offers, (SELECT change, changed_project, changed_job, changed_status, work_factor, is_fluid FROM change)
    ))
  )
  SELECT action, target, reserved_cu, monthly_saving,
    concat(words, '. Then choose ', CASE WHEN method = 'pay_as_you_go' THEN 'on demand: ' END, reason, '.') AS reason,
    project, job, elastic_cu_hours, needed_cu, monthly_cost, currency, unit
  FROM (SELECT currency, unit FROM terms) CROSS JOIN change JOIN best ON best.change = change.change WHERE monthly_saving >= 0.005
);
