-- Made-up event logs of Spark on YARN: a row for each file, with its name and its text.
--
-- Three applications run on each of three nights, and one runs once. Each has a fixed count of executors with 4 cores,
-- and two stages. sales_rollup has a long narrow tail, sessions has more executors than tasks, and ledger fits its size.
-- demo: spark
-- export: spark
CREATE FUNCTION _demo_spark() RETURNS TABLE RETURN (
  WITH application AS (
    SELECT concat('application_1772380800000_00', night, number) AS app_id, app_name, executors, map_tasks, reduce_tasks,
      1000 * (1772380800 + 86400 * night + 3600 * number) AS start_ms,
      -- The data grows by 2% a night.
      map_seconds * (1000 + 20 * night) AS map_ms, reduce_seconds * (1000 + 20 * night) AS reduce_ms
    FROM (VALUES
      (1, 'sales_rollup', 3, 16, 64, 900, 8, 2700),
      (2, 'sessions', 3, 20, 32, 1200, 32, 600),
      (3, 'ledger', 3, 4, 32, 600, 16, 300),
      (4, 'churn_study', 1, 10, 8, 1500, 4, 300)
    ) AS shapes (number, app_name, nights, executors, map_tasks, map_seconds, reduce_tasks, reduce_seconds)
    JOIN (SELECT value AS night FROM range(3)) ON night < nights
  ),
  timed_application AS MATERIALIZED (
    SELECT *, reduce_start_ms + reduce_ms * round_up(reduce_tasks / (4.0 * executors)) AS end_ms
    FROM (SELECT *, start_ms + 15000 + map_ms * round_up(map_tasks / (4.0 * executors)) AS reduce_start_ms FROM application)
  ),
  stage AS MATERIALIZED (
    SELECT app_id, executors, unnest([0, 1]) AS stage_id, unnest([map_tasks, reduce_tasks]) AS tasks,
      unnest([map_ms, reduce_ms]) AS task_ms, unnest([start_ms + 15000, reduce_start_ms]) AS start_ms,
      unnest([reduce_start_ms, end_ms]) AS end_ms
    FROM timed_application
  ),
  task AS (
    SELECT *, start_ms + task_ms * (task_index / (4 * executors)) AS launch_ms FROM (SELECT *, unnest(range(tasks)) AS task_index FROM stage)
  ),
  -- Events of one instant are in order of place.
  event AS (
    SELECT app_id, unnest([start_ms, start_ms, start_ms, start_ms + 15000, end_ms, end_ms + 2000]) AS at_ms,
      unnest([0, 1, 2, 3, 7, 8]) AS place,
      unnest([
        'LogStart","Spark Version":"3.5.1"',
        concat('EnvironmentUpdate","Spark Properties":{"spark.master":"yarn","spark.yarn.queue":"etl","spark.executor.cores":"4",',
          '"spark.executor.memory":"14g","spark.shuffle.service.enabled":"true","spark.executor.instances":"', executors, '"}'),
        concat('ApplicationStart","App Name":"', app_name, '","App ID":"', app_id, '","User":"etl","Timestamp":', start_ms),
        concat('JobStart","Job ID":0,"Stage IDs":[0,1],"Submission Time":', start_ms + 15000),
        concat('JobEnd","Job ID":0,"Job Result":{"Result":"JobSucceeded"},"Completion Time":', end_ms),
        concat('ApplicationEnd","Timestamp":', end_ms + 2000)
      ]) AS fields
    FROM timed_application
    UNION ALL
    SELECT app_id, start_ms + 10000, 3, concat('ExecutorAdded","Executor ID":"', number, '","Timestamp":', start_ms + 10000,
      ',"Executor Info":{"Host":"node', number, '","Total Cores":4,"Request Time":', start_ms + 2000, '}')
    FROM (SELECT app_id, start_ms, unnest(range(1, executors + 1)) AS number FROM timed_application)
    UNION ALL
    SELECT app_id, CASE WHEN has_ended THEN end_ms ELSE start_ms END, CASE WHEN has_ended THEN 5 ELSE 6 END, concat(
      CASE WHEN has_ended THEN 'StageCompleted' ELSE 'StageSubmitted' END, '","Stage Info":{"Stage ID":', stage_id,
      ',"Stage Attempt ID":0,"Number of Tasks":', tasks, ',"Parent IDs":[', CASE WHEN stage_id = 1 THEN '0' END,
      '],"Submission Time":', start_ms, CASE WHEN has_ended THEN concat(',"Completion Time":', end_ms) END, '}')
    FROM stage CROSS JOIN (VALUES (false), (true)) AS moments (has_ended)
    UNION ALL
    SELECT app_id, launch_ms + task_ms, 4, concat('TaskEnd","Stage ID":', stage_id, ',"Stage Attempt ID":0,"Task Type":"',
      CASE WHEN stage_id = 0 THEN 'ShuffleMapTask' ELSE 'ResultTask' END, '","Task End Reason":{"Reason":"Success"},',
      '"Task Info":{"Task ID":', 100 * stage_id + task_index, ',"Index":', task_index, ',"Attempt":0,"Executor ID":"',
      1 + task_index % executors, '","Launch Time":', launch_ms, ',"Finish Time":', launch_ms + task_ms, '}')
    FROM task
  )
  SELECT app_id AS name, string_agg(concat('{"Event":"SparkListener', fields, '}', chr(10)), '' ORDER BY at_ms, place, fields) AS text
  FROM event GROUP BY app_id ORDER BY name
);
