-- Changes that would lower the bill below what plan recommends, the largest saving first.
--
-- Each is proved by a replay with every deadline met, and priced as plan prices, net of what it adds to the bill. Savings
-- overlap, so they can't be added up: the row best_set has several that were replayed together.
-- tags: sizing, replay, costs
-- tasks: the history, or a result of demand
-- window_start: when the nightly batch may begin; 01:00, unless the batch plainly runs at other hours
-- window_end: when it must have ended; 06:00, with the same exception
-- current_cu: the CU reserved while the history was recorded, which the quotas were drawn up for
-- headroom: the growth in every task that a purchase must bear
-- currency: which of the prices to use; by default the platform's
-- payg_projects: projects that run pay-as-you-go today, beside those on the pay-as-you-go quota
-- policy: fifo, fair, backfill or strict_backfill, for the groups that name none; by default fifo, and on Slurm a backfill
-- max_delay: how much later than it did a task outside the batch may end
-- ratio: CU per TB stored, for storage_ratio
-- quotas: the groups that the history was recorded under
-- quota_projects: each project's group
-- dependencies: which tasks wait for which
-- move_to_payg: projects that run on the subscription today, to try on pay-as-you-go
-- on_time: the share of days that must have no late task
-- one_offs: set_aside or count: whether a backfill or a rare day's large one-off work is left out of the sizing
-- priorities: whether a larger priority_weight is served first; by default where the platform does so, which MaxCompute doesn't
-- target_wait: how long 95% of the ad-hoc tasks may wait. Where there is no batch, it is by default what they did wait
-- move_from_payg: projects that run pay-as-you-go today, to try on the subscription
-- missing_cores: the cores to assume for a task without CPU, if its job has no other to go by
-- missing_gb_per_core: the GB for each core to assume for a task without memory, if its job has no other to go by
-- platform: the platform to plan for. It picks that platform's tasks, or takes all of them if none is its own
-- deadlines: your own deadlines, by project, job, owner or task_type
-- current_elastic: the daily schedule of elastic CU that is owned today
-- offers: what each platform sells
-- capacity_history: the CU that were reserved from each time on, if the history spans a resize
-- term_months: how long the purchase must last. It is then sized for the last month, and offers with a term are priced
-- monthly_growth: how much the work grows each month, such as 0.03; by default what forecast finds
-- edition: the edition of BigQuery or Snowflake to price
-- metering: what BigQuery or Snowflake really billed, for the backtest
-- current_max_cu: on BigQuery, the reservation's maximum size today; current_cu is its baseline
-- task_timeline: on BigQuery, when within its life each job used its slots
-- auto_suspend: on Snowflake, today's setting of the warehouses that `warehouses` does not list
-- warehouses: on Snowflake, each warehouse's settings today
-- actions: the kinds of change to try; by default all
-- returns action: give_priority, own_quota, move_to_payg, move_start, relax_deadline, tune, stop_failing, stop_repeated,
--   stop_unread or best_set. On BigQuery also fluid_scaling. On Snowflake: auto_suspend, clusters, merge, resize, combined or best_set
-- returns target, project, job: what is changed: its name, and its project and job if it has one of each
-- returns reserved_cu, elastic_cu_hours: the CU to reserve after the change, and the elastic CU-hours to buy each day
-- returns monthly_saving, monthly_cost, currency: how much less than plan's recommendation it costs for 30 days, and that cost. On
--   Snowflake, where these changes are the plan, the saving is against today's settings
-- returns reason: the change in words, and how to make it
-- returns needed_cu, unit: the CU that are needed after it without elastic ones, and what the platform calls a CU
-- example: SELECT action, target, reserved_cu, monthly_saving FROM savings(100, platform => 'maxcompute', actions => ['tune'])
CREATE FUNCTION savings(
  current_cu DOUBLE DEFAULT NULL CHECK ($current_cu IS NULL OR $current_cu >= 0),
  tasks TABLE (
    task_id VARCHAR,
    start_time TIMESTAMP,
    end_time TIMESTAMP,
    cpu_seconds DOUBLE,
    input_tables VARCHAR DEFAULT NULL,
    output_tables VARCHAR DEFAULT NULL
  ),
  window_start TIME DEFAULT NULL,
  window_end TIME DEFAULT NULL,
  headroom DOUBLE DEFAULT 1.2 CHECK ($headroom > 0),
  currency VARCHAR DEFAULT NULL CHECK ($currency IS NULL OR $currency <> ''),
  payg_projects VARCHAR[] DEFAULT [],
  policy VARCHAR DEFAULT NULL,
  max_delay INTERVAL DEFAULT '30 minutes',
  ratio DOUBLE DEFAULT 2,
  quotas TABLE,
  quota_projects TABLE,
  dependencies TABLE,
  storage TABLE,
  prices TABLE (item VARCHAR, currency VARCHAR, price DOUBLE),
  move_to_payg VARCHAR[] DEFAULT [],
  on_time DOUBLE DEFAULT 1.0 CHECK ($on_time > 0 AND $on_time <= 1),
  one_offs VARCHAR DEFAULT 'set_aside' CHECK (lower($one_offs) IN ('set_aside', 'count')),
  priorities BOOLEAN DEFAULT NULL,
  target_wait INTERVAL DEFAULT NULL,
  move_from_payg VARCHAR[] DEFAULT [],
  missing_cores DOUBLE DEFAULT NULL,
  missing_gb_per_core DOUBLE DEFAULT NULL,
  platform VARCHAR DEFAULT NULL,
  deadlines TABLE,
  current_elastic TABLE,
  offers TABLE,
  capacity_history TABLE,
  term_months BIGINT DEFAULT NULL CHECK ($term_months IS NULL OR $term_months BETWEEN 1 AND 120),
  monthly_growth DOUBLE DEFAULT NULL CHECK ($monthly_growth IS NULL OR $monthly_growth BETWEEN 0 AND 0.5),
  edition VARCHAR DEFAULT NULL,
  metering TABLE,
  current_max_cu DOUBLE DEFAULT NULL CHECK ($current_max_cu IS NULL OR $current_max_cu > 0),
  task_timeline TABLE,
  auto_suspend INTERVAL DEFAULT NULL,
  warehouses TABLE,
  actions VARCHAR[] DEFAULT [] CHECK (array_has_all([
    'give_priority', 'own_quota', 'move_to_payg', 'move_start', 'relax_deadline', 'tune', 'stop_failing', 'stop_repeated', 'stop_unread',
    'auto_suspend', 'clusters', 'merge', 'resize', 'fluid_scaling'
  ], $actions))
) RETURNS TABLE RETURN (
  WITH edge AS MATERIALIZED (SELECT * FROM dependencies),
  terms AS MATERIALIZED (SELECT * FROM _terms(_on_platform(tasks, $platform), offers, prices, $currency, $term_months)),
  limits AS MATERIALIZED (SELECT * FROM _recorded_limits(tasks, terms, quotas, metering, $current_cu, $current_max_cu, $one_offs)),
  task AS MATERIALIZED (
    SELECT * FROM demand(
      -- The terms come first, so that a platform without offers is refused for that.
      (SELECT tasks.* FROM terms CROSS JOIN tasks), (SELECT max(_total_cu) FROM limits),
      $window_start, $window_end, $max_delay, $payg_projects, $move_to_payg, $move_from_payg, (SELECT max(_one_offs) FROM limits),
      $target_wait, $policy, $priorities, $missing_cores, $missing_gb_per_core, $platform, deadlines,
      (SELECT * FROM limits WHERE _is_quota), quota_projects, edge, current_elastic, offers, capacity_history
    )
  ),
  outlook AS MATERIALIZED (SELECT * FROM _outlook(task, $headroom, $term_months, $monthly_growth)),
  way AS MATERIALIZED (
    SELECT * FROM _chosen_ways(_only_if(terms, (SELECT * FROM _subscription_ways(
      task, edge, terms, (SELECT growth FROM outlook), $current_cu, $policy, $priorities, $max_delay, $on_time, $ratio, quotas,
      quota_projects, storage, prices, offers, current_elastic, capacity_history
    )), _way_columns()), terms, outlook)
    QUALIFY fail_if(bool_or(recommended) OVER () IS NOT TRUE, 'plan recommends nothing, so there is no cost to save from. Its column reason says why')
  ),
  saving AS (
    SELECT * FROM _only_if((SELECT 1 FROM terms WHERE pricing = 'subscription'), (SELECT * FROM _subscription_savings(
      task, edge, terms, way, $current_cu, $policy, $priorities, $max_delay, $on_time, $actions, quotas, quota_projects, prices, offers
    )), _saving_columns())
    UNION ALL
    SELECT * FROM _only_if((SELECT 1 FROM terms WHERE pricing = 'bigquery'), (SELECT * FROM _bigquery_savings(
      task, edge, terms, (SELECT growth FROM outlook), $current_cu, $current_max_cu, $edition, $term_months, $max_delay, $on_time,
      task_timeline, metering, prices, offers, $actions
    )), _saving_columns())
    UNION ALL
    SELECT * FROM _only_if((SELECT 1 FROM terms WHERE pricing = 'snowflake'), (SELECT * FROM _snowflake_savings(
      _warehouse_changes(
        tasks, _without_purchase_arguments(
          terms, $current_cu, $current_max_cu, $term_months, $monthly_growth, $payg_projects, $move_to_payg, $move_from_payg, $policy,
          $priorities, $ratio, $missing_cores, $missing_gb_per_core
        ), $window_start, $window_end, $max_delay, $target_wait, $on_time, $headroom, $edition, $auto_suspend, deadlines, edge,
        warehouses, metering, prices, offers
      ), $actions
    )), _saving_columns())
  )
  SELECT * FROM saving ORDER BY round(monthly_saving, 6) DESC, action, target, project
);
