-- One row: the Snowflake edition, and the price of its credit. The price is NULL if there is none in the currency.
--
-- No export names the edition. Unless it is given, it is the lowest that allows today's clusters.
-- settings: a result of _warehouse_settings
-- terms: a result of _terms
CREATE FUNCTION _credit_price(settings TABLE, terms TABLE, edition VARCHAR, prices TABLE, offers TABLE) RETURNS TABLE RETURN (
  WITH account AS (
    SELECT max(max_clusters) > 1 AS has_clusters,
      coalesce(regexp_replace(lower(trim($edition)), '[ -]', '_', 'g'), CASE WHEN max(max_clusters) > 1 THEN 'enterprise' ELSE 'standard' END) AS name
    FROM settings
  ),
  money AS MATERIALIZED (SELECT currency FROM terms),
  offer AS (
    SELECT * FROM _priced_offers(
      (SELECT * FROM _with_list_offers(offers) WHERE platform = 'snowflake'), _prices_in(prices, (SELECT currency FROM money), offers), money
    )
  ),
  choice AS (
    SELECT name, has_clusters, string_agg(edition, ', ' ORDER BY edition) AS editions,
      first_value(offer ORDER BY unit_price NULLS LAST, offer) FILTER (WHERE lower(edition) = name) AS offer,
      min(price_items) FILTER (WHERE lower(edition) = name) AS item, min(unit_price) FILTER (WHERE lower(edition) = name) AS credit_price
    FROM account CROSS JOIN offer GROUP BY name, has_clusters
  )
  SELECT name AS edition, offer, credit_price, currency, name <> 'standard' AS allows_clusters,
    CASE WHEN credit_price IS NULL THEN concat('there is no price for ', item, ' in ', currency) ELSE concat(
      'a credit costs ', regexp_replace(concat(credit_price), '[.]0$', ''), ' ', currency, ' in the ', name, ' edition',
      CASE WHEN $edition IS NULL THEN ', which is assumed' END
    ) END AS price_reason
  FROM money CROSS JOIN choice
  WHERE fail_if(offer IS NULL, concat('Snowflake has no edition ', $edition, '. The editions are ', editions))
    AND fail_if(has_clusters AND name = 'standard', 'a warehouse has several clusters, which the standard edition does not allow. Give edition => ''enterprise''')
    AND warn_if($edition IS NULL AND credit_price IS NOT NULL, concat(
      'credits are priced as in the ', name, ' edition. If you have another, give the argument edition, as in --arg edition=business_critical'
    ))
);
