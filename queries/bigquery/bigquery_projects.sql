-- Which BigQuery projects belong on demand and which in a reservation, under the way to pay that plan recommends.
--
-- A reservation's cost is split by slot time, and the cost on demand by bytes, so monthly_cost adds up to plan's. Its
-- parameters are those of plan.
-- tags: bigquery, costs
-- tasks: the jobs, or a result of demand
-- current_cu: the reservation's baseline today
-- current_max_cu: its maximum size today
-- edition: the only edition to consider
-- headroom: the growth in every job that a purchase must bear
-- currency: which of the prices to use; by default USD
-- term_months: the longest commitment to consider, and the month to size for
-- monthly_growth: how much the work grows each month of the term; by default what forecast finds
-- window_start: when the nightly batch may begin
-- window_end: when it must have ended
-- max_delay: how much later than it did a job outside the batch may end
-- on_time: the share of days that must have no late job
-- move_to_payg: projects that must be on demand
-- task_timeline: when within its life each job used its slots
-- metering: what the reservations were really billed
-- deadlines: your own deadlines
-- dependencies: which jobs wait for which
-- offers: what BigQuery sells
-- returns project: the project that ran the jobs
-- returns model_today, model: on_demand, reservation or both: how it pays today, and how it should
-- returns monthly_cost: its part of the recommended bill for 30 days
-- returns on_demand_cost: what its bytes cost on demand, before the free TiB; NULL if they are unknown
-- returns monthly_tib, monthly_slot_hours: the TiB that it is billed on demand, and the slot-hours that it uses, with headroom
-- returns currency: the currency of the costs
-- example: SELECT project, model, monthly_cost FROM bigquery_projects((SELECT *, input_bytes AS billed_bytes FROM (SELECT task_id, project, start_time, end_time, cpu_seconds, input_bytes FROM tasks ORDER BY start_time LIMIT 100)))
CREATE FUNCTION bigquery_projects(
  tasks TABLE (task_id VARCHAR, start_time TIMESTAMP, end_time TIMESTAMP, cpu_seconds DOUBLE),
  current_cu DOUBLE DEFAULT NULL CHECK ($current_cu IS NULL OR $current_cu >= 0),
  current_max_cu DOUBLE DEFAULT NULL CHECK ($current_max_cu IS NULL OR $current_max_cu > 0),
  edition VARCHAR DEFAULT NULL,
  headroom DOUBLE DEFAULT 1.2 CHECK ($headroom > 0),
  currency VARCHAR DEFAULT NULL CHECK ($currency IS NULL OR $currency <> ''),
  term_months BIGINT DEFAULT NULL CHECK ($term_months IS NULL OR $term_months BETWEEN 1 AND 120),
  monthly_growth DOUBLE DEFAULT NULL CHECK ($monthly_growth IS NULL OR $monthly_growth BETWEEN 0 AND 0.5),
  window_start TIME DEFAULT NULL,
  window_end TIME DEFAULT NULL,
  max_delay INTERVAL DEFAULT '30 minutes',
  on_time DOUBLE DEFAULT 1.0 CHECK ($on_time > 0 AND $on_time <= 1),
  move_to_payg VARCHAR[] DEFAULT [],
  task_timeline TABLE,
  metering TABLE,
  deadlines TABLE,
  dependencies TABLE,
  prices TABLE (item VARCHAR, currency VARCHAR, price DOUBLE),
  offers TABLE
) RETURNS TABLE RETURN (
  WITH edge AS MATERIALIZED (SELECT * FROM dependencies),
  terms AS MATERIALIZED (SELECT * FROM _terms((SELECT 'bigquery' AS platform), offers, prices, $currency, $term_months)),
  task AS MATERIALIZED (
    SELECT * FROM _bigquery_demand(
      tasks, terms, metering, $current_cu, $current_max_cu, $window_start, $window_end, $max_delay, $move_to_payg, deadlines, edge, offers
    )
  ),
  outlook AS MATERIALIZED (SELECT growth FROM _outlook(task, $headroom, $term_months, $monthly_growth)),
  best AS (
    SELECT * FROM _cheapest_slot_ways(_bigquery_ways(
      task, edge, terms, (SELECT growth FROM outlook), $current_cu, $current_max_cu, $edition, $term_months, $max_delay, $on_time,
      task_timeline, metering, prices, offers
    ))
  )
  SELECT * FROM _project_shares(
    best, _bigquery_jobs(task, coalesce($current_cu, $current_max_cu) IS NOT NULL), _bigquery_offers(offers, prices, terms, $edition), outlook
  )
  ORDER BY monthly_cost DESC, project
);
