-- One row for a daily schedule of elastic CU: its periods as a list, its CU-hours a day, and the schedule in words.
CREATE FUNCTION _elastic_periods(elastic TABLE (from_time TIME, cu DOUBLE)) RETURNS TABLE RETURN (
  WITH period AS (
    SELECT from_time, cu,
      (coalesce(lead(from_seconds) OVER (ORDER BY from_seconds), min(from_seconds) OVER () + 86400) - from_seconds) / 3600 AS hours
    FROM (SELECT DISTINCT from_time, cu, coalesce(to_seconds(from_time), 0) % 86400 AS from_seconds FROM elastic)
  )
  SELECT array_agg({from_time: from_time, cu: cu} ORDER BY from_time) AS elastic,
    CASE WHEN max(cu) > 0 THEN array_agg(from_time ORDER BY from_time) END AS elastic_from,
    CASE WHEN max(cu) > 0 THEN array_agg(cu ORDER BY from_time) END AS elastic_cu,
    coalesce(sum(cu * hours), 0) AS elastic_cu_hours,
    'elastic CU: ' || string_agg(replace(concat(cu, ' from ', _clock(from_time), ' for ', hours, ' h'), '.0 ', ' '), ', ' ORDER BY from_time)
      FILTER (WHERE cu > 0) AS elastic_words
  FROM period
);
