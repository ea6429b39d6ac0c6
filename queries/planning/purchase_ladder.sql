-- What to reserve now and what to add in each month of a term, beside buying it all today.
--
-- A subscription can be raised but not lowered. Each month gets the reserved CU on which the history is on time with
-- headroom, after the growth up to that month's end. Elastic CU and pay-as-you-go are left out.
-- tags: sizing, replay, forecast
-- tasks: the history, or a result of demand
-- window_start: when the nightly batch may begin; 01:00, unless the batch plainly runs at other hours
-- window_end: when it must have ended; 06:00, with the same exception
-- current_cu: the CU reserved while the history was recorded, which the quotas were drawn up for
-- headroom: the growth in every task that a purchase must bear
-- currency: which of the prices to use; by default the platform's
-- payg_projects: projects that run pay-as-you-go today, beside those on the pay-as-you-go quota
-- policy: fifo, fair, backfill or strict_backfill, for the groups that name none; by default fifo, and on Slurm a backfill
-- max_delay: how much later than it did a task outside the batch may end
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
-- term_months: how many months to plan
-- monthly_growth: how much the work grows each month, such as 0.03; by default what forecast finds
-- returns month: a month of 30 days, counted from 1
-- returns add_cu, reserved_cu: the CU to add when it starts, and the CU that are then reserved. The first month adds all of its CU
-- returns monthly_cost, currency: what they cost in that month. Each addition has the price of the cheapest offer whose term goes
--   into the months that are left
-- returns all_today_cu, all_today_monthly_cost: the same, if the last month's CU are bought on the first day
-- returns total_saving: how much less the ladder has cost than that, up to the end of this month
-- returns growth: what the recorded work is multiplied by
-- returns unit: what the platform calls a CU
-- example: SELECT month, add_cu, reserved_cu, total_saving FROM purchase_ladder(6, monthly_growth => 0.03, platform => 'maxcompute')
CREATE FUNCTION purchase_ladder(
  term_months BIGINT DEFAULT 12 CHECK ($term_months BETWEEN 1 AND 120),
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
  current_cu DOUBLE DEFAULT NULL CHECK ($current_cu IS NULL OR $current_cu > 0),
  headroom DOUBLE DEFAULT 1.2 CHECK ($headroom > 0),
  currency VARCHAR DEFAULT NULL CHECK ($currency IS NULL OR $currency <> ''),
  payg_projects VARCHAR[] DEFAULT [],
  policy VARCHAR DEFAULT NULL,
  max_delay INTERVAL DEFAULT '30 minutes',
  quotas TABLE,
  quota_projects TABLE,
  dependencies TABLE,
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
  monthly_growth DOUBLE DEFAULT NULL CHECK ($monthly_growth IS NULL OR $monthly_growth BETWEEN 0 AND 0.5)
) RETURNS TABLE RETURN (
  WITH edge AS MATERIALIZED (SELECT * FROM dependencies),
  terms AS MATERIALIZED (
    SELECT * FROM _terms(_on_platform(tasks, $platform), offers, prices, $currency, $term_months)
    WHERE fail_if(pricing <> 'subscription', concat('capacity on ', platform, ' scales by itself, so it needs no ladder. Use plan with term_months'))
  ),
  task AS MATERIALIZED (
    SELECT * FROM demand(
      -- The terms come first, so that a platform without offers is refused for that.
      (SELECT tasks.* EXCEPT (input_tables, output_tables) FROM terms CROSS JOIN tasks), $current_cu, $window_start, $window_end,
      $max_delay, $payg_projects, $move_to_payg, $move_from_payg, $one_offs, $target_wait, $policy, $priorities, $missing_cores,
      $missing_gb_per_core, $platform, deadlines, quotas, quota_projects, edge, current_elastic, offers, capacity_history
    )
  ),
  month AS MATERIALIZED (
    SELECT month, $headroom * max(factor) OVER (ORDER BY month) AS growth
    FROM _growth_by_month(_daily_work(task), $term_months, $monthly_growth, true) WHERE month > 0
  ),
  need AS (
    SELECT _row['growth'] AS growth, _row['total_cu'] AS needed_cu
    FROM (
      SELECT unnest(_capacity_by_growth(model, $on_time, growths)) AS _row
      FROM (SELECT array_agg(DISTINCT growth) AS growths FROM month), _replay_model(
        task, $current_cu, _quotas_within(quotas, $current_cu), quota_projects, edge, NULL, $policy, 1, 1, '1 minute', NULL, $priorities, $max_delay
      )
    )
  ),
  step AS (
    SELECT month, growth, currency, unit, cu_month_price,
      max(step_cu * round_up(greatest(needed_cu, least_cu) / step_cu)) OVER (ORDER BY month) AS reserved_cu
    FROM terms, month JOIN need USING (growth)
  ),
  month_price AS (
    SELECT month, min(offer['price']) AS price FROM month CROSS JOIN (SELECT unnest(reserved_prices) AS offer FROM terms)
    WHERE ($term_months - month + 1) % offer['term_months'] = 0 GROUP BY month
  ),
  addition AS (
    SELECT *, reserved_cu - coalesce(lag(reserved_cu) OVER (ORDER BY month), 0) AS add_cu, max(reserved_cu) OVER () AS all_today_cu
    FROM step LEFT JOIN month_price USING (month)
    WHERE fail_if(price IS NULL, concat('there is no monthly price of reserved capacity in ', currency, '. Give one with --source prices=LOCATION'))
  ),
  costed_month AS (
    SELECT *, sum(add_cu * price) OVER (ORDER BY month) AS monthly_cost, all_today_cu * cu_month_price AS all_today_monthly_cost FROM addition
  )
  SELECT month, add_cu, reserved_cu, monthly_cost, currency, all_today_cu, all_today_monthly_cost,
    sum(all_today_monthly_cost - monthly_cost) OVER (ORDER BY month) AS total_saving, growth, unit
  FROM costed_month ORDER BY month
);
