-- A row for each date of a history that has no gaps, with how often its amounts count in a month of 30 days.
--
-- A date without work was idle, so the work is divided by the span of the counted dates. That span lacks the days off at its
-- ends, so a history that keeps to some days of the week is scaled by those: it has each twice, or has five and goes on into a
-- second week, or is the daytime of Monday to Friday. `_history_note` says what is assumed of a short history.
-- dates: rows of _counted_days, by one measure or several. A date weighs the most that any of them gives it
CREATE FUNCTION _calendar_days(dates TABLE (_day DATE, _weight DOUBLE, _long_start TIMESTAMP, _work_end TIMESTAMP)) RETURNS TABLE RETURN (
  WITH used_date AS MATERIALIZED (
    -- One evening that runs past midnight is one day.
    SELECT day, hours, CASE WHEN hours < 18 THEN 1.0 / count(*) OVER () ELSE weight END AS weight
    FROM (
      SELECT *, seconds_between(min(from_time) OVER (), max(until_time) OVER ()) / 3600 AS hours
      FROM (
        SELECT CAST(_day AS BIGINT) AS day, max(_weight) AS weight, min(coalesce(_long_start, _work_end)) AS from_time, max(_work_end) AS until_time
        FROM dates GROUP BY 1
      )
    )
  ),
  span AS (
    SELECT unnest(range(first_day, last_day + 1)) AS span_day, hours AS span_hours, all_dates
    FROM (
      SELECT min(day) FILTER (WHERE weight > 0) AS first_day, max(day) FILTER (WHERE weight > 0) AS last_day, max(hours) AS hours, count(*) AS all_dates
      FROM used_date HAVING count(*) > 0
    )
  ),
  span_date AS MATERIALIZED (
    SELECT span_day, span_hours, all_dates, coalesce(weight, 1) AS weight, day IS NOT NULL AS is_used,
      count(day) OVER (PARTITION BY span_day % 7) > 0 AS is_workday
    FROM span LEFT JOIN used_date ON day = span_day
  ),
  habit AS (
    SELECT max(span_hours) AS hours, sum(weight) AS span_days, sum(weight) FILTER (WHERE is_workday) AS workdays,
      count(*) FILTER (WHERE is_used) AS used_dates, count(*) FILTER (WHERE NOT is_used) AS idle_dates,
      count(DISTINCT CASE WHEN is_used THEN span_day % 7 END) AS weekdays,
      -- Day 4 was a Monday. Work that goes round the clock shows where the export was cut, and not a weekend.
      count(*) = 5 AND max(all_dates) = 5 AND bool_and(is_used) AND min(span_day) % 7 = 4 AND max(span_hours) < 4 * 24 + 18 AS is_office_week
    FROM span_date
  ),
  month AS (
    SELECT *, CASE
        -- A holiday does not break the habit.
        WHEN is_office_week OR ((used_dates >= 2 * weekdays OR (weekdays = 5 AND used_dates > 5)) AND used_dates >= 0.8 * workdays)
          THEN 7.0 * workdays / weekdays
        ELSE span_days
      END AS days,
      CASE
        WHEN hours < 24 THEN 'the history is under 24 hours, so the rest of the day is taken to be idle. Export a week or more'
        WHEN is_office_week THEN 'the history runs from Monday to Friday, so the weekend is taken to be idle. Export two weeks or more'
        WHEN used_dates + idle_dates BETWEEN 1 AND 6 THEN 'the history is under a week, so its days are taken for every day. Export a week or more'
      END AS note
    FROM habit
  )
  SELECT CAST(CAST(span_day AS INT) AS DATE) AS _date, 30 / days AS _times_a_month, note AS _history_note
  FROM (
    SELECT * FROM month
    WHERE warn_if(note IS NOT NULL, note)
      AND warn_if(idle_dates > 0, concat('dates without a query, which are taken to be idle and not to be missing from the export: ', idle_dates))
  ) CROSS JOIN span_date
);
