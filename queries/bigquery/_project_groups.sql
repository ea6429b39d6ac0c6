-- The projects, each with a `kind`: the larger it is, the more the project pays on demand for each of its slot-hours.
--
-- A mix puts the kinds from some number on in the reservation. Kind 0 is held on demand by the user. Over 8 projects are
-- put in at most 8 bands, as each kind costs a search.
CREATE FUNCTION _project_groups(jobs TABLE, offers TABLE) RETURNS TABLE RETURN (
  WITH project AS (
    SELECT project, coalesce(bool_and(on_payg), false) AS is_held,
      CASE WHEN sum(CASE WHEN lacks_bytes THEN slot_seconds END) > 0.05 * sum(slot_seconds) THEN 1e18
        ELSE 3600 * sum(tib) / greatest(sum(slot_seconds), 1) END AS tib_per_slot_hour
    FROM jobs GROUP BY project
  ),
  banded_project AS (
    SELECT *, CASE WHEN count(*) OVER () <= 8 THEN tib_per_slot_hour
      ELSE least(greatest(floor(2 * log2(1e-9 + tib_per_slot_hour / break_even_tib)), -1), 6) END AS band
    FROM (SELECT min(autoscale_price / nullif(tib_price, 0)) AS break_even_tib FROM offers) CROSS JOIN project
  )
  SELECT project AS grouped_project, CASE WHEN is_held THEN 0 ELSE CAST(dense_rank() OVER (PARTITION BY is_held ORDER BY band) AS BIGINT) END AS kind
  FROM banded_project
);
