-- A row for each platform that has offers, with the rules of all of them.
CREATE FUNCTION _platforms(offers TABLE) RETURNS TABLE RETURN (
  WITH offer AS (
    SELECT *, offer = 'reserved' AS is_reserved, offer = 'elastic' AS is_elastic, offer = 'pay_as_you_go' AS is_payg
    FROM _with_list_offers(offers)
  )
  SELECT platform,
    coalesce(
      max(unit) FILTER (WHERE is_reserved), max(unit) FILTER (WHERE starts_with(offer, 'elastic')), max(unit),
      CASE WHEN count(cores_per_unit) > 0 THEN 'node' ELSE 'CU' END
    ) AS unit,
    max(cores_per_unit) AS cores_per_cu,
    coalesce(max(gb_per_unit) FILTER (WHERE is_reserved), max(gb_per_unit)) AS gb_per_cu,
    coalesce(max(least_units) FILTER (WHERE is_reserved), 1) AS least_cu,
    coalesce(max(step_units) FILTER (WHERE is_reserved), 1) AS step_cu,
    max(most_groups) FILTER (WHERE is_reserved) AS most_groups,
    bool_or(uses_priority) FILTER (WHERE is_reserved) AS uses_priority,
    max(lower(price_items)) FILTER (WHERE is_reserved) AS reserved_item,
    max(coalesce(step_units, 1)) FILTER (WHERE is_elastic) AS elastic_step_cu,
    max(coalesce(most_units, 1e9)) FILTER (WHERE is_elastic) AS most_elastic_cu,
    max(lower(price_items)) FILTER (WHERE is_elastic) AS elastic_item,
    max(quota_pattern) FILTER (WHERE is_payg) AS payg_quota_pattern
  FROM offer GROUP BY platform
  HAVING fail_if(
    CASE WHEN count(cores_per_unit) > 0 THEN min(cores_per_unit) <> max(cores_per_unit) OR min(gb_per_unit) <> max(gb_per_unit)
      ELSE bool_or(unit ~* '^(node|server|machine|host|instance|vm)s?$') END,
    concat('offers ', CASE WHEN count(cores_per_unit) > 0
      THEN concat('has nodes of several shapes for ', platform, '. Give every row the same cores_per_unit and gb_per_unit, and plan once for each shape')
      ELSE concat('does not say how many cores a ', max(unit), ' of ', platform, ' has. Add the column cores_per_unit') END
    )
  )
);
