-- The user's prices, and the list price of each item and currency that they leave open.
CREATE FUNCTION _with_list_prices(own TABLE) RETURNS TABLE RETURN (
  WITH known AS (
    SELECT lower(item) AS item, replace(upper(currency), 'RMB', 'CNY') AS currency, price, unit, as_of FROM own
  ),
  priced AS (
    SELECT * FROM known
    UNION ALL
    SELECT listed.* FROM _list_prices() AS listed
    LEFT ANTI JOIN known ON known.item = listed.item AND known.currency = listed.currency
  )
  SELECT CAST(item AS VARCHAR) AS item, CAST(currency AS VARCHAR) AS currency, price, CAST(unit AS VARCHAR) AS unit, as_of
  FROM priced
);
