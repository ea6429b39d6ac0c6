-- The prices in one currency, a row per item, so that a join on the item never repeats a row.
--
-- An item that nothing reads is refused, as it would leave the list price in force unnoticed.
CREATE FUNCTION _prices_in(
  prices TABLE (item VARCHAR, currency VARCHAR, price DOUBLE), currency VARCHAR, offers TABLE (price_items VARCHAR DEFAULT NULL)
) RETURNS TABLE RETURN (
  WITH item AS MATERIALIZED (
    SELECT lower(item) AS item, min(price) AS lowest, max(price) AS highest
    FROM prices
    WHERE upper(currency) = upper($currency) AND price IS NOT NULL
    GROUP BY lower(item)
  ),
  -- A storage tier is matched by its letters and digits, and the user's sizes may have tiers of their own.
  given_item AS (SELECT 'item' AS kind, regexp_replace(item, '^storage_.*', 'storage_standard') AS name FROM item),
  known_item AS (
    SELECT 'item' AS kind, trim(name) AS name FROM (
      SELECT unnest(string_to_array(lower(price_items), ',')) AS name FROM offers
      UNION ALL SELECT item FROM _list_prices()
      UNION ALL SELECT 'bundle'
    )
  )
  SELECT item, highest AS price
  FROM (
    SELECT count(*) AS unknown_items FROM _unknown_names(given_item, known_item)
    HAVING fail_if(count(*) > 0, min(concat(
      'prices has the item ', name, ', which nothing is priced by.', hint, ' Correct the row, or remove it'
    )))
  ) CROSS JOIN item
  WHERE fail_if(lowest <> highest, concat('prices has more than one ', $currency, ' price for ', item))
    AND fail_if(lowest < 0 OR isnan(highest), concat('the ', $currency, ' price of ', item, ' must be 0 or more'))
);
