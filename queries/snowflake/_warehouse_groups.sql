-- Each warehouse alone, and the groups that could be merged into their largest member, with that one's settings.
--
-- The groups are among the 16 busiest: each pair that is at most one size apart, and all of one size. Their members have one
-- credit factor. `members` has a bit for each member of a group that could be merged.
-- settings: a result of _warehouse_settings
CREATE FUNCTION _warehouse_groups(settings TABLE) RETURNS TABLE RETURN (
  WITH mergeable AS MATERIALIZED (
    SELECT warehouse, credits_an_hour, credit_factor, CAST(power(2, place) AS BIGINT) AS bit
    FROM (
      SELECT *, row_number() OVER (ORDER BY metered_credits DESC NULLS LAST, queries DESC, warehouse) AS place
      FROM settings WHERE credits_an_hour IS NOT NULL AND unknown_because IS NULL AND NOT is_unexplained
    )
    WHERE place <= 16
  ),
  merger AS (
    SELECT a.bit + b.bit AS members FROM mergeable AS a JOIN mergeable AS b ON a.credit_factor = b.credit_factor AND a.bit < b.bit
    WHERE a.credits_an_hour / b.credits_an_hour BETWEEN 0.5 AND 2
    UNION ALL
    SELECT sum(bit) FROM mergeable GROUP BY credits_an_hour, credit_factor HAVING count(*) > 2
  ),
  member AS (
    SELECT warehouse AS name, members, bit, NULL AS lone_name FROM merger JOIN mergeable ON members & bit <> 0
    UNION ALL SELECT warehouse AS name, 0 AS members, 0 AS bit, warehouse FROM settings
  )
  SELECT first_value(warehouse ORDER BY credits_an_hour DESC, bit) AS warehouse, array_agg(warehouse ORDER BY credits_an_hour DESC, bit) AS warehouses,
    members, max(credits_an_hour) AS today_size, max(coalesce(credits_an_hour, largest_size)) AS base_size,
    first_value(auto_suspend_seconds ORDER BY credits_an_hour DESC, bit) AS today_suspend_seconds,
    first_value(min_clusters ORDER BY credits_an_hour DESC, bit) AS today_min_clusters,
    first_value(max_clusters ORDER BY credits_an_hour DESC, bit) AS today_max_clusters,
    first_value(concurrency ORDER BY credits_an_hour DESC, bit) AS concurrency, min(peak_queries) AS peak_queries,
    max(credit_factor) AS credit_factor, max(bill_factor) AS bill_factor, min(measured_share) AS measured_share,
    bool_and(unknown_because IS NULL AND NOT is_unexplained) AS may_change
  FROM member JOIN settings ON warehouse = name GROUP BY members, lone_name
);
