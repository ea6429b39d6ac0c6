-- The ways to pay for slots: a row for each edition with autoscaling alone, and for each of its commitments.
--
-- `lacks` is what the edition lacks of the next one up, and of on demand.
CREATE FUNCTION _bigquery_offers(offers TABLE, prices TABLE, terms TABLE, edition VARCHAR) RETURNS TABLE RETURN (
  WITH sold AS MATERIALIZED (SELECT * FROM _with_list_offers(offers) WHERE platform = 'bigquery'),
  offer AS MATERIALIZED (
    SELECT * FROM _priced_offers(sold, _prices_in(prices, (SELECT currency FROM terms), sold), (SELECT currency FROM terms))
  ),
  on_demand AS (
    SELECT max(unit_price) FILTER (WHERE offer = 'pay_as_you_go') AS tib_price FROM offer
    HAVING fail_if($edition IS NOT NULL AND (bool_or(edition = _edition_name($edition)) IS NOT TRUE), concat(
      'BigQuery has no edition ', $edition, '. Write one of ', array_to_string(array_sort(array_distinct(array_agg(edition))), ', ')
    ))
  )
  SELECT bought.offer, bought.edition, bought.offer <> elastic.offer AS is_commitment, bought.term_months, bought.least_units AS least_slots,
    elastic.most_units AS most_slots, bought.unit_price AS baseline_price, elastic.unit_price AS autoscale_price, tib_price,
    (SELECT currency FROM terms) AS currency,
    CASE WHEN elastic.unit_price IS NULL THEN elastic.price_items WHEN bought.unit_price IS NULL THEN bought.price_items END AS unpriced_item,
    coalesce(bought.edition = _edition_name($edition), true) AS is_wanted, bought.edition <> 'standard' AS has_ml,
    CASE bought.edition WHEN 'standard' THEN 1 WHEN 'enterprise' THEN 2 ELSE 3 END AS tier,
    CASE bought.edition
      WHEN 'standard' THEN 'Standard lacks BigQuery ML, BI Engine, row and column security, and other features of the higher editions'
      WHEN 'enterprise' THEN 'Enterprise lacks the managed disaster recovery and the compliance controls of Enterprise Plus'
    END AS lacks
  FROM on_demand CROSS JOIN offer AS bought JOIN offer AS elastic
    ON elastic.edition = bought.edition AND starts_with(elastic.offer, 'elastic')
  WHERE starts_with(bought.offer, 'reserved') OR bought.offer = elastic.offer
);
