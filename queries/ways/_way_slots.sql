-- Buying slots: for each offer the cheapest baseline and maximum that are on time, and the cheapest mix with on demand.
--
-- The billed level is the larger of the baseline and the level without one, so one replay prices every baseline.
-- levels: the rows of _slot_trials for new purchases
-- recorded_levels: those of each `grown_trial` again, without the growth. There are none if there is no growth
-- parts: a result of _on_demand_parts, for all the jobs and for the kinds below each least_kind
-- facts: one row, with times_a_month, correction, tier_today and uses_ml
CREATE FUNCTION _way_slots(levels TABLE, recorded_levels TABLE, offers TABLE, parts TABLE, projects TABLE, facts TABLE, term_months BIGINT)
RETURNS TABLE RETURN (
  WITH baseline AS (
    SELECT trial AS based_trial, level_slots AS reserved_cu FROM levels
    UNION SELECT trial, slots FROM levels CROSS JOIN (SELECT 0 AS slots UNION SELECT least_slots FROM offers) WHERE slots <= max_cu
  ),
  size AS (
    SELECT trial, change, least_kind, reserved_cu, max_cu, days, days_on_time, is_on_time, p95_wait_seconds, binding_day, binding_job, binding_task,
      max(needed_cu) AS needed_cu, sum(greatest(level_slots - reserved_cu, 0) * seconds) / 3600 AS scaled_slot_hours
    FROM baseline JOIN levels ON trial = based_trial
    GROUP BY trial, change, least_kind, reserved_cu, max_cu, days, days_on_time, is_on_time, p95_wait_seconds, binding_day, binding_job, binding_task
  ),
  recorded_size AS (
    SELECT grown_trial, reserved_cu AS recorded_baseline, sum(greatest(level_slots - reserved_cu, 0) * seconds) / 3600 AS recorded_slot_hours
    FROM baseline JOIN recorded_levels ON grown_trial = based_trial GROUP BY 1, 2
  ),
  purchase AS (
    SELECT size.*, offers.*, tier_today, on_demand_doubt, CASE WHEN part IS NULL THEN 0 ELSE on_demand_cost END AS payg_monthly_cost,
      _corrected_slot_hours(reserved_cu, max_cu, times_a_month * scaled_slot_hours, correction) AS monthly_slot_hours,
      CASE WHEN grown_trial IS NOT NULL THEN
        720 * reserved_cu * baseline_price + coalesce(recorded_on_demand_low, 0)
          + _corrected_slot_hours(reserved_cu, max_cu, times_a_month * recorded_slot_hours, correction) * autoscale_price
      END AS recorded_cost, recorded_rival_cost,
      coalesce(offers.term_months <= coalesce($term_months, 12), true) AS is_in_term, uses_ml AND NOT has_ml AS breaks_ml
    FROM facts CROSS JOIN offers CROSS JOIN (parts RIGHT JOIN size ON part_change = change AND part = least_kind)
      LEFT JOIN recorded_size ON grown_trial = trial AND recorded_baseline = reserved_cu
      LEFT JOIN (SELECT part_change AS rival_change, recorded_on_demand_low AS recorded_rival_cost FROM parts WHERE part = 0) ON rival_change = change
    WHERE is_wanted AND max_cu <= coalesce(most_slots, max_cu) AND CASE WHEN is_commitment THEN reserved_cu >= least_slots ELSE reserved_cu = 0 END
  ),
  costed_purchase AS (
    SELECT *, 720 * reserved_cu * baseline_price + monthly_slot_hours * autoscale_price + payg_monthly_cost AS monthly_cost,
      is_on_time AND is_in_term AND NOT breaks_ml AND NOT _costs_more(recorded_cost, recorded_rival_cost) AS is_eligible
    FROM purchase
  ),
  best AS (
    SELECT *, initcap(replace(edition, '_', ' ')) AS edition_name, CASE WHEN tier < tier_today THEN lacks END AS lost_features
    FROM costed_purchase
    QUALIFY row_number() OVER (
      PARTITION BY change, CASE WHEN least_kind = 1 THEN offer END
      ORDER BY is_eligible DESC, is_on_time DESC, CASE WHEN NOT is_on_time THEN max_cu END DESC, round(monthly_cost, 6), reserved_cu, max_cu,
        least_kind, tier, offer
    ) = 1
  ),
  project_list AS (
    SELECT cut, concat(
      array_to_string(array_slice(array_agg(grouped_project ORDER BY grouped_project), 1, 5), ', '),
      CASE WHEN count(*) > 5 THEN concat(' and ', count(*) - 5, ' more') END
    ) AS on_demand_projects
    FROM (SELECT DISTINCT kind AS cut FROM projects) JOIN projects ON kind < cut GROUP BY cut
  )
  SELECT change, least_kind, CASE WHEN least_kind > 1 THEN 'mix' WHEN is_commitment THEN 'commitment' ELSE 'autoscale' END AS method,
    CASE WHEN least_kind > 1 THEN 10000 ELSE 1000 * tier + coalesce(term_months, 0) END AS place, offer, reserved_cu, max_cu,
    max(needed_cu) OVER (PARTITION BY change, least_kind) AS needed_cu, monthly_slot_hours / 30 AS elastic_cu_hours, monthly_cost,
    monthly_cost AS monthly_cost_low, monthly_cost AS monthly_cost_high, payg_monthly_cost, is_eligible, days, days_on_time, p95_wait_seconds,
    binding_day, binding_job, binding_task, edition_name, term_months AS commitment_months, on_demand_projects, lost_features,
    recorded_cost,
    concat_ws('; ',
      'there is no price for ' || unpriced_item || ' in ' || currency, on_demand_doubt,
      concat(
        edition_name, CASE WHEN is_commitment THEN concat(', with a baseline of ', _with_commas(reserved_cu), ' slots committed for ', term_months, ' months')
          ELSE ', with no baseline' END, ' and a maximum of ', _with_commas(max_cu), ' slots'
      ),
      'on demand: ' || on_demand_projects,
      CASE WHEN NOT is_on_time THEN concat(coalesce(binding_job, binding_task), ' is late on ', binding_day) END,
      CASE WHEN NOT is_in_term THEN concat('to consider so long a commitment, give term_months => ', term_months) END,
      CASE WHEN breaks_ml THEN 'the history has BigQuery ML jobs, which this edition can''t run' END,
      lost_features
    ) AS reason
  FROM project_list RIGHT JOIN best ON cut = least_kind
);
