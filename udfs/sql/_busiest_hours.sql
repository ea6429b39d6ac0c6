-- The unbroken part of the day in which most of the work runs, if the day has a quiet part too.
--
-- It gives the part's start, in seconds from midnight; the seconds from then until its work has ended on the median day;
-- and its share of the work. A half hour is quiet with under 2% of the busiest one's load, and an hour of quiet is no break.
-- runs: when each task's run usually starts, when the task ended, and its work
CREATE FUNCTION _busiest_hours(runs TABLE (classed_by TIMESTAMP, end_time TIMESTAMP, work DOUBLE)) RETURNS TABLE RETURN (
  WITH run AS MATERIALIZED (
    SELECT *, CAST(to_seconds(CAST(classed_by AS TIME)) AS BIGINT) AS start_seconds,
      greatest(seconds_between(classed_by, end_time), 1) AS seconds
    FROM runs
  ),
  span AS (
    SELECT start_seconds / 1800 AS first_slot, least(round_up((start_seconds % 1800 + seconds) / 1800), 48) AS slots, sum(work) AS work
    FROM run GROUP BY 1, 2
  ),
  busy_slot AS MATERIALIZED (
    SELECT slot FROM (
      SELECT slot % 48 AS slot, sum(load) AS load
      FROM (SELECT unnest(range(first_slot, first_slot + slots)) AS slot, work / slots AS load FROM span) GROUP BY 1
    )
    QUALIFY load >= 0.02 * max(load) OVER ()
  ),
  block AS (
    SELECT slot * 1800 AS from_seconds FROM busy_slot
    QUALIFY slot - coalesce(lag(slot) OVER (ORDER BY slot), max(slot) OVER () - 48) > 3
  ),
  -- A slot is in the last block that starts at or before it, unless it is quiet and after that block's end.
  slot_in_block AS (
    SELECT slot, first_value(from_seconds ORDER BY (slot * 1800 - from_seconds + 86400) % 86400) AS from_seconds
    FROM block CROSS JOIN busy_slot GROUP BY slot
  ),
  block_day AS (
    SELECT from_seconds, sum(work) AS work, max(offset_seconds + seconds) AS seconds
    FROM (
      SELECT *, (start_seconds - from_seconds + 86400) % 86400 AS offset_seconds FROM slot_in_block JOIN run ON slot = start_seconds / 1800
    )
    GROUP BY from_seconds, _local_date(add_seconds(classed_by, -offset_seconds))
  )
  SELECT from_seconds, median(seconds) AS usual_seconds, sum(work) / (SELECT sum(work) FROM run) AS share
  FROM block_day GROUP BY from_seconds
  ORDER BY sum(work) DESC, from_seconds LIMIT 1
);
