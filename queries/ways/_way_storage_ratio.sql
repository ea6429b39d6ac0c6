-- Reserving what storage_sizing says.
CREATE FUNCTION _way_storage_ratio(storage TABLE, ratio DOUBLE, prices TABLE, currency VARCHAR, offers TABLE) RETURNS TABLE RETURN (
  SELECT 'storage_ratio' AS method, CAST(purchase_cu AS DOUBLE) AS reserved_cu, reason
  FROM storage_sizing(storage, $ratio, prices => prices, currency => $currency, offers => offers)
);
