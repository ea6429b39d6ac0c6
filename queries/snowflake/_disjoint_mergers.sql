-- For each purpose, the mergers that share no warehouse, taken in the order of their gain.
-- mergers: each with its purpose, candidate, members and gain
CREATE FUNCTION _disjoint_mergers(mergers TABLE) RETURNS TABLE RETURN (
  WITH RECURSIVE ranked AS MATERIALIZED (
    SELECT purpose, candidate, members, CAST(row_number() OVER (PARTITION BY purpose ORDER BY round(gain, 9) DESC, candidate) AS BIGINT) AS place
    FROM mergers WHERE gain > 0
  ),
  step AS (
    SELECT purpose AS step_purpose, place AS step_place, candidate AS step_candidate, members AS taken, true AS is_taken FROM ranked WHERE place = 1
    UNION ALL
    SELECT purpose, place, candidate, CASE WHEN taken & members = 0 THEN taken | members ELSE taken END, taken & members = 0
    FROM step JOIN ranked ON purpose = step_purpose AND place = step_place + 1
  )
  SELECT step_purpose AS purpose, step_candidate AS candidate FROM step WHERE is_taken
);
