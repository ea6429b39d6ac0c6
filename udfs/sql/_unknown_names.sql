-- The given names that are not known, each with the nearest known one.
--
-- A name `is_misspelt` if it is within a slip or two of a known name that is not given too. One that differs only in its
-- digits is another of a series.
-- given: the names, each with the `kind` of thing that it should name
CREATE FUNCTION _unknown_names(given TABLE (kind VARCHAR, name VARCHAR), known TABLE (kind VARCHAR, name VARCHAR))
RETURNS TABLE RETURN (
  WITH any_name AS MATERIALIZED (
    SELECT kind, name, bool_or(is_given) AS is_given, bool_or(NOT is_given) AS is_known
    FROM (SELECT kind, name, true AS is_given FROM given UNION ALL SELECT kind, name, false FROM known)
    WHERE name IS NOT NULL
    GROUP BY kind, name
  ),
  pair AS (
    SELECT unknown.kind, unknown.name, other.name AS other_name, levenshtein(lower(unknown.name), lower(other.name)) AS slips,
      NOT other.is_given AND regexp_replace(unknown.name, '\d', '', 'g') <> regexp_replace(other.name, '\d', '', 'g') AS may_be_meant
    FROM (SELECT * FROM any_name WHERE NOT is_known) AS unknown
    LEFT JOIN (SELECT * FROM any_name WHERE is_known) AS other ON other.kind = unknown.kind
  )
  SELECT kind, name,
    concat(' Did you mean ' || first_value(other_name ORDER BY slips, other_name) || '?') AS hint,
    coalesce(bool_or(may_be_meant AND slips <= least(length(name) / 3, 2)), false) AS is_misspelt
  FROM pair GROUP BY kind, name
);
