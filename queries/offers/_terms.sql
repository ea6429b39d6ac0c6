-- One row: what the tasks' platform sells, and at what prices. Tasks without a platform get MaxCompute's offers.
-- tasks: of one platform
CREATE FUNCTION _terms(tasks TABLE (platform VARCHAR DEFAULT NULL), offers TABLE, prices TABLE, currency VARCHAR)
RETURNS TABLE RETURN (
  WITH price AS MATERIALIZED (SELECT * FROM _prices_in(prices, $currency, offers)),
  history AS (
    SELECT coalesce(max(lower(platform)), 'maxcompute') AS name, count(platform) = 0 AS is_platform_assumed
    FROM (SELECT DISTINCT platform FROM tasks)
  )
  SELECT sold.*, is_platform_assumed, upper($currency) AS currency, reserved.price AS cu_month_price, elastic.price AS cu_hour_price
  FROM history
  LEFT JOIN _platforms(offers) AS sold ON sold.platform = name
  LEFT JOIN price AS reserved ON reserved.item = reserved_item
  LEFT JOIN price AS elastic ON elastic.item = elastic_item
  WHERE fail_if(reserved_item IS NULL, concat(
    'there is no offer of reserved capacity for ', name, ', so its tasks can''t be priced. min_capacity(demand()) sizes them ',
    'without prices. To price a move to MaxCompute, give platform => ''maxcompute'', or --arg platform=maxcompute'
  ))
);
