-- The rows of bigquery_projects under one way to pay.
-- way: one row of _bigquery_ways
CREATE FUNCTION _project_shares(way TABLE, jobs TABLE, offers TABLE, outlook TABLE) RETURNS TABLE RETURN (
  WITH job AS MATERIALIZED (SELECT * FROM jobs),
  offer AS MATERIALIZED (SELECT * FROM offers),
  best AS (SELECT method, least_kind, monthly_cost - payg_monthly_cost AS slot_cost, payg_monthly_cost FROM way),
  placed_job AS (
    SELECT *, growth * times_a_month * tib AS monthly_tib, growth * times_a_month * slot_seconds / 3600 AS slot_hours,
      CASE method WHEN 'current' THEN reservation_today IS NOT NULL WHEN 'pay_as_you_go' THEN false ELSE kind >= least_kind END AS is_reserved
    FROM outlook, best, (_project_groups(job, offer) JOIN job ON grouped_project = project) WHERE NOT is_free
  ),
  project AS (
    SELECT project, avg(CASE WHEN reservation_today IS NULL THEN 0 ELSE 1 END) AS reserved_today, avg(CAST(is_reserved AS INT)) AS reserved,
      max(slot_cost) AS slot_cost, max(payg_monthly_cost) AS payg_cost, sum(slot_hours) AS monthly_slot_hours,
      sum(slot_hours) FILTER (WHERE is_reserved) AS reserved_hours, sum(monthly_tib) FILTER (WHERE NOT is_reserved) AS on_demand_tib,
      CASE WHEN coalesce(sum(slot_seconds) FILTER (WHERE lacks_bytes), 0) <= 0.05 * sum(slot_seconds) THEN sum(monthly_tib) END AS monthly_tib
    FROM placed_job GROUP BY project
  )
  SELECT project, CASE reserved_today WHEN 0 THEN 'on_demand' WHEN 1 THEN 'reservation' ELSE 'both' END AS model_today,
    CASE reserved WHEN 0 THEN 'on_demand' WHEN 1 THEN 'reservation' ELSE 'both' END AS model,
    coalesce(slot_cost * reserved_hours / nullif(sum(reserved_hours) OVER (), 0), 0)
      + coalesce(payg_cost * on_demand_tib / nullif(sum(on_demand_tib) OVER (), 0), 0) AS monthly_cost,
    monthly_tib * tib_price AS on_demand_cost, monthly_tib, monthly_slot_hours, currency
  FROM (SELECT max(tib_price) AS tib_price, max(currency) AS currency FROM offer) CROSS JOIN project
);
