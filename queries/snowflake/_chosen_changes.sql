-- The candidates that save credits, and today's. Each has the credits of its members today.
--
-- `is_in_kind` marks those that make up plan's row for their kind, and `is_in_best` those of the best set. Neither has a
-- warehouse twice. Candidates compete by the upper end of their credits.
-- candidates: a row for each, with its monthly `low` and `high` credits; materialized
CREATE FUNCTION _chosen_changes(candidates TABLE) RETURNS TABLE RETURN (
  WITH scored AS MATERIALIZED (
    SELECT *, row_number() OVER (PARTITION BY warehouse, members ORDER BY round(score, 9), changes, candidate) = 1 AS is_group_best
    FROM (SELECT *, _with_effort(high, changes) AS score FROM candidates)
  ),
  lone AS (
    SELECT warehouse AS name, min(score) AS best_score, max(low) FILTER (WHERE changes = 0) AS lone_low, max(high) FILTER (WHERE changes = 0) AS lone_high
    FROM scored WHERE members = 0 GROUP BY warehouse
  ),
  member AS (SELECT candidate AS member_of, unnest(warehouses) AS member_name FROM scored),
  compared AS MATERIALIZED (
    SELECT * FROM scored JOIN (
      SELECT member_of, sum(lone_low) AS today_low, sum(lone_high) AS today_high, sum(best_score) AS unmerged_score
      FROM member JOIN lone ON name = member_name GROUP BY member_of
    ) ON member_of = candidate
  ),
  merger AS (
    SELECT candidate AS merger, bool_or(purpose = 'kind') AS is_kind_merger, bool_or(purpose = 'best') AS is_best_merger
    FROM _disjoint_mergers((
      SELECT 'kind' AS purpose, candidate, members, today_high - score AS gain FROM compared WHERE kind = 'merge'
      UNION ALL SELECT 'best', candidate, members, unmerged_score - score FROM compared WHERE merges AND is_group_best
    ))
    GROUP BY candidate
  ),
  marked AS (
    SELECT *, flatten(array_agg(CASE WHEN is_best_merger THEN warehouses ELSE array_slice(warehouses, 1, 0) END) OVER ()) AS merged_names
    FROM merger RIGHT JOIN compared ON merger = candidate
  )
  SELECT * EXCEPT (merged_names), NOT merges OR (is_kind_merger IS TRUE) AS is_in_kind,
    changes > 0 AND CASE WHEN merges THEN is_best_merger IS TRUE ELSE is_group_best AND NOT array_has(merged_names, warehouse) END AS is_in_best
  FROM marked WHERE changes = 0 OR score < today_high
);
