-- The ways to pay for BigQuery, each with its cost and with how a replay on it went.
--
-- All the replays are scenarios of one call: a new purchase for each change, each reservation of today, and each setting
-- that the metering shows. A row's least_kind says which of _project_groups it puts in a reservation.
-- changes: to try beside the history as it is, which is change 0. Each multiplies the work of one job, or of the jobs of one status
CREATE FUNCTION _bigquery_ways(
  demand TABLE, dependencies TABLE, terms TABLE, growth DOUBLE, current_cu DOUBLE, current_max_cu DOUBLE, edition VARCHAR,
  term_months BIGINT, max_delay INTERVAL, on_time DOUBLE, task_timeline TABLE, metering TABLE, prices TABLE, offers TABLE,
  changes TABLE (
    change BIGINT, changed_project VARCHAR, changed_job VARCHAR, changed_status VARCHAR, work_factor DOUBLE, is_fluid BOOLEAN
  ) DEFAULT NULL
) RETURNS TABLE RETURN (
  WITH offer AS MATERIALIZED (SELECT * FROM _bigquery_offers(offers, prices, terms, $edition)),
  job AS MATERIALIZED (SELECT * FROM _bigquery_jobs(demand, coalesce($current_cu, $current_max_cu) IS NOT NULL)),
  segment AS MATERIALIZED (SELECT * FROM _slot_segments(job, task_timeline)),
  project AS MATERIALIZED (SELECT * FROM _project_groups(job, offer)),
  known AS MATERIALIZED (SELECT * FROM _known_reservations(job, metering, $current_cu, $current_max_cu)),
  hour AS MATERIALIZED (SELECT * FROM _metered_slot_hours(metering, job, known)),
  reservation AS MATERIALIZED (
    SELECT * REPLACE (coalesce(edition, _edition_name($edition)) AS edition), 1000000 + CAST(row_number() OVER (ORDER BY reservation) AS BIGINT) AS scenario
    FROM known WHERE reservation IN (SELECT reservation_today FROM job)
  ),
  change AS MATERIALIZED (
    SELECT change, changed_project, changed_job, changed_status, work_factor, is_fluid FROM changes
    UNION ALL BY NAME SELECT 0 AS change, false AS is_fluid
  ),
  planned_job AS MATERIALIZED (
    SELECT * EXCEPT (factor) REPLACE (
      factor * slot_seconds AS slot_seconds, CASE WHEN was_throttled THEN ample_start END AS ample_start
    ), factor * tib * times_a_month AS monthly_tib
    FROM (
      SELECT change, job.*, kind, $growth * CASE WHEN (project = changed_project AND job = changed_job) OR status = changed_status THEN work_factor ELSE 1 END AS factor
      FROM change CROSS JOIN (project JOIN job ON grouped_project = project)
    )
  ),
  scenario_job AS (
    SELECT *, change AS scenario FROM planned_job
    UNION ALL BY NAME
    SELECT planned_job.*, scenario FROM reservation JOIN planned_job ON reservation.reservation = reservation_today AND change = 0
  ),
  cut AS (SELECT DISTINCT kind AS least_kind FROM project WHERE kind > 0),
  -- Only the backtest tells whether scaling is fluid today, so with metering everything is tried both ways.
  scaling AS (SELECT false AS is_fluid UNION SELECT true FROM hour),
  level AS MATERIALIZED (
    SELECT * FROM _slot_trials(
      (
        SELECT DISTINCT 'new' AS purpose, change AS scenario, change, least_kind, change.is_fluid OR scaling.is_fluid AS is_fluid,
          change.is_fluid AS wants_fluid, max_factor, max_slots
        FROM change, cut, scaling, (
          SELECT unnest([1, 1.5, 2, 4]) AS max_factor UNION BY NAME SELECT most_slots AS max_slots FROM offer WHERE most_slots IS NOT NULL
        )
        UNION ALL BY NAME
        SELECT 'today' AS purpose, scenario, is_fluid, baseline, max_slots AS billed_max_slots, coalesce(nullif(max_slots + idle_slots, 0), 1e9) AS max_slots
        FROM scaling CROSS JOIN reservation WHERE baseline IS NOT NULL
        UNION ALL BY NAME
        SELECT DISTINCT 'backtest' AS purpose, -setting AS scenario, is_fluid, baseline, max_slots AS billed_max_slots,
          coalesce(nullif(max_slots + idle_slots, 0), 1e9) AS max_slots
        FROM scaling CROSS JOIN hour
      ),
      (
        SELECT * FROM scenario_job
        UNION ALL BY NAME
        SELECT task_id, project, start_time, end_time, slot_seconds, -setting AS scenario
        FROM hour JOIN job ON hour.reservation = job.reservation AND hour = date_bin(INTERVAL '1 hour', start_time)
          AND start_time >= from_time AND start_time < until_time
      ),
      segment, dependencies, $max_delay, $on_time
    )
  ),
  facts AS MATERIALIZED (
    SELECT *, 1 / (1 + coalesce(cost_error, 0)) AS correction
    FROM _slot_backtest(hour, (SELECT * FROM level WHERE purpose = 'backtest')),
      -- On demand has the features of Enterprise.
      (SELECT coalesce(max(tier), 2) AS tier_today FROM offer JOIN reservation ON offer.edition = reservation.edition),
      (
        SELECT sum(slot_seconds * times_a_month) / sum(slot_seconds) AS times_a_month, count(DISTINCT plan_day) AS all_days,
          max(history_note) AS history_note,
          coalesce(bool_or(upper(task_type) = 'CREATE_MODEL'), false) AS uses_ml,
          coalesce(sum(slot_seconds) FILTER (WHERE was_throttled) / sum(slot_seconds), 0) AS throttled_share,
          coalesce(sum(slot_seconds) FILTER (WHERE NOT has_timeline) / sum(slot_seconds), 0) AS averaged_share
        FROM job JOIN segment ON segmented_id = task_id AND is_last
        HAVING fail_if(coalesce(sum(slot_seconds), 0) = 0, 'no query has any slot time. Add total_slot_ms to the export of JOBS')
      )
  ),
  fitting_level AS MATERIALIZED (SELECT level.* FROM facts JOIN level ON is_fluid = (is_fluid_today OR coalesce(wants_fluid, false))),
  -- Growth raises the bytes, but not a bill that is made of holds and steps. So slots must also win without it.
  recorded_level AS MATERIALIZED (
    SELECT * FROM _slot_trials(
      (
        SELECT DISTINCT trial AS grown_trial, purpose, scenario, least_kind, is_fluid, baseline, billed_max_slots, max_cu AS max_slots,
          CAST(NULL AS DOUBLE) AS max_factor
        FROM fitting_level WHERE purpose <> 'backtest' AND $growth > 1
      ),
      (SELECT * REPLACE (slot_seconds / $growth AS slot_seconds) FROM scenario_job WHERE $growth > 1), segment, dependencies, $max_delay, $on_time
    )
  ),
  -- The part 0 is all the jobs, -1 is those on demand today, and any other is those below that kind.
  use AS MATERIALIZED (
    SELECT change, kind, reservation_today IS NULL AS is_on_demand, lacks_bytes, sum(monthly_tib) AS monthly_tib, sum(slot_seconds) AS slot_seconds
    FROM planned_job WHERE NOT is_free GROUP BY 1, 2, 3, 4
  ),
  part AS MATERIALIZED (
    SELECT * FROM _on_demand_parts((
      SELECT use.*, part FROM (SELECT least_kind AS part FROM cut UNION ALL SELECT unnest([0, -1])) CROSS JOIN use
      WHERE part = 0 OR (part = -1 AND is_on_demand AND change = 0) OR kind < part
    ), offer, $growth)
  ),
  way AS (
    SELECT * FROM _way_slots_today(
      reservation, (SELECT * FROM fitting_level WHERE purpose = 'today'), recorded_level, offer, (SELECT * FROM part WHERE part = -1), facts
    )
    UNION ALL BY NAME SELECT * FROM _way_on_demand((SELECT * FROM part WHERE part = 0), fitting_level, facts)
    UNION ALL BY NAME SELECT * FROM _way_slots(
      (SELECT * FROM fitting_level WHERE purpose = 'new'), recorded_level, offer, part, project, facts, $term_months
    )
  ),
  -- Without the cost on demand, slots are known to be cheaper only below its lower bound.
  judged_way AS (
    SELECT way.*, averaged_share, history_note, on_demand_low, recorded_on_demand_low,
      $growth > 1 AND _costs_more(recorded_cost, recorded_on_demand_low) AS loses_as_recorded, (offer IS DISTINCT FROM 'pay_as_you_go') AS has_slots,
      on_demand_cost IS NULL AND monthly_cost IS NOT NULL AND NOT coalesce(monthly_cost < on_demand_low, false) AS may_cost_more
    FROM facts CROSS JOIN (part JOIN way ON part_change = change AND part = 0)
  )
  SELECT * EXCEPT (has_slots, may_cost_more, loses_as_recorded, on_demand_low, recorded_on_demand_low) REPLACE (
    is_eligible AND NOT may_cost_more AND NOT loses_as_recorded AS is_eligible,
    concat_ws('; ', reason,
      CASE WHEN may_cost_more THEN 'on demand may be cheaper, and its cost is unknown' END,
      CASE WHEN method = 'current' AND $growth > 1 AND monthly_cost IS NOT NULL THEN concat('the cost includes the headroom, and is ', _with_commas(recorded_cost), ' at the recorded load') END,
      CASE WHEN loses_as_recorded AND NOT may_cost_more AND NOT _costs_more(monthly_cost, on_demand_low) THEN concat(
        'at the recorded load it costs ', _with_commas(recorded_cost), ', and on demand only ', _with_commas(recorded_on_demand_low)
      ) END,
      history_note,
      CASE WHEN has_slots AND monthly_cost IS NOT NULL AND averaged_share >= 0.05 THEN concat(
        round_up(100 * averaged_share), '% of the work has no timeline, so its bursts are hidden and the bill may be higher. Give --source bigquery_timeline=LOCATION'
      ) END
    ) AS reason
  ), method = 'current' AS is_current, 0.0 AS set_aside_share
  FROM judged_way
);
