-- What customers and suppliers have in common. The nations and their regions are TPC-H's.
SELECT id, dice, nation, region,
  substr(md5(CAST(dice AS VARCHAR)), 1, 10 + dice * 1226874159 % 2147483647 % 16) AS address,
  concat(rpad(substr(nation, 1, 9), 9), dice * 950706376 % 2147483647 % 10) AS city,
  concat_ws('-', 10 + nation_key, 100 + dice * 62089911 % 2147483647 % 900, 100 + dice * 1343714438 % 2147483647 % 900,
    1000 + dice * 630360016 % 2147483647 % 9000) AS phone
FROM (
{dice}
) JOIN (VALUES
  (0, 'ALGERIA', 'AFRICA'), (1, 'ARGENTINA', 'AMERICA'), (2, 'BRAZIL', 'AMERICA'), (3, 'CANADA', 'AMERICA'),
  (4, 'EGYPT', 'MIDDLE EAST'), (5, 'ETHIOPIA', 'AFRICA'), (6, 'FRANCE', 'EUROPE'), (7, 'GERMANY', 'EUROPE'),
  (8, 'INDIA', 'ASIA'), (9, 'INDONESIA', 'ASIA'), (10, 'IRAN', 'MIDDLE EAST'), (11, 'IRAQ', 'MIDDLE EAST'),
  (12, 'JAPAN', 'ASIA'), (13, 'JORDAN', 'MIDDLE EAST'), (14, 'KENYA', 'AFRICA'), (15, 'MOROCCO', 'AFRICA'),
  (16, 'MOZAMBIQUE', 'AFRICA'), (17, 'PERU', 'AMERICA'), (18, 'CHINA', 'ASIA'), (19, 'ROMANIA', 'EUROPE'),
  (20, 'SAUDI ARABIA', 'MIDDLE EAST'), (21, 'VIETNAM', 'ASIA'), (22, 'RUSSIA', 'EUROPE'),
  (23, 'UNITED KINGDOM', 'EUROPE'), (24, 'UNITED STATES', 'AMERICA')
) AS nations (nation_key, nation, region) ON nation_key = dice * 742938285 % 2147483647 % 25
