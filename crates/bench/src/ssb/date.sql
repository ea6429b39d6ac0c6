WITH days AS (
  SELECT day, CAST(date_part('year', day) AS INT) AS year, CAST(date_part('month', day) AS INT) AS month,
    CAST(date_part('day', day) AS INT) AS day_of_month, CAST(date_part('doy', day) AS INT) AS day_of_year,
    CAST(date_part('dow', day) + 1 AS INT) AS day_of_week
  -- Day 8035 of the epoch is 1 January 1992.
  FROM (SELECT CAST(CAST(8034 + value AS INT) AS DATE) AS day FROM generate_series({first}, {last}))
)
SELECT CAST(year * 10000 + month * 100 + day_of_month AS INT) AS d_datekey, to_char(day, '%B %-d, %Y') AS d_date,
  to_char(day, '%A') AS d_dayofweek, to_char(day, '%B') AS d_month, year AS d_year,
  CAST(year * 100 + month AS INT) AS d_yearmonthnum, to_char(day, '%b%Y') AS d_yearmonth, day_of_week AS d_daynuminweek,
  day_of_month AS d_daynuminmonth, day_of_year AS d_daynuminyear, month AS d_monthnuminyear,
  CAST(day_of_year / 7 + 1 AS INT) AS d_weeknuminyear,
  CASE WHEN month <= 3 THEN 'Winter' WHEN month = 4 THEN 'Spring' WHEN month <= 8 THEN 'Summer' WHEN month <= 10 THEN 'Fall'
    ELSE 'Christmas' END AS d_sellingseason,
  CAST(day_of_week = 7 AS INT) AS d_lastdayinweekfl,
  CAST(date_part('day', day + INTERVAL '1 day') = 1 AS INT) AS d_lastdayinmonthfl,
  CAST(month * 100 + day_of_month IN (101, 220, 420, 520, 720, 820, 920, 1020, 1120, 1224) AS INT) AS d_holidayfl,
  CAST(day_of_week BETWEEN 2 AND 6 AS INT) AS d_weekdayfl
FROM days ORDER BY day
