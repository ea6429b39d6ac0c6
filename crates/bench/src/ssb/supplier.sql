SELECT CAST(id AS INT) AS s_suppkey, concat('Supplier#', lpad(CAST(id AS VARCHAR), 9, '0')) AS s_name,
  address AS s_address, city AS s_city, nation AS s_nation, region AS s_region, phone AS s_phone
FROM (
{companies}
) ORDER BY id
