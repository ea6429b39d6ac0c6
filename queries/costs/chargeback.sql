-- The bill split by project, owner or job, with idle capacity as a row of its own.
--
-- A row of the bill that names a project goes to it (`direct`). The others pay for shared capacity: tasks are charged for
-- the CU-hours that they used in each period (`usage`), and the rest is `idle`, or `unallocated` where the history can't
-- tell. Each currency's parts are whole cents, rounded by largest remainder, and add up to its bill; a fraction of a cent
-- in the bill's total is a last row (`rounding`).
-- tags: costs
-- tasks: the history that says who used the capacity
-- costs: the bill
-- by: the columns of tasks to charge by
-- total_cu: the CU that the shared rows pay for; by default the bill's quantities in CU or CU-hours
-- idle: who pays for idle capacity. With keep it is a row of its own. With use it is spread by the CU-hours used, and with peak by
--   each group's work at the times that set the purchase
-- returns *: the `by` columns
-- returns charge: usage, direct, idle, unallocated or rounding
-- returns cu_hours: the CU-hours that were used, or that were idle
-- returns cost, currency: this row's part of the bill
-- returns reason: an explanation, such as why a part is unallocated
-- example: SELECT project, charge, cu_hours, cost FROM chargeback()
CREATE FUNCTION chargeback(
  tasks TABLE,
  costs TABLE (
    period_start TIMESTAMP,
    period_end TIMESTAMP,
    cost DOUBLE,
    currency VARCHAR DEFAULT NULL,
    item VARCHAR DEFAULT NULL,
    project VARCHAR DEFAULT NULL,
    quantity DOUBLE DEFAULT NULL,
    unit VARCHAR DEFAULT NULL
  ),
  by COLUMNS DEFAULT [project],
  total_cu DOUBLE DEFAULT NULL CHECK ($total_cu IS NULL OR $total_cu > 0),
  idle VARCHAR DEFAULT 'keep' CHECK (lower($idle) IN ('keep', 'use', 'peak'))
) RETURNS TABLE RETURN (
  WITH bill_rows AS MATERIALIZED (
    SELECT period_start, period_end, cost, upper(currency) AS currency, project,
      CASE
        WHEN project IS NOT NULL THEN NULL
        WHEN item ILIKE '%storage%' THEN 'storage that names no project'
        WHEN (period_end > period_start) IS NOT TRUE THEN 'charges for no period of time'
      END AS unallocated_because,
      CASE
        -- A discount repeats the quantity that it applies to, and adds no capacity.
        WHEN cost < 0 AND quantity > 0 THEN NULL
        WHEN upper(unit) = 'CU' THEN quantity
        WHEN regexp_like(unit, '^CU[-*_ ]?(h|hours?|时)$', 'i')
          THEN quantity * 3600 / nullif(seconds_between(period_start, period_end), 0)
      END AS cu
    FROM costs
    WHERE keep_unless(cost IS NULL, 'rows of the bill without a cost, left out')
  ),
  shared_periods AS (
    SELECT period_start AS start_time, period_end AS end_time, currency, sum(cost) AS cost, sum(cu) AS cu
    FROM bill_rows
    WHERE project IS NULL AND unallocated_because IS NULL
    GROUP BY period_start, period_end, currency
  ),
  shared_charges AS MATERIALIZED (SELECT * FROM _split_shared_costs(tasks, shared_periods, [$by], $total_cu)),
  billed_tasks AS (
    SELECT * FROM tasks
    WHERE start_time < (SELECT max(end_time) FROM shared_periods) AND end_time > (SELECT min(start_time) FROM shared_periods)
  ),
  weights AS (
    SELECT $by, cu_hours AS _weight, currency AS _currency FROM shared_charges WHERE lower($idle) = 'use' AND charge = 'usage' AND cu_hours > 0
    UNION ALL BY NAME
    SELECT * FROM _only_if(
      (SELECT 1 WHERE lower($idle) = 'peak'), (SELECT * FROM _peak_shares(billed_tasks, [$by], $total_cu)), (SELECT $by, 0.0 AS _weight FROM shared_charges)
    ), (SELECT DISTINCT currency AS _currency FROM shared_charges)
  ),
  idle_shares AS (
    SELECT $by, _currency, _weight / sum(_weight) OVER (PARTITION BY _currency) AS _share FROM weights
  ),
  charges AS (
    SELECT * FROM shared_charges WHERE charge <> 'idle'
    UNION ALL BY NAME
    SELECT $by, 'idle' AS charge, _cu_hours * coalesce(_share, 1) AS cu_hours, _cost * coalesce(_share, 1) AS cost, _idle_currency AS currency,
      CASE WHEN _share IS NOT NULL THEN CASE lower($idle) WHEN 'use' THEN 'spread by use' ELSE 'spread by the work that set the purchase' END END AS reason
    FROM (SELECT cu_hours AS _cu_hours, cost AS _cost, currency AS _idle_currency FROM shared_charges WHERE charge = 'idle')
    LEFT JOIN idle_shares ON _currency IS NOT DISTINCT FROM _idle_currency
    UNION ALL BY NAME
    SELECT project, CASE WHEN project IS NULL THEN 'unallocated' ELSE 'direct' END AS charge, cost, currency,
      unallocated_because AS reason
    FROM bill_rows
    WHERE project IS NOT NULL OR unallocated_because IS NOT NULL
  ),
  parts AS (
    SELECT $by, charge, currency, reason, sum(cu_hours) AS cu_hours, round(sum(cost) * 100, 5) AS cents
    FROM charges
    GROUP BY $by, charge, currency, reason
  ),
  bills AS (
    SELECT currency AS bill_currency, sum(cost) AS bill_cost, round(round(sum(cost) * 100, 5)) AS bill_cents,
      sum(abs(cost)) * 1e-13 AS dust
    FROM bill_rows GROUP BY currency
  ),
  -- Every part is rounded down, and the cents left over go to the parts that lost the most.
  ranked_parts AS (
    SELECT *,
      bill_cents - sum(floor(cents)) OVER (PARTITION BY currency) AS spare_cents,
      row_number() OVER (PARTITION BY currency ORDER BY round(cents - floor(cents), 5) DESC, $by, charge, reason) AS place
    FROM parts JOIN bills ON currency IS NOT DISTINCT FROM bill_currency
  ),
  rounded_parts AS (
    SELECT $by, charge, cu_hours, (floor(cents) + CASE WHEN place <= spare_cents THEN 1 ELSE 0 END) / 100 AS cost,
      currency, reason
    FROM ranked_parts
    UNION ALL BY NAME
    SELECT 'rounding' AS charge, round(bill_cost - bill_cents / 100, 12) AS cost, bill_currency AS currency,
      'the bill is not a whole number of cents' AS reason
    FROM bills WHERE abs(bill_cost - bill_cents / 100) > dust
  )
  SELECT $by, charge, cu_hours, cost, currency, reason
  FROM rounded_parts
  WHERE (
    SELECT fail_if(count(*) = 0, 'there is no bill to split: give --source focus=LOCATION or --source costs=LOCATION')
    FROM bill_rows
  )
  ORDER BY currency, $by, array_position(['usage', 'direct', 'idle', 'unallocated', 'rounding'], charge), reason
);
