-- The elastic CU to add for one day at a multiple of the usual load, and their cost.
--
-- `rule_of_thumb` applies cu_sizing to the multiplied work, and buys for the window. `replay` applies min_capacity to
-- demand, and buys for the window if that is on time, or else for the whole day. Both purchases
-- are replayed on every day of the history. Where the most that can be bought is too little, `enough` is false.
-- The day's schedule takes the place of any that is owned.
-- tags: sizing, costs, replay
-- tasks: the history of usual days
-- current_cu: the CU reserved, on which the history was recorded
-- load_multiple: the sales day's work over a usual day's, in every task
-- window_start: when the nightly batch may begin; 01:00, unless the batch plainly runs at other hours
-- window_end: when it must have ended; 06:00, with the same exception
-- factor: what the rule multiplies its floor by
-- policy: fifo, fair, backfill or strict_backfill, for the groups that name none
-- max_delay: how much later than it did a task outside the batch may end
-- currency: which of the prices to use
-- quotas: the groups, drawn up for current_cu
-- quota_projects: each project's group
-- dependencies: which tasks wait for which
-- prices: read for elastic_cu
-- payg_projects: projects that run pay-as-you-go today, beside those on the pay-as-you-go quota
-- one_offs: set_aside or count: whether a backfill or a rare day's large one-off work is left out of the sizing
-- priorities: whether a larger priority_weight is served first; by default where the platform does so, which MaxCompute doesn't
-- platform: the platform to plan for. It picks that platform's tasks, or takes all of them if none is its own
-- deadlines: your own deadlines, by project, job, owner or task_type
-- current_elastic: the daily schedule of elastic CU that is owned today
-- offers: what each platform sells
-- returns method: rule_of_thumb or replay
-- returns needed_cu: the total CU that the method finds the day to need
-- returns elastic_cu: the elastic CU to buy
-- returns from_time, hours: the time of day at which they start, and how long they last
-- returns elastic_cu_hours: elastic_cu times hours
-- returns cost, currency: what they cost for that one day
-- returns enough: for replay, whether every day is on time; for rule_of_thumb, whether the purchase reaches needed_cu
-- returns days, days_on_time: the number of days that were replayed with this purchase, and of those that were on time
-- returns reason: remarks on the result, in words
-- example: SELECT method, elastic_cu, cost FROM sales_day(current_cu => 100, load_multiple => 3, platform => 'maxcompute')
CREATE FUNCTION sales_day(
  tasks TABLE (
    task_id VARCHAR,
    start_time TIMESTAMP,
    end_time TIMESTAMP,
    cpu_seconds DOUBLE,
    memory_gb_seconds DOUBLE DEFAULT NULL
  ),
  current_cu DOUBLE CHECK ($current_cu > 0),
  load_multiple DOUBLE CHECK ($load_multiple > 0),
  window_start TIME DEFAULT NULL,
  window_end TIME DEFAULT NULL,
  factor DOUBLE DEFAULT 2,
  policy VARCHAR DEFAULT 'fifo',
  max_delay INTERVAL DEFAULT '30 minutes',
  currency VARCHAR DEFAULT 'CNY' CHECK ($currency <> ''),
  quotas TABLE,
  quota_projects TABLE,
  dependencies TABLE,
  prices TABLE,
  payg_projects VARCHAR[] DEFAULT [],
  one_offs VARCHAR DEFAULT 'set_aside',
  priorities BOOLEAN DEFAULT NULL,
  platform VARCHAR DEFAULT NULL,
  deadlines TABLE,
  current_elastic TABLE,
  offers TABLE
) RETURNS TABLE RETURN (
  WITH edge AS MATERIALIZED (SELECT * FROM dependencies),
  terms AS MATERIALIZED (
    SELECT * FROM _terms(_on_platform(tasks, $platform), offers, prices, $currency)
    WHERE fail_if(platform <> 'maxcompute', concat(
      'sales_day buys MaxCompute''s elastic CU, so it can''t plan for ', platform, '. Give plan the day''s load as its headroom'
    ))
  ),
  task AS MATERIALIZED (
    SELECT * FROM demand(
      (SELECT tasks.* FROM terms CROSS JOIN tasks), $current_cu, $window_start, $window_end, $max_delay, $payg_projects,
      one_offs => $one_offs, policy => $policy, priorities => $priorities, platform => $platform, deadlines => deadlines,
      quotas => quotas, quota_projects => quota_projects, dependencies => edge, current_elastic => current_elastic, offers => offers
    )
  ),
  model AS MATERIALIZED (
    SELECT _keep_model(model) AS model FROM _replay_model(
      task, $current_cu, _quotas_within(quotas, $current_cu), quota_projects, edge, NULL, $policy, $load_multiple, 1, '1 minute',
      NULL, $priorities, $max_delay
    )
  ),
  batch_window AS MATERIALIZED (SELECT * FROM _window_of(task)),
  multiplied_tasks AS (
    SELECT * EXCEPT (set_aside) REPLACE (
      recorded_start_time AS start_time, recorded_end_time AS end_time, cpu_seconds * $load_multiple AS cpu_seconds,
      memory_gb_seconds * $load_multiple AS memory_gb_seconds
    )
    FROM task
  ),
  least_capacity AS MATERIALIZED (SELECT needed_cu, unfixable_tasks FROM _way_replay(model, terms, 1)),
  needs AS (
    SELECT 1 AS place, 'rule_of_thumb' AS method, greatest(rule_cu, memory_cu) AS needed_cu,
      to_seconds(from_time) AS from_seconds, to_seconds(until_time) AS to_seconds
    FROM batch_window CROSS JOIN cu_sizing(
      multiplied_tasks, (SELECT from_time FROM batch_window), (SELECT until_time FROM batch_window), $factor, [], [], 0, offers
    )
    UNION ALL
    SELECT 2, 'replay', needed_cu, to_seconds(from_time), to_seconds(until_time) FROM batch_window, least_capacity
    UNION ALL
    SELECT 3, 'replay', needed_cu, 0, 86400 FROM least_capacity
  ),
  purchases AS MATERIALIZED (
    SELECT *, $current_cu AS reserved_cu, false AS is_current,
      [
        {from_time: from_time, cu: elastic_cu}, {from_time: to_time, cu: CASE WHEN hours < 24 THEN 0 ELSE elastic_cu END}
      ] AS elastic
    FROM _elastic_purchases(needs, $current_cu, terms)
  ),
  trials AS (
    SELECT purchases.*, tried_days AS days, days_on_time FROM purchases JOIN _tried_purchases(purchases, model, 1) ON tried_place = place
  ),
  ranked_trials AS (
    SELECT *,
      CASE WHEN method = 'replay' THEN days_on_time = days ELSE short_cu = 0 END AS enough,
      -- The first purchase that is on time, or else the last.
      row_number() OVER (
        PARTITION BY method ORDER BY CASE WHEN days_on_time = days THEN place END NULLS LAST, place DESC
      ) AS choice
    FROM trials
  )
  SELECT method, needed_cu, elastic_cu,
    CASE WHEN elastic_cu > 0 THEN from_time END AS from_time,
    CASE WHEN elastic_cu > 0 THEN hours ELSE 0 END AS hours,
    elastic_cu * hours AS elastic_cu_hours,
    CASE WHEN elastic_cu = 0 THEN 0 ELSE elastic_cu * hours * cu_hour_price END AS cost,
    currency,
    enough, days, days_on_time,
    nullif(concat_ws('; ',
      CASE
        WHEN NOT enough AND short_cu > 0 THEN concat(
          'elastic CU can''t be enough: the most that can be bought leaves ', short_cu,
          ' CU short. Reserve more, or run some projects pay-as-you-go'
        )
        WHEN days_on_time < days THEN concat('a replay is late on ', days - days_on_time, ' of ', days, ' days')
        WHEN elastic_cu = 0 THEN 'the reserved CU are enough'
        WHEN place = 3 THEN 'elastic CU in the window alone would leave tasks late'
      END,
      CASE WHEN enough AND short_cu > 0 THEN 'on time with fewer than needed_cu, as elastic CU are split among the groups differently' END,
      CASE WHEN unfixable_tasks > 0 THEN concat(unfixable_tasks, ' tasks are late on any capacity, and get a later due time') END,
      CASE WHEN elastic_cu > 0 AND cu_hour_price IS NULL THEN concat('prices has no ', currency, ' price for ', elastic_item) END
    ), '') AS reason
  FROM terms, (SELECT unfixable_tasks FROM least_capacity), ranked_trials
  WHERE choice = 1
  ORDER BY method DESC
);
