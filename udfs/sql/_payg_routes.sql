-- Says of each route whether it was billed pay-as-you-go, and whether it is to be.
--
-- If all the work ran on the pay-as-you-go quota, the question can only be what subscription it would need.
-- routes: a row for each platform, project and quota that the tasks have; other columns pass through
CREATE FUNCTION _payg_routes(
  routes TABLE (_platform VARCHAR, _project VARCHAR, _quota VARCHAR),
  offers TABLE,
  payg_projects VARCHAR[],
  move_to_payg VARCHAR[],
  move_from_payg VARCHAR[]
) RETURNS TABLE RETURN (
  WITH route AS MATERIALIZED (
    SELECT routes.*, uses_priority AS _uses_priority,
      -- For the rule of thumb, whose CU is always one core.
      coalesce(gb_per_cu / coalesce(cores_per_cu, 1), 4) AS _gb_per_cu,
      -- A cluster of one's own has only the memory that its offers state. Another platform without offers is sized in CU.
      cores_per_cu AS _cores_per_unit,
      coalesce(gb_per_cu, CASE WHEN platform IS NULL AND lower(_platform) NOT IN ('slurm', 'yarn') THEN 4 END) AS _gb_per_unit,
      regexp_like(_quota, payg_quota_pattern) IS TRUE AS _is_payg_quota
    FROM _platforms(offers) RIGHT JOIN routes ON platform = coalesce(lower(_platform), 'maxcompute')
  ),
  named_project AS (
    SELECT 'payg_projects' AS list, unnest($payg_projects) AS name
    UNION ALL SELECT 'move_to_payg', unnest($move_to_payg)
    UNION ALL SELECT 'move_from_payg', unnest($move_from_payg)
  ),
  billed_route AS (
    SELECT *, _is_payg_quota OR (array_has($payg_projects, _project) IS TRUE) AS _was_on_payg,
      bool_and(_is_payg_quota) OVER () AS _is_all_payg
    FROM route
  ),
  planned_route AS MATERIALIZED (
    SELECT *,
      CASE
        WHEN array_has($move_to_payg, _project) THEN true
        WHEN array_has($move_from_payg, _project) THEN false
        WHEN _is_all_payg THEN array_has($payg_projects, _project) IS TRUE
        ELSE _was_on_payg
      END AS _on_payg
    FROM billed_route
  )
  SELECT * EXCEPT (_is_payg_quota, _is_all_payg) FROM planned_route
  WHERE (
    SELECT fail_if(count(*) > 0, min(concat(kind, ' names ', name, ', which no task has as its project.', hint)))
    FROM _unknown_names(
      (SELECT list AS kind, name FROM named_project),
      (SELECT unnest(['payg_projects', 'move_to_payg', 'move_from_payg']) AS kind, _project AS name FROM route)
    )
  ) AND (
    SELECT fail_if(bool_and(_on_payg), concat(
        CASE WHEN cardinality($move_to_payg) > 0 THEN 'move_to_payg' ELSE 'payg_projects' END,
        ' names every project, which leaves nothing to subscribe for. payg_cost gives the cost'
      ))
      AND warn_if(bool_and(_is_all_payg), 'every task ran on the pay-as-you-go quota, so this sizes a subscription to replace it')
    FROM planned_route
  )
);
