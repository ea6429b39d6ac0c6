-- Keeping today's reservations, and today's projects on demand.
--
-- No export says whether a baseline is committed. The cost takes it not to be, and the lower bound takes the longest commitment.
-- reservations: those in use today, each with its scenario
-- levels: the rows of _slot_trials for those scenarios
-- recorded_levels: as for _way_slots
-- on_demand: the row of _on_demand_parts for the jobs that are on demand today, if there are any
CREATE FUNCTION _way_slots_today(reservations TABLE, levels TABLE, recorded_levels TABLE, offers TABLE, on_demand TABLE, facts TABLE)
RETURNS TABLE RETURN (
  WITH replayed AS (
    SELECT scenario AS replayed_scenario, days, days_on_time, is_on_time, p95_wait_seconds, binding_day, binding_job, binding_task,
      sum(greatest(least(level_slots, billed_max_slots) - baseline, 0) * seconds) / 3600 AS scaled_slot_hours
    FROM levels GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
  ),
  recorded AS (
    SELECT scenario AS recorded_scenario, sum(greatest(least(level_slots, billed_max_slots) - baseline, 0) * seconds) / 3600 AS recorded_scaled_hours
    FROM recorded_levels GROUP BY 1
  ),
  edition AS (
    SELECT edition AS priced_edition, max(autoscale_price) AS price, min(baseline_price) AS least_price,
      max(offer) FILTER (WHERE NOT is_commitment) AS offer, max(currency) AS currency
    FROM offers GROUP BY 1
  ),
  reservation AS (
    SELECT *, _corrected_slot_hours(baseline, max_slots, times_a_month * coalesce(scaled_slot_hours, 0), correction) AS slot_hours,
      _corrected_slot_hours(baseline, max_slots, times_a_month * coalesce(recorded_scaled_hours, scaled_slot_hours, 0), correction) AS recorded_slot_hours,
      CASE
        WHEN baseline IS NULL THEN concat(
          'the settings of ', reservation, ' are unknown. Give --source bigquery_reservations=LOCATION, or current_max_cu and any baseline as current_cu'
        )
        WHEN priced_edition IS NULL THEN 'today''s edition is unknown. Add the column edition to the export, or give the argument edition'
        WHEN price IS NULL THEN concat('there is no price for slot_', edition, ' in ', currency)
      END AS doubt
    FROM facts CROSS JOIN reservations LEFT JOIN replayed ON replayed_scenario = scenario LEFT JOIN edition ON priced_edition = edition
      LEFT JOIN recorded ON recorded_scenario = scenario
  ),
  total AS (
    SELECT count(*) AS reservations, min(doubt) AS doubt, count(baseline) = count(*) AS is_sized, coalesce(sum(baseline), 0) AS baseline,
      CASE WHEN count(max_slots) = count(*) THEN sum(max_slots) END AS max_cu, coalesce(sum(slot_hours), 0) AS slot_hours, max(offer) AS offer,
      CASE WHEN count(doubt) = 0 THEN coalesce(sum((720 * baseline + slot_hours) * price), 0) END AS slot_cost,
      CASE WHEN count(doubt) = 0 THEN coalesce(sum((720 * baseline + recorded_slot_hours) * price), 0) END AS recorded_slot_cost,
      coalesce(sum(720 * baseline * (price - least_price)), 0) AS most_discount, coalesce(bool_and(is_on_time), true) AS is_on_time,
      max(days - days_on_time) AS late_days, max(p95_wait_seconds) AS p95_wait_seconds,
      first_value(binding_day ORDER BY binding_day, scenario) AS binding_day, first_value(binding_job ORDER BY binding_day, scenario) AS binding_job,
      first_value(binding_task ORDER BY binding_day, scenario) AS binding_task
    FROM reservation
  ),
  today AS (SELECT *, CASE WHEN part IS NULL THEN 0 ELSE on_demand_cost END AS payg_cost FROM facts CROSS JOIN total LEFT JOIN on_demand ON true)
  SELECT 0 AS change, 'current' AS method, 1 AS place, CASE WHEN reservations = 0 THEN 'pay_as_you_go' ELSE offer END AS offer,
    CASE WHEN is_sized THEN baseline END AS reserved_cu, max_cu, CASE WHEN is_sized THEN slot_hours / 30 END AS elastic_cu_hours,
    slot_cost + payg_cost AS monthly_cost, slot_cost - most_discount + CASE WHEN part IS NULL THEN 0 ELSE on_demand_low END AS monthly_cost_low,
    slot_cost + payg_cost AS monthly_cost_high, payg_cost AS payg_monthly_cost, is_on_time AS is_eligible, all_days AS days,
    CASE WHEN is_sized THEN all_days - coalesce(late_days, 0) END AS days_on_time, p95_wait_seconds, binding_day, binding_job, binding_task,
    cost_error AS backtest_cost_error, throttled_share, recorded_slot_cost + coalesce(recorded_on_demand_low, 0) AS recorded_cost,
    concat_ws('; ', doubt, on_demand_doubt,
      CASE
        WHEN reservations = 0 THEN 'every query runs on demand'
        ELSE concat(CASE WHEN reservations = 1 THEN 'one reservation' ELSE concat(reservations, ' reservations') END, CASE WHEN part IS NOT NULL THEN ', and some queries on demand' END)
      END,
      CASE WHEN NOT is_on_time THEN concat(coalesce(binding_job, binding_task), ' is late on ', binding_day) END,
      CASE WHEN reservations > 0 AND is_sized AND max_cu IS NULL THEN 'the maximum size is unknown, and is taken to be ample. Give current_max_cu' END,
      CASE WHEN most_discount > 0 THEN concat(
        'the baseline is priced without a commitment; with one, today costs up to ', _with_commas(most_discount), ' less'
      ) END,
      CASE
        WHEN cost_error IS NOT NULL THEN concat(
          'backtest: a replay bills ', round(100 * abs(cost_error), 1), CASE WHEN cost_error < 0 THEN '% less' ELSE '% more' END,
          ' than was metered, and the costs of slots are corrected by that'
        )
        WHEN reservations > 0 THEN 'there is no metering for a backtest'
      END,
      CASE WHEN is_fluid_today THEN 'the metering fits fluid scaling, so every reservation is priced with it' END,
      CASE WHEN throttled_share >= 0.01 THEN concat(round_up(100 * throttled_share), '% of the work was throttled') END
    ) AS reason
  FROM today
);
