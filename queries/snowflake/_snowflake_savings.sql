-- The rows of savings for Snowflake. Each saving is measured against today's settings, and monthly_cost is the whole bill after it.
-- changes: a result of _warehouse_changes
-- actions: the kinds of change to list; by default all. The best set is of all kinds, so it is listed only by default
CREATE FUNCTION _snowflake_savings(changes TABLE, actions VARCHAR[]) RETURNS TABLE RETURN (
  WITH change AS MATERIALIZED (SELECT * FROM changes),
  today AS (
    SELECT CASE WHEN max(unknown_reason) IS NULL THEN sum(credits) END AS bill_credits, max(credit_price) AS price, max(currency) AS currency,
      max(price_reason) AS price_reason
    FROM change WHERE kind = 'current'
    HAVING fail_if(count(credits) = 0, max(unknown_reason))
      AND fail_if(NOT array_has_all(['auto_suspend', 'clusters', 'merge', 'resize'], $actions), 'on Snowflake, the actions are auto_suspend, clusters, merge and resize')
  ),
  saving AS (
    SELECT kind AS action, target, summary, caution, statement, today_credits - credits AS saved_credits,
      today_high - high AS saved_at_high, today_low - low AS saved_at_low
    FROM change
    WHERE kind <> 'current' AND CASE WHEN kind = 'combined' THEN is_in_best ELSE true END AND (cardinality($actions) = 0 OR array_has($actions, kind))
    UNION ALL
    SELECT 'best_set', concat(count(*), CASE WHEN count(*) = 1 THEN ' change' ELSE ' changes' END),
      'make these changes together: ' || string_agg(summary, '; ' ORDER BY target),
      CASE WHEN bool_or(suspends) THEN 'A warehouse loses its cache when it suspends.' END, string_agg(statement, ' ' ORDER BY target),
      sum(today_credits - credits), sum(today_high - high), sum(today_low - low)
    FROM change WHERE is_in_best AND cardinality($actions) = 0 HAVING count(*) > 0
  )
  SELECT action, target, price * saved_credits AS monthly_saving, price * (bill_credits - saved_credits) AS monthly_cost, currency, 'credit' AS unit,
    concat_ws(' ',
      concat(upper(left(summary, 1)), substr(summary, 2), '.'),
      concat(
        'That saves ', round(least(saved_at_high, saved_at_low), 1),
        CASE WHEN abs(saved_at_high - saved_at_low) >= 0.1 THEN concat(' to ', round(greatest(saved_at_high, saved_at_low), 1)) END,
        ' credits a month', CASE WHEN price IS NULL THEN ', but ' || price_reason END, '.'
      ),
      caution, 'Run: ' || statement
    ) AS reason
  FROM today CROSS JOIN saving
);
