-- What Airflow's workers cost in a month under today's settings and under those of airflow_sizing, and which to choose.
--
-- The history is simulated on each. The one on which fewer tasks time out in the queue is recommended, and then the cheaper.
-- A month is 30 days like those of the history. Only workers are counted, and not the environment's fee.
-- tags: airflow, sizing
-- tasks: needs start_time and end_time. Tasks of another platform are left out
-- price_per_worker_hour: what you pay for one worker; without it the money is NULL
-- currency: the currency of that price, such as USD
-- min_workers: the environment's setting today
-- max_workers: the environment's setting today
-- worker_concurrency: the environment's setting today; NULL for the platform's default
-- new_concurrency: how many tasks one worker can bear; NULL keeps worker_concurrency, as Airflow records no CPU or memory
-- platform: composer, a class of MWAA such as mw1.large, or mwaa for the smallest class that holds the load
-- worker_cpu: of a Composer worker
-- worker_gb: of a Composer worker
-- airflow_version: on Composer, such as 2.5.3, or the name of its image; NULL for Composer 3
-- sensors_hold_slots: true as in poke mode, the default of Airflow; false if sensors are deferred or rescheduled
-- sensor_pattern: a regular expression for the task types that mostly wait
-- step: the buckets whose median is taken
-- startup: from asking for a worker until it takes tasks
-- cooldown: how long a spare worker stays idle before it goes
-- queue_timeout: the task_queued_timeout of Airflow, after which a queued task fails
-- returns method, recommended: current, if today's settings are given, or sized; and whether this row is the one to choose
-- returns worker_type, worker_concurrency, min_workers, max_workers: the settings
-- returns monthly_worker_hours, monthly_cost: the time of all workers in a month, and its price
-- returns monthly_cost_high: the price if max_workers ran all the time
-- returns saved_worker_hours, saving: how much less that is in a month than under today's settings; NULL without those
-- returns currency: the currency of the money
-- returns mean_queue_seconds, longest_queue_seconds: the mean and the longest wait for a worker in the simulation
-- returns timed_out_tasks: the tasks of the history that would wait past queue_timeout
-- returns peak_slots: the most tasks that held a worker's slot at once
-- returns held_back_seconds: the mean time for which pools and limits held a task back in the history
-- returns days: the days that the history stands for
-- example: SELECT method, monthly_cost FROM airflow_costs((SELECT start_time, end_time FROM tasks), 0.2, 'USD', 4, 8)
CREATE FUNCTION airflow_costs(
  tasks TABLE (start_time TIMESTAMP, end_time TIMESTAMP, platform VARCHAR DEFAULT NULL),
  price_per_worker_hour DOUBLE DEFAULT NULL CHECK ($price_per_worker_hour IS NULL OR $price_per_worker_hour BETWEEN 0 AND 1e9),
  currency VARCHAR DEFAULT NULL CHECK ($currency IS NULL OR $currency <> ''),
  min_workers BIGINT DEFAULT NULL,
  max_workers BIGINT DEFAULT NULL,
  worker_concurrency BIGINT DEFAULT NULL CHECK ($worker_concurrency IS NULL OR $worker_concurrency >= 1),
  new_concurrency BIGINT DEFAULT NULL CHECK ($new_concurrency IS NULL OR $new_concurrency >= 1),
  platform VARCHAR DEFAULT 'composer',
  worker_cpu DOUBLE DEFAULT 2,
  worker_gb DOUBLE DEFAULT 7.5,
  airflow_version VARCHAR DEFAULT NULL,
  sensors_hold_slots BOOLEAN DEFAULT true CHECK ($sensors_hold_slots IS NOT NULL),
  sensor_pattern VARCHAR DEFAULT 'Sensor|TriggerDagRun',
  step INTERVAL DEFAULT '5 minutes',
  startup INTERVAL DEFAULT '2 minutes',
  cooldown INTERVAL DEFAULT '2 minutes',
  queue_timeout INTERVAL DEFAULT '10 minutes'
) RETURNS TABLE RETURN (
  WITH task AS MATERIALIZED (
    SELECT * FROM tasks WHERE keep_unless(coalesce(platform <> 'airflow', false), 'tasks left out because they are not Airflow''s')
  ),
  worker_type AS MATERIALIZED (
    SELECT * FROM airflow_worker_types($worker_cpu, $worker_gb, $airflow_version)
    WHERE fail_if($price_per_worker_hour IS NOT NULL AND $currency IS NULL, 'price_per_worker_hour needs its currency. Give one, such as --arg currency=USD')
      AND fail_if(($min_workers IS NULL) <> ($max_workers IS NULL), 'today''s cost needs both min_workers and max_workers. For a fixed count, give it as both')
      AND fail_if(
        lower($platform) = 'mwaa' AND ($price_per_worker_hour IS NOT NULL OR $min_workers IS NOT NULL),
        'a price and today''s workers are for one size of worker. Give its class as the platform, such as mw1.large'
      )
  ),
  setup AS (
    SELECT 'current' AS method, * FROM _airflow_setup(
      task, $platform, worker_type, $worker_concurrency, $min_workers, $max_workers, $sensors_hold_slots, $sensor_pattern, $step,
      $startup, $cooldown, $queue_timeout
    )
    WHERE $min_workers IS NOT NULL
    UNION ALL
    SELECT 'sized', * FROM _airflow_setup(
      task, $platform, worker_type, coalesce($new_concurrency, $worker_concurrency), NULL, NULL, $sensors_hold_slots, $sensor_pattern,
      $step, $startup, $cooldown, $queue_timeout
    )
  ),
  -- The least workers run all month. The added ones run as often as in the history.
  monthly_setup AS (
    SELECT *, 720 * (min_workers + greatest(worker_hours - min_workers * hours, 0) / period_hours) AS monthly_worker_hours
    FROM setup CROSS JOIN _airflow_period(_worker_tasks(task, $sensor_pattern))
  ),
  compared_setup AS (
    SELECT *, max(CASE WHEN method = 'current' THEN monthly_worker_hours END) OVER () - monthly_worker_hours AS saved_worker_hours,
      1 = row_number() OVER (ORDER BY timed_out_tasks, round(monthly_worker_hours, 6), method) AS recommended
    FROM monthly_setup
  )
  SELECT method, recommended, worker_type, worker_concurrency, min_workers, max_workers, monthly_worker_hours,
    monthly_worker_hours * $price_per_worker_hour AS monthly_cost, 720 * max_workers * $price_per_worker_hour AS monthly_cost_high,
    saved_worker_hours, saved_worker_hours * $price_per_worker_hour AS saving,
    CASE WHEN $price_per_worker_hour IS NOT NULL THEN upper($currency) END AS currency,
    mean_queue_seconds, longest_queue_seconds, timed_out_tasks, peak_slots, held_back_seconds, period_hours / 24 AS days
  FROM compared_setup
  ORDER BY method
);
