-- Reserving what cu_sizing says, for the work as it was recorded. Without a batch, the window is the whole day.
CREATE FUNCTION _way_rule_of_thumb(
  demand TABLE (
    recorded_start_time TIMESTAMP DEFAULT NULL,
    recorded_end_time TIMESTAMP DEFAULT NULL,
    set_aside VARCHAR DEFAULT NULL
  ),
  terms TABLE,
  offers TABLE
) RETURNS TABLE RETURN (
  WITH batch_window AS MATERIALIZED (SELECT * FROM _window_of(demand)),
  recorded_task AS (
    SELECT * EXCEPT (set_aside)
      REPLACE (coalesce(recorded_start_time, start_time) AS start_time, coalesce(recorded_end_time, end_time) AS end_time)
    FROM demand
  ),
  sizing AS (
    SELECT *, step_cu * round_up(greatest(rule_cu, memory_cu, least_cu) / step_cu) AS reserved_cu
    FROM terms CROSS JOIN cu_sizing(
      recorded_task, (SELECT from_time FROM batch_window), (SELECT until_time FROM batch_window), 2, [], [], 0, offers
    )
  )
  SELECT 'rule_of_thumb' AS method, reserved_cu, concat(
    CAST(round(daily_core_hours) AS BIGINT), ' core-hours a day over ', replace(concat(round(window_hours, 2), ' '), '.0 ', ' '),
    'hours is ', floor_cu, ' CU, doubled', CASE WHEN reserved_cu > rule_cu THEN ', and raised for memory or to the least purchase' END
  ) AS reason
  FROM sizing
);
