-- Owning or committing to some nodes, and renting more by the hour, up to a maximum.
--
-- A rented node is billed for each clock hour in which it is needed at all. The least maximum that is on time keeps the load
-- the flattest, but a larger one may end a burst within fewer hours, so several are replayed.
-- least_way: the row of _way_replay
CREATE FUNCTION _way_commit_and_rent(demand TABLE, model TABLE, terms TABLE, least_way TABLE, on_time DOUBLE) RETURNS TABLE RETURN (
  WITH rules AS MATERIALIZED (SELECT * FROM terms CROSS JOIN _rented_days(demand)),
  packed_options AS (
    SELECT array_agg({
      option: max_cu, least_kind: CAST(NULL AS BIGINT), max_cu: CAST(max_cu AS DOUBLE), max_factor: 1.0,
      step_cu: 1.0, period_seconds: 3600.0, hold_seconds: 0.0
    }) AS option_rows
    FROM (SELECT DISTINCT round_up(needed_cu * factor) AS max_cu FROM (SELECT needed_cu, unnest([1, 1.1, 1.25, 1.5, 2, 4]) AS factor FROM least_way))
  ),
  level AS MATERIALIZED (
    SELECT _row['option'] AS option, _row['days'] AS days, _row['days_on_time'] AS days_on_time,
      _row['p95_wait_seconds'] AS p95_wait_seconds, _row['level_cu'] AS level_cu, _row['seconds'] AS seconds
    FROM (SELECT unnest(_try_autoscaling(model, option_rows, $on_time)) AS _row FROM packed_options, model)
    -- One day does not show how many hours of a month are busy.
    WHERE _row['is_on_time'] AND (SELECT history_days >= 1.9 FROM rules)
  ),
  cheapest AS (
    SELECT * FROM _cheapest_commitment(level, rules) JOIN (SELECT DISTINCT option, days, days_on_time, p95_wait_seconds FROM level) USING (option)
    QUALIFY row_number() OVER (ORDER BY round(cost, 6), option) = 1
  )
  SELECT 'commit_and_rent' AS method, reserved_cu, elastic_cu_hours, max_cu, days, days_on_time AS own_days_on_time,
    p95_wait_seconds AS own_p95_wait_seconds,
    CASE
      WHEN cu_hour_price IS NULL THEN concat('there is no price for the offer elastic in ', currency)
      WHEN history_days < 1.9 THEN 'the history is too short to tell how many hours would be rented. Give two days or more, and better whole weeks'
      WHEN reserved_cu IS NULL THEN 'more must be rented than the most_units of the offer elastic, and there is no price for committing to the rest'
      WHEN elastic_cu_hours = 0 THEN 'renting by the hour is never cheaper'
      ELSE concat_ws('; ',
        concat('rent up to ', _in_units(max_cu - reserved_cu, unit), CASE WHEN reserved_cu > 0 THEN ' more' END, ', for ',
          round(elastic_cu_hours, 1), ' ', unit, '-hours a day; each is billed for whole clock hours, and is taken to start at once'),
        CASE WHEN history_days < 6.9 THEN 'the history is under a week, so the hours of its days are taken for every day' END
      )
    END AS reason
  FROM rules LEFT JOIN cheapest ON true
);
