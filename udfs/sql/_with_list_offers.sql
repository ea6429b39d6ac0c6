-- The user's offers, with the listed value in each cell that they leave empty, and the listed offers that they lack.
CREATE FUNCTION _with_list_offers(
  own TABLE (
    platform VARCHAR,
    offer VARCHAR,
    unit VARCHAR DEFAULT NULL,
    gb_per_unit DOUBLE DEFAULT NULL,
    least_units DOUBLE DEFAULT NULL,
    step_units DOUBLE DEFAULT NULL,
    most_units DOUBLE DEFAULT NULL,
    term_months BIGINT DEFAULT NULL,
    price_items VARCHAR DEFAULT NULL,
    most_groups BIGINT DEFAULT NULL,
    uses_priority BOOLEAN DEFAULT NULL,
    quota_pattern VARCHAR DEFAULT NULL,
    cores_per_unit DOUBLE DEFAULT NULL,
    price DOUBLE DEFAULT NULL,
    currency VARCHAR DEFAULT NULL,
    edition VARCHAR DEFAULT NULL
  )
) RETURNS TABLE RETURN (
  WITH any_offer AS (
    SELECT * REPLACE (lower(platform) AS platform, lower(offer) AS offer), 1 AS place FROM own
    UNION ALL BY NAME
    SELECT *, 2 AS place FROM _list_offers()
  )
  SELECT CAST(platform AS VARCHAR) AS platform, CAST(offer AS VARCHAR) AS offer,
    CAST(first_value(unit ORDER BY unit IS NULL, place) AS VARCHAR) AS unit,
    first_value(gb_per_unit ORDER BY gb_per_unit IS NULL, place) AS gb_per_unit,
    first_value(least_units ORDER BY least_units IS NULL, place) AS least_units,
    first_value(step_units ORDER BY step_units IS NULL, place) AS step_units,
    first_value(most_units ORDER BY most_units IS NULL, place) AS most_units,
    first_value(term_months ORDER BY term_months IS NULL, place) AS term_months,
    CAST(first_value(price_items ORDER BY price_items IS NULL, place) AS VARCHAR) AS price_items,
    first_value(most_groups ORDER BY most_groups IS NULL, place) AS most_groups,
    first_value(uses_priority ORDER BY uses_priority IS NULL, place) AS uses_priority,
    CAST(first_value(quota_pattern ORDER BY quota_pattern IS NULL, place) AS VARCHAR) AS quota_pattern,
    max(cores_per_unit) AS cores_per_unit, max(price) AS price,
    CAST(replace(upper(first_value(currency ORDER BY currency IS NULL, place)), 'RMB', 'CNY') AS VARCHAR) AS currency,
    CAST(lower(first_value(edition ORDER BY edition IS NULL, place)) AS VARCHAR) AS edition
  FROM any_offer
  GROUP BY platform, offer
  HAVING fail_if(platform IS NULL OR offer IS NULL, 'each row of offers needs a platform and an offer')
    AND fail_if(
      offer !~ '^(reserved|elastic|pay_as_you_go)(_|$)',
      concat('offers has the offer ', offer, '. Write reserved, elastic or pay_as_you_go, or a name that starts so, such as reserved_1y')
    )
    AND fail_if(
      levenshtein(platform, 'maxcompute') BETWEEN 1 AND 2,
      concat('offers has the platform ', platform, '. Did you mean maxcompute?')
    )
    AND fail_if(
      count(*) FILTER (WHERE place = 1) > 1, concat('offers lists ', offer, ' of ', platform, ' twice. Remove one row')
    )
    AND fail_if(
      min(least(gb_per_unit, least_units, step_units, most_units, cores_per_unit, term_months)) <= 0 OR min(price) < 0,
      concat('offers has an amount of 0 or less for ', offer, ' of ', platform, '. Correct it, or leave the cell empty')
    )
    AND fail_if(
      count(price) > count(currency) FILTER (WHERE place = 1),
      concat('offers has a price for ', offer, ' of ', platform, ', but no currency. Add that column')
    )
);
