-- The rows of savings for a platform that sells reserved capacity.
--
-- After a change the bill is the lower of the cheapest subscription that is on time, and of running everything pay-as-you-go.
-- ways: the result of plan for the same demand
CREATE FUNCTION _subscription_savings(
  demand TABLE,
  dependencies TABLE,
  terms TABLE,
  ways TABLE,
  current_cu DOUBLE,
  policy VARCHAR,
  priorities BOOLEAN,
  max_delay INTERVAL,
  on_time DOUBLE,
  actions VARCHAR[],
  quotas TABLE,
  quota_projects TABLE,
  prices TABLE,
  offers TABLE
) RETURNS TABLE RETURN (
  WITH recommended AS MATERIALIZED (
    SELECT max(monthly_cost) FILTER (WHERE recommended) AS monthly_cost, max(growth) AS growth, max(needed_cu) AS needed_cu,
      max(reserved_cu) FILTER (WHERE method = 'replay_elastic') AS reserved_cu
    FROM ways
  ),
  planned_elastic AS (
    SELECT array_agg({from_time: from_time, cu: cu}) AS elastic_rows
    FROM (SELECT unnest(elastic_from) AS from_time, unnest(elastic_cu) AS cu FROM ways WHERE method = 'replay_elastic')
  ),
  wasted_task AS (SELECT * FROM _wasted_tasks(demand, dependencies)),
  task AS MATERIALIZED (
    SELECT * EXCEPT (_project, _job, _due_rule, _waste)
    FROM (
      SELECT *, CAST(row_number() OVER (ORDER BY _project, _job, _due_rule, _waste) AS BIGINT) AS _kind
      FROM (SELECT DISTINCT project AS _project, job AS _job, due_rule AS _due_rule, waste AS _waste FROM wasted_task)
    ) JOIN wasted_task ON (_project IS NOT DISTINCT FROM project) AND (_job IS NOT DISTINCT FROM job)
      AND (_due_rule IS NOT DISTINCT FROM due_rule) AND (_waste IS NOT DISTINCT FROM waste)
  ),
  model AS MATERIALIZED (
    SELECT _keep_model(model) AS model FROM _replay_model(
      task, $current_cu, _quotas_within(quotas, $current_cu), quota_projects, dependencies, NULL, $policy,
      (SELECT growth FROM recommended), 1, '1 minute', NULL, $priorities, $max_delay
    )
  ),
  payg AS MATERIALIZED (
    SELECT * FROM _monthly_payg(
      (SELECT task.* REPLACE (terms.platform AS platform) FROM terms CROSS JOIN task WHERE terms.platform = 'maxcompute'),
      prices, (SELECT currency FROM terms), (SELECT growth FROM recommended), offers, [_kind]
    )
  ),
  kind AS MATERIALIZED (
    SELECT * FROM _kind_facts(task, _pressing_tasks(model, $on_time, [1, 0.8, 0.5], (SELECT needed_cu FROM recommended)), payg, dependencies)
  ),
  target AS MATERIALIZED (SELECT * FROM _change_targets(kind)),
  change AS MATERIALIZED (
    SELECT *, CAST(row_number() OVER (ORDER BY action, level, project, job, start_later_seconds) AS BIGINT) AS change
    FROM _how_to_change((
      SELECT * FROM _changes_of_order(target, quota_projects, $current_cu)
      UNION ALL BY NAME SELECT * FROM _changes_of_time(target, kind, $max_delay)
      UNION ALL BY NAME SELECT * FROM _changes_of_work(target, kind)
    ), $current_cu)
    WHERE cardinality($actions) = 0 OR array_has($actions, action)
    -- A project may have only one job. A priority is set on the job, and a quota on the project.
    QUALIFY row_number() OVER (
      PARTITION BY action, array_to_string(array_sort(kinds), ','), start_later_seconds
      ORDER BY (level = 'project') <> (action IN ('own_quota', 'move_to_payg')), level
    ) = 1
  ),
  packed_changes AS (
    SELECT array_agg({
      change: change, kinds: kinds, work_factor: work_factor, start_later_seconds: start_later_seconds, due_later_seconds: due_later_seconds,
      max_delay_seconds: max_delay_seconds, goes_first: goes_first, own_group_share: own_group_share,
      added_price: added_high_cost / cu_month_price, may_combine: action NOT IN ('stop_unread', 'stop_repeated')
    } ORDER BY change) AS change_rows
    FROM terms CROSS JOIN change WHERE cu_month_price > 0
  ),
  trial AS MATERIALIZED (
    SELECT _row['change'] AS tried_change, _row['is_in_set'] AS is_in_set, _row['needed_cu'] AS needed_cu,
      _row['reserved_cu'] AS reserved_cu, _row['elastic_cu_hours'] AS elastic_cu_hours
    FROM (
      SELECT unnest(_try_changes(model, change_rows, {
        least_cu: least_cu, step_cu: step_cu, most_elastic_cu: most_elastic_cu, price_ratio: price_ratio, on_time: $on_time,
        elastic_step_cu: CASE WHEN platform = 'maxcompute' AND cu_hour_price IS NOT NULL THEN elastic_step_cu END,
        needed_cu: needed_cu, reserved_cu: CASE WHEN cu_hour_price IS NOT NULL THEN reserved_cu END
      }, elastic_rows)) AS _row
      FROM terms, recommended, planned_elastic, packed_changes, model
    )
  ),
  outcome AS (
    SELECT action, target, project, job, summary, how, added_cost, stopped_cost, needed_cu, reserved_cu, elastic_cu_hours
    FROM change LEFT JOIN trial ON tried_change = change AND NOT is_in_set
    UNION ALL BY NAME
    SELECT 'best_set' AS action, concat(count(*), ' changes') AS target, 'make these changes together' AS summary,
      concat('They are: ', string_agg(summary, '; ' ORDER BY change)) AS how, sum(added_cost) AS added_cost, sum(stopped_cost) AS stopped_cost,
      max(needed_cu) AS needed_cu, max(reserved_cu) AS reserved_cu, max(elastic_cu_hours) AS elastic_cu_hours
    FROM change JOIN trial ON tried_change = change AND is_in_set HAVING count(*) > 0
  ),
  costed_outcome AS (
    SELECT outcome.*, terms.currency, unit, platform, all_payg_cost - stopped_cost AS payg_only_cost,
      reserved_cu * cu_month_price + CASE WHEN elastic_cu_hours > 0 THEN 30 * elastic_cu_hours * cu_hour_price ELSE 0 END
        + planned_payg_cost + coalesce(added_cost, 0) AS subscription_cost
    FROM terms, (
      SELECT sum(planned_payg_cost) AS planned_payg_cost,
        CASE WHEN count(payg_cost) = count(*) AND sum(payg_high_cost) <= 1.05 * sum(payg_cost) THEN sum(payg_cost) END AS all_payg_cost
      FROM kind
    ), outcome
  ),
  saving AS (
    SELECT *, least(subscription_cost, payg_only_cost) AS monthly_cost, (subscription_cost <= payg_only_cost OR payg_only_cost IS NULL) AS subscribes
    FROM (SELECT max(monthly_cost) AS planned_cost FROM recommended) CROSS JOIN costed_outcome
  )
  SELECT action, target, CASE WHEN subscribes THEN reserved_cu ELSE 0 END AS reserved_cu, planned_cost - monthly_cost AS monthly_saving,
    concat(upper(left(summary, 1)), substr(summary, 2), '. ', CASE WHEN platform = 'maxcompute' THEN how
      ELSE replace(regexp_replace(how, ' \([^)]* on MaxCompute\)', ''), ' CU', substr(_in_units(2, unit), 2)) END, '.') AS reason, project, job,
    CASE WHEN subscribes THEN elastic_cu_hours ELSE 0 END AS elastic_cu_hours, needed_cu, monthly_cost, currency, unit
  FROM (
    SELECT 1 FROM terms WHERE warn_if(platform <> 'maxcompute' AND cu_hour_price IS NOT NULL, concat(
      'each change is priced without renting by the hour, so it is listed only if it beats plan even then. ',
      'To compare the changes on a cluster of a fixed size, leave elastic out of offers'
    ))
  ) CROSS JOIN saving
  WHERE planned_cost - monthly_cost >= 0.005
  QUALIFY row_number() OVER (PARTITION BY action, target, project, job ORDER BY monthly_cost, summary) = 1
);
