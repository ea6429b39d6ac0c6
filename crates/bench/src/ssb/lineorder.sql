-- A key is an order, which has 1 to 7 lines. Money is in cents.
WITH orders AS (
  SELECT id, dice AS order_dice, 1 + dice * 742938285 % 2147483647 % 7 AS line_count,
    -- As in TPC-H, every third customer orders nothing.
    dice * 950706376 % 2147483647 % ({customers} - {customers} / 3) AS buyer,
    -- Days of the epoch, from 1 January 1992 to 2 August 1998.
    8035 + dice * 1226874159 % 2147483647 % 2406 AS order_day
  FROM (
{dice}
  )
),
numbered_lines AS (
  SELECT orders.*, value AS line, (order_dice + value * 1103515245) % 2147483647 AS mixed
  FROM generate_series(1, 7) CROSS JOIN orders WHERE value <= line_count
),
hashed_lines AS (
  SELECT *, ((mixed * mixed + 12345) % 2147483647 * ((mixed * mixed + 12345) % 2147483647) + mixed) % 2147483647 AS dice
  FROM numbered_lines
),
drawn_lines AS (
  SELECT *, 1 + dice * 742938285 % 2147483647 % {parts} AS part, 1 + dice * 1226874159 % 2147483647 % 50 AS quantity,
    dice * 62089911 % 2147483647 % 11 AS discount, dice * 1343714438 % 2147483647 % 9 AS tax,
    order_day + 30 + dice * 630360016 % 2147483647 % 61 AS commit_day
  FROM hashed_lines
),
-- TPC-H's formula for a part's retail price.
priced_lines AS (SELECT *, 90000 + part / 10 % 20001 + 100 * (part % 1000) AS price FROM drawn_lines)
-- As in TPC-H, 8 of every 32 order keys are used.
SELECT id / 8 * 32 + id % 8 AS lo_orderkey, CAST(line AS INT) AS lo_linenumber,
  CAST(1 + buyer + buyer / 2 AS INT) AS lo_custkey, CAST(part AS INT) AS lo_partkey,
  CAST(1 + dice * 950706376 % 2147483647 % {suppliers} AS INT) AS lo_suppkey,
  CAST(to_char(CAST(CAST(order_day AS INT) AS DATE), '%Y%m%d') AS INT) AS lo_orderdate,
  ['1-URGENT', '2-HIGH', '3-MEDIUM', '4-NOT SPECIFIED', '5-LOW'][1 + order_dice * 62089911 % 2147483647 % 5] AS lo_orderpriority,
  '0' AS lo_shippriority, CAST(quantity AS INT) AS lo_quantity, CAST(price * quantity AS INT) AS lo_extendedprice,
  CAST(sum(price * quantity * (100 - discount) / 100 * (100 + tax) / 100) OVER (PARTITION BY id) AS INT) AS lo_ordertotalprice,
  CAST(discount AS INT) AS lo_discount, CAST(price * quantity * (100 - discount) / 100 AS INT) AS lo_revenue,
  CAST(price * 6 / 10 AS INT) AS lo_supplycost, CAST(tax AS INT) AS lo_tax,
  CAST(to_char(CAST(CAST(commit_day AS INT) AS DATE), '%Y%m%d') AS INT) AS lo_commitdate,
  ['REG AIR', 'AIR', 'RAIL', 'SHIP', 'TRUCK', 'MAIL', 'FOB'][1 + dice * 397204094 % 2147483647 % 7] AS lo_shipmode
FROM priced_lines ORDER BY id, line
