WITH parts AS (
  SELECT id, dice, concat('MFGR#', 1 + dice * 742938285 % 2147483647 % 5, 1 + dice * 950706376 % 2147483647 % 5) AS category
  FROM (
{dice}
  )
),
palette AS (
  SELECT [
    'almond', 'antique', 'aquamarine', 'azure', 'beige', 'bisque', 'black', 'blanched', 'blue', 'blush', 'brown',
    'burlywood', 'burnished', 'chartreuse', 'chiffon', 'chocolate', 'coral', 'cornflower', 'cornsilk', 'cream', 'cyan',
    'dark', 'deep', 'dim', 'dodger', 'drab', 'firebrick', 'floral', 'forest', 'frosted', 'gainsboro', 'ghost',
    'goldenrod', 'green', 'grey', 'honeydew', 'hot', 'indian', 'ivory', 'khaki', 'lace', 'lavender', 'lawn', 'lemon',
    'light', 'lime', 'linen', 'magenta', 'maroon', 'medium', 'metallic', 'midnight', 'mint', 'misty', 'moccasin',
    'navajo', 'navy', 'olive', 'orange', 'orchid', 'pale', 'papaya', 'peach', 'peru', 'pink', 'plum', 'powder', 'puff',
    'purple', 'red', 'rose', 'rosy', 'royal', 'saddle', 'salmon', 'sandy', 'seashell', 'sienna', 'sky', 'slate',
    'smoke', 'snow', 'spring', 'steel', 'tan', 'thistle', 'tomato', 'turquoise', 'violet', 'wheat', 'white', 'yellow'
  ] AS colors
)
SELECT CAST(id AS INT) AS p_partkey,
  concat_ws(' ', colors[1 + dice * 62089911 % 2147483647 % 92], colors[1 + dice * 1343714438 % 2147483647 % 92]) AS p_name,
  substr(category, 1, 6) AS p_mfgr, category AS p_category,
  concat(category, 1 + dice * 1226874159 % 2147483647 % 40) AS p_brand1,
  colors[1 + dice * 630360016 % 2147483647 % 92] AS p_color,
  concat_ws(' ',
    ['STANDARD', 'SMALL', 'MEDIUM', 'LARGE', 'ECONOMY', 'PROMO'][1 + dice * 397204094 % 2147483647 % 6],
    ['ANODIZED', 'BURNISHED', 'PLATED', 'POLISHED', 'BRUSHED'][1 + dice * 764261123 % 2147483647 % 5],
    ['TIN', 'NICKEL', 'BRASS', 'STEEL', 'COPPER'][1 + dice * 1078318381 % 2147483647 % 5]
  ) AS p_type,
  CAST(1 + dice * 1203248318 % 2147483647 % 50 AS INT) AS p_size,
  concat_ws(' ',
    ['SM', 'LG', 'MED', 'JUMBO', 'WRAP'][1 + dice * 2027812808 % 2147483647 % 5],
    ['CASE', 'BOX', 'BAG', 'JAR', 'PKG', 'PACK', 'CAN', 'DRUM'][1 + dice * 1323257245 % 2147483647 % 8]
  ) AS p_container
FROM parts CROSS JOIN palette ORDER BY id
