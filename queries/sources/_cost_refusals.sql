-- Refuses bills of which _once_in_costs would lose a part, or count a part twice.
-- costs: of several sources. One of a lower `_source` restates the others
CREATE FUNCTION _cost_refusals(costs TABLE) RETURNS TABLE RETURN (
  WITH charge AS MATERIALIZED (
    SELECT *, min(_source) OVER same_charge AS first_source, first_value(cost) OVER (same_charge ORDER BY _source) AS first_cost,
      period_start = max(period_start) OVER (PARTITION BY _source) AS is_last_period,
      count(*) OVER (PARTITION BY _source, project) AS charges
    FROM (
      SELECT _source, period_start, coalesce(project, '') AS project, coalesce(item, '') AS item, coalesce(currency, '') AS currency,
        sum(cost) AS cost
      FROM costs GROUP BY 1, 2, 3, 4, 5
    )
    WINDOW same_charge AS (PARTITION BY period_start, project, item, currency)
  ),
  -- The last period of a bill may have been still open, and then grows by any factor.
  restatement AS (
    SELECT currency, sum(abs(cost)) AS old_cost, sum(abs(first_cost)) AS new_cost,
      sum(abs(first_cost - cost)) AS changed_cost, bool_or(cost <> 0 AND first_cost = cost) AS has_equal_charges
    FROM charge
    WHERE _source > first_source AND NOT (is_last_period AND first_cost > cost) GROUP BY currency
  ),
  lone_charge AS MATERIALIZED (
    SELECT * FROM charge WHERE cost <> 0
    QUALIFY min(_source) OVER (PARTITION BY project) = max(_source) OVER (PARTITION BY project)
  ),
  renaming AS (
    SELECT old.project AS old_name, new.project AS new_name
    FROM lone_charge AS old JOIN lone_charge AS new USING (period_start, item, currency, cost)
    WHERE old._source > new._source
    GROUP BY old.project, new.project HAVING count(*) >= 3 AND 2 * count(*) >= min(least(old.charges, new.charges))
  )
  -- Two parts of one bill have no charge in common, so they can't be told from a bill that was all priced again.
  SELECT 1 AS refused FROM restatement
  WHERE fail_if(new_cost > 5 * old_cost OR old_cost > 5 * new_cost OR (changed_cost > 0.05 * old_cost AND NOT has_equal_charges), concat(
    'two bills give the same periods, projects and items as ', round(old_cost, 2), ' and as ', round(new_cost, 2), '. If they are ',
    'parts of one bill, give them together, as one kind. If the new one corrects an archive, collect it with --replace FIRST..LAST'
  )) AND warn_if(round(new_cost - old_cost, 2) <> 0, concat(
    'charges of ', round(old_cost, 2), ' are taken to be restated as ', round(new_cost, 2), '. If both count, give their bills together'
  ))
  UNION ALL
  SELECT 1 FROM renaming WHERE fail_if(true, concat(
    'two bills have the same charges for the projects ', old_name, ' and ', new_name, '. If it was renamed, keep one bill, or collect ',
    'the new one with --replace FIRST..LAST. If they are two projects, give their bills together, as one kind'
  ))
);
