SELECT CAST(id AS INT) AS c_custkey, concat('Customer#', lpad(CAST(id AS VARCHAR), 9, '0')) AS c_name,
  address AS c_address, city AS c_city, nation AS c_nation, region AS c_region, phone AS c_phone,
  ['AUTOMOBILE', 'BUILDING', 'FURNITURE', 'HOUSEHOLD', 'MACHINERY'][1 + dice * 397204094 % 2147483647 % 5] AS c_mktsegment
FROM (
{companies}
) ORDER BY id
