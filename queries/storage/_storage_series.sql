-- Each group's size in TB on each day that has any sample, as a series to forecast.
--
-- A project that an export misses keeps its last size, and one that the first exports miss has its first size there, unless it
-- was created since. _storage_changes says when a project counts as created or deleted.
-- ends: a result of _storage_changes for the same storage
CREATE FUNCTION _storage_series(
  storage TABLE (day DATE, bytes DOUBLE, project VARCHAR DEFAULT NULL, tier VARCHAR DEFAULT NULL), ends TABLE, by COLUMNS
) RETURNS TABLE RETURN (
  WITH sample AS MATERIALIZED (
    SELECT $by, project AS _project, CAST(day AS BIGINT) AS _day, sum(bytes) / power(1024.0, 4) AS _tb
    FROM storage WHERE day IS NOT NULL AND bytes >= 0 AND NOT isnan(bytes) GROUP BY $by, project, day
  ),
  life AS (SELECT DISTINCT project AS _living_project, _history_start, _is_created, _is_deleted FROM ends),
  -- A sample holds from its day until the project's next.
  period AS (
    SELECT _living_project, _day AS _sample_day,
      CASE WHEN _is_created OR lag(_day) OVER in_order IS NOT NULL THEN _day ELSE _history_start END AS _from_day,
      coalesce(lead(_day) OVER in_order, CASE WHEN _is_deleted THEN _day + 1 END) AS _until_day
    FROM life JOIN (SELECT DISTINCT _project, _day FROM sample) ON _project IS NOT DISTINCT FROM _living_project
    WINDOW in_order AS (PARTITION BY _living_project ORDER BY _day)
  ),
  change AS (
    SELECT $by, unnest([_from_day, _until_day]) AS _day, unnest([_tb, -_tb]) AS _added_tb, unnest([false, false]) AS _is_sampled
    FROM period JOIN sample ON (_project IS NOT DISTINCT FROM _living_project) AND _day = _sample_day
    UNION ALL BY NAME
    SELECT $by, _day, 0.0 AS _added_tb, true AS _is_sampled
    FROM (SELECT DISTINCT _day FROM sample), (SELECT DISTINCT $by, 1 AS _one FROM sample)
  ),
  day_change AS (
    SELECT $by, _day, sum(_added_tb) AS _added_tb, bool_or(_is_sampled) AS _is_sampled FROM change WHERE _day IS NOT NULL GROUP BY $by, _day
  )
  SELECT $by, CAST(CAST(_day AS INT) AS DATE) AS day, greatest(round(_size_tb, 12), 0) AS value
  FROM (SELECT *, sum(_added_tb) OVER (PARTITION BY $by ORDER BY _day) AS _size_tb FROM day_change) WHERE _is_sampled
);
