-- Dates groups of tasks, and says which dates a daily mean rests on.
--
-- A group has a row for each date, with `_share`, the part of its work that counts there. That is all of it on the date on
-- which it ended, unless it lasted over a day. `_days` is what to divide the counted work by, and `_weight` is the date's part of it.
--
-- An export's first and last dates are often cut short. One with under half the median date's work is not counted. One that
-- has less work than usual, and lacks hours that usually have some, weighs as the part that it has. A date that only long
-- tasks reach counts if it has half the usual work.
-- groups: by the columns of _with_work_span, each with its `_work`
CREATE FUNCTION _counted_days(groups TABLE (_long_start TIMESTAMP, _work_end TIMESTAMP, _work DOUBLE)) RETURNS TABLE RETURN (
  WITH numbered_group AS (
    SELECT *, unnest(range(
      CAST(_local_date(coalesce(_long_start, _work_end)) AS BIGINT),
      CAST(_local_date(CASE WHEN _long_start IS NULL THEN _work_end ELSE add_seconds(_work_end, -0.001) END) AS BIGINT) + 1
    )) AS _day_number
    FROM groups
  ),
  dated_group AS MATERIALIZED (
    SELECT *, coalesce(CASE WHEN _long_start IS NOT NULL THEN seconds_between(
      greatest(_long_start, at_local_time(_day, '00:00')), least(_work_end, at_local_time(_day, '24:00'))
    ) / seconds_between(_long_start, _work_end) END, 1) AS _share
    FROM (SELECT *, CAST(CAST(_day_number AS INT) AS DATE) AS _day FROM numbered_group)
  ),
  date_hour AS MATERIALIZED (
    SELECT _day_number AS day, CASE WHEN _long_start IS NULL THEN CAST(date_part('hour', _work_end) AS BIGINT) END AS hour,
      coalesce(sum(_work * _share), 0) AS work, bool_or(_work_end <= at_local_time(_day, '24:00')) AS has_ends
    FROM dated_group GROUP BY 1, 2
  ),
  -- Hours are counted from 1970 here, so that the export's first and last are single numbers.
  covered_hour AS (
    SELECT *, min(CASE WHEN hour IS NOT NULL THEN 24 * day + hour END) OVER () AS first_hour, max(24 * day + hour) OVER () AS last_hour,
      max(CASE WHEN hour IS NOT NULL THEN place END) OVER () AS days
    FROM (SELECT *, dense_rank() OVER (PARTITION BY hour IS NULL ORDER BY day) AS place FROM date_hour)
  ),
  usual_hour AS (
    SELECT hour, first_hour, last_hour, days, sum(work) / greatest(
      days - CASE WHEN hour < first_hour % 24 THEN 1 ELSE 0 END - CASE WHEN hour > last_hour % 24 THEN 1 ELSE 0 END, 1
    ) AS work
    FROM covered_hour WHERE hour IS NOT NULL GROUP BY hour, first_hour, last_hour, days
  ),
  usual_day AS (
    SELECT max(first_hour) / 24 AS first_day, max(last_hour) / 24 AS last_day,
      -- Two dates show their usual day only if they work round the clock.
      CASE WHEN max(days) > 2 OR count(*) >= 18 THEN nullif(sum(work), 0) END AS usual_work,
      sum(CASE WHEN hour >= first_hour % 24 THEN work END) AS first_work, sum(CASE WHEN hour <= last_hour % 24 THEN work END) AS last_work
    FROM usual_hour
  ),
  date_work AS (
    SELECT day, sum(work) AS work, sum(CASE WHEN hour IS NOT NULL THEN work END) AS short_work, bool_or(has_ends) AS has_ends
    FROM date_hour GROUP BY day
  ),
  judged_date AS (
    SELECT day, CASE
        WHEN short_work IS NULL THEN 2 * work >= median(CASE WHEN has_ends THEN work END) OVER ()
        ELSE day NOT IN (first_day, last_day) OR 2 * short_work >= median(short_work) OVER () * (1 - 1e-12)
      END AS is_counted,
      greatest(CASE WHEN day = first_day THEN first_work WHEN day = last_day THEN last_work ELSE usual_work END, short_work) / usual_work AS part
    FROM usual_day CROSS JOIN date_work
  ),
  weighed_date AS (
    SELECT day AS _weighed_day, is_counted AS _is_counted, _weight, sum(_weight) OVER () AS _days
    FROM (SELECT *, CASE WHEN NOT is_counted THEN 0 WHEN part < 0.9 THEN part ELSE 1 END AS _weight FROM judged_date)
  )
  SELECT * EXCEPT (_weighed_day, _day_number) FROM weighed_date JOIN dated_group ON _weighed_day = _day_number
);
