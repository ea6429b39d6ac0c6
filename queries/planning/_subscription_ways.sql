-- The ways to buy reserved capacity, each with its cost and with how a replay on it went.
--
-- A way that is late names its latest task. One that was found by replay names the task that is late on one CU fewer.
CREATE FUNCTION _subscription_ways(
  demand TABLE (set_aside VARCHAR DEFAULT NULL, assumed_width DOUBLE DEFAULT NULL, task_type VARCHAR DEFAULT NULL, platform VARCHAR DEFAULT NULL),
  dependencies TABLE,
  terms TABLE,
  growth DOUBLE,
  current_cu DOUBLE,
  policy VARCHAR,
  priorities BOOLEAN,
  max_delay INTERVAL,
  on_time DOUBLE,
  ratio DOUBLE,
  quotas TABLE,
  quota_projects TABLE,
  storage TABLE,
  prices TABLE,
  offers TABLE,
  current_elastic TABLE,
  capacity_history TABLE
) RETURNS TABLE RETURN (
  WITH model AS MATERIALIZED (
    SELECT _keep_model(model) AS model FROM _replay_model(
      demand, $current_cu, _quotas_within(quotas, $current_cu), quota_projects, dependencies, NULL, $policy, $growth, 1, '1 minute',
      NULL, $priorities, $max_delay
    )
  ),
  -- The rule of thumb, the storage ratio, the daily elastic schedule and pay-as-you-go are MaxCompute's rules.
  maxcompute AS (SELECT 1 FROM terms WHERE platform = 'maxcompute'),
  rentable AS (SELECT 1 FROM terms WHERE platform <> 'maxcompute' AND elastic_step_cu IS NOT NULL),
  -- Each way waits for the one before. A model holds one workload at a time, and in this order it builds the fewest.
  current_way AS MATERIALIZED (
    SELECT * FROM _way_current(demand, model, $current_cu, current_elastic, capacity_history, (SELECT unit FROM terms))
  ),
  least_way AS MATERIALIZED (SELECT * FROM _way_replay((SELECT model FROM current_way, model), terms, $on_time)),
  way AS MATERIALIZED (
    SELECT *, place = 1 AS is_current FROM (
      SELECT *, 1 AS place FROM current_way
      UNION ALL BY NAME SELECT *, 2 AS place FROM _only_if(maxcompute, _way_rule_of_thumb(demand, terms, offers))
      UNION ALL BY NAME SELECT *, 3 AS place FROM _only_if(maxcompute, _way_storage_ratio(storage, $ratio, prices, (SELECT currency FROM terms), offers))
      UNION ALL BY NAME SELECT *, 4 AS place FROM least_way
      UNION ALL BY NAME SELECT *, 5 AS place FROM _only_if(maxcompute, _way_replay_elastic((SELECT model FROM least_way, model), terms, $on_time))
      UNION ALL BY NAME SELECT *, 6 AS place FROM _way_pay_as_you_go(terms)
      UNION ALL BY NAME SELECT *, 7 AS place FROM _only_if(rentable, _way_commit_and_rent(demand, model, terms, least_way, $on_time))
    )
  ),
  payg AS MATERIALIZED (
    SELECT * FROM _monthly_payg(
      (SELECT demand.* REPLACE (terms.platform AS platform) FROM terms CROSS JOIN demand WHERE terms.platform = 'maxcompute'),
      prices, (SELECT currency FROM terms), $growth, offers
    )
  ),
  history AS (
    SELECT coalesce(sum(cu_seconds) FILTER (WHERE set_aside IS NOT NULL) / nullif(sum(cu_seconds), 0), 0) AS set_aside_share,
      sum(cu_seconds) FILTER (WHERE assumed_width > 1.01) / nullif(sum(cu_seconds), 0) AS staged_share,
      sum(cu_seconds) FILTER (WHERE task_type = 'gpu' AND platform = 'slurm') / nullif(sum(cu_seconds), 0) AS gpu_share
    FROM demand
  ),
  wait AS (
    SELECT max(wait_words) AS wait_words
    FROM _only_if((SELECT 1 FROM terms WHERE platform <> 'maxcompute'), _wait_backtest(demand, model, $current_cu, $growth))
  ),
  tried_way AS (
    -- A way with a maximum was replayed on that, and is only listed if it was on time.
    SELECT * REPLACE (
        coalesce(own_days_on_time, days_on_time) AS days_on_time, coalesce(own_p95_wait_seconds, p95_wait_seconds) AS p95_wait_seconds,
        CASE WHEN max_cu IS NOT NULL THEN days ELSE tried_days END AS tried_days,
        CASE WHEN max_cu IS NOT NULL THEN true ELSE is_on_time END AS is_on_time
      ),
      max(days) OVER () AS all_days, is_on_time IS FALSE AS is_late
    FROM _costed_ways(way, terms, payg) LEFT JOIN _tried_purchases((SELECT * FROM way WHERE max_cu IS NULL), model, $on_time) ON tried_place = place
  )
  SELECT method, place, is_current, reserved_cu, CASE WHEN reserved_cu IS NOT NULL THEN coalesce(elastic_cu_hours, 0) END AS elastic_cu_hours,
    monthly_cost, coalesce(is_on_time, reserved_cu = 0, false) AS is_eligible, CASE WHEN tried_days > 0 THEN tried_days ELSE all_days END AS days,
    CASE WHEN tried_days > 0 THEN days_on_time WHEN reserved_cu IS NOT NULL THEN all_days END AS days_on_time,
    concat_ws('; ',
      cost_reason, CASE WHEN method <> 'pay_as_you_go' OR monthly_cost IS NOT NULL THEN reason END,
      CASE WHEN method = 'replay' AND staged_share >= 0.01 THEN concat(round_up(100 * staged_share), '% of the work is taken to run in stages') END,
      CASE WHEN is_current THEN wait_words END,
      CASE WHEN is_current AND cores_per_cu IS NOT NULL THEN concat('a ', unit, ' has ', _in_units(cores_per_cu, 'core')) END,
      CASE WHEN method = 'replay' AND platform <> 'maxcompute' AND cheaper_term_months IS NOT NULL
        THEN concat('give term_months => ', cheaper_term_months, ' to price the commitment for that term') END,
      CASE WHEN is_platform_assumed AND is_current
        THEN concat('the tasks name no platform, so the offers are ', replace(platform, 'maxcompute', 'MaxCompute'), '''s') END
    ) AS reason,
    CASE WHEN is_late THEN late_day ELSE binding_day END AS binding_day,
    CASE WHEN is_late THEN late_job ELSE binding_job END AS binding_job,
    CASE WHEN is_late THEN late_task ELSE binding_task END AS binding_task,
    CASE WHEN reserved_cu > 0 OR max_cu > 0 THEN set_aside_share WHEN reserved_cu = 0 THEN 0 END AS set_aside_share,
    CASE
      WHEN reserved_cu = 0 AND max_cu IS NULL THEN 'pay_as_you_go' WHEN elastic_cu_hours > 0 THEN 'elastic' WHEN reserved_cu > 0 THEN reserved_offer
    END AS offer,
    CASE WHEN method = 'replay' THEN coalesce(staged_share, 0) END AS staged_share,
    p95_wait_seconds, needed_cu, unfixable_tasks, elastic_from, elastic_cu, monthly_cost_low, monthly_cost_high, payg_monthly_cost,
    backtest_median_seconds, backtest_p95_seconds, throttled_share, cu_low, cu_high, max_cu
  FROM terms, history, wait, tried_way
  WHERE fail_if(gpu_share > 0.05, concat(
    round_up(100 * gpu_share), '% of the work is in jobs that hold GPUs, but nodes are counted by cores and memory. Plan the other jobs alone, ',
    'with tasks => (SELECT * FROM tasks WHERE task_type <> ''gpu''). To plan GPU nodes, give the GPUs, which are in slots, as max_cores'
  ))
);
