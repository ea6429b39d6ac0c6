-- The offers, each with its `unit_price` in one currency: its own price, or else that of its item. NULL if it has neither.
-- item_prices: a result of _prices_in
-- money: one row, with the currency
CREATE FUNCTION _priced_offers(offers TABLE, item_prices TABLE, money TABLE) RETURNS TABLE RETURN (
  SELECT offers.*, coalesce(CASE WHEN offers.currency = money.currency THEN offers.price END, item_prices.price) AS unit_price
  FROM money CROSS JOIN offers LEFT JOIN item_prices ON item = lower(price_items)
);
