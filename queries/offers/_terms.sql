-- One row: what the tasks' platform sells, and at what prices. Tasks without a platform get the user's own offers, if those
-- are of one platform, or else MaxCompute's.
--
-- The currency is the given one, or else the platform's. Reserved capacity has the price of the cheapest offer whose term
-- goes into term_months.
-- tasks: of one platform
CREATE FUNCTION _terms(
  tasks TABLE (platform VARCHAR DEFAULT NULL), offers TABLE, prices TABLE, currency VARCHAR, term_months BIGINT DEFAULT NULL
) RETURNS TABLE RETURN (
  WITH history AS MATERIALIZED (
    SELECT coalesce(max(lower(platform)), max(_own_platform), 'maxcompute') AS name, count(platform) = 0 AS is_platform_assumed
    FROM _own_platform(offers) CROSS JOIN (SELECT DISTINCT platform FROM tasks)
  ),
  own_offer AS MATERIALIZED (SELECT sold.* FROM history JOIN _with_list_offers(offers) AS sold ON platform = name),
  money AS MATERIALIZED (
    SELECT upper(coalesce($currency, min(own_offer.currency) FILTER (WHERE own_offer.price IS NOT NULL), min(own_offer.currency), min(prices.currency), 'CNY')) AS currency
    FROM own_offer LEFT JOIN prices ON lower(item) = lower(price_items)
  ),
  offer AS MATERIALIZED (SELECT * FROM _priced_offers(own_offer, _prices_in(prices, (SELECT currency FROM money), offers), money)),
  price AS (
    SELECT min(unit_price) FILTER (WHERE is_in_term) AS cu_month_price,
      first_value(offer ORDER BY unit_price NULLS LAST, offer) FILTER (WHERE is_in_term) AS reserved_offer,
      array_agg({term_months: coalesce(term_months, 1), price: unit_price}) FILTER (WHERE starts_with(offer, 'reserved')) AS reserved_prices,
      max(unit_price) FILTER (WHERE offer = 'elastic') AS cu_hour_price, bool_or(starts_with(offer, 'reserved') OR offer = 'elastic') AS has_capacity,
      -- A commitment that is cheaper, but is not priced because it is longer than term_months.
      first_value(term_months ORDER BY unit_price, term_months) FILTER (WHERE starts_with(offer, 'reserved') AND unit_price IS NOT NULL) AS cheapest_term_months
    FROM (SELECT *, starts_with(offer, 'reserved') AND coalesce($term_months, 1) % coalesce(term_months, 1) = 0 AS is_in_term FROM offer)
  )
  SELECT sold.*, is_platform_assumed, currency, cu_month_price, reserved_offer, reserved_prices, cu_hour_price,
    CASE WHEN coalesce($term_months, 1) % cheapest_term_months <> 0 THEN cheapest_term_months END AS cheaper_term_months,
    coalesce(30 * cu_hour_price / nullif(cu_month_price, 0), 0.063) AS price_ratio,
    CASE WHEN name IN ('bigquery', 'snowflake') THEN name ELSE 'subscription' END AS pricing
  FROM money CROSS JOIN price CROSS JOIN history LEFT JOIN _platforms(offers) AS sold ON sold.platform = name
  WHERE fail_if(name NOT IN ('bigquery', 'snowflake') AND (has_capacity IS NOT TRUE), concat(
    'there is no offer of reserved capacity for ', name, ', so its tasks can''t be priced. ',
    CASE WHEN name IN ('slurm', 'yarn') THEN concat(
      'Write your nodes in a file like this one, and give it with --source offers=nodes.csv:', chr(10), chr(10),
      'platform,offer,unit,cores_per_unit,gb_per_unit,price,currency', chr(10),
      name, ',reserved,node,16,64,400,EUR', chr(10), name, ',elastic,node,16,64,1.2,EUR', chr(10), chr(10),
      'The price of reserved is for a month. That of elastic is for an hour; leave it out if you can''t rent. '
    ) END,
    'min_capacity(demand()) sizes them without prices. To price a move to MaxCompute, give platform => ''maxcompute'', or --arg platform=maxcompute'
  ))
);
