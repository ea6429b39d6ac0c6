-- The changes, each with a `summary` in words, a `caution`, and the `statement` that applies it in Snowflake.
-- changes: a result of _chosen_changes
CREATE FUNCTION _described_changes(changes TABLE) RETURNS TABLE RETURN (
  WITH change AS MATERIALIZED (SELECT * FROM changes),
  retired AS (
    SELECT candidate AS retired_by, string_agg(name, ', ' ORDER BY name) AS retired_names,
      string_agg(concat('ALTER WAREHOUSE ', _snowflake_name(name), ' SUSPEND;'), ' ' ORDER BY name) AS suspensions
    FROM (SELECT candidate, warehouse, unnest(warehouses) AS name FROM change) WHERE name <> warehouse GROUP BY candidate
  )
  SELECT change.*, concat(retired_names || ' into ', warehouse) AS target,
    concat_ws(', and ',
      'run the queries of ' || retired_names || ' on ' || warehouse,
      CASE WHEN resizes THEN concat(
        coalesce('resize ' || warehouse || ' from ' || _size_name(today_size) || ' to ', 'stop resizing ' || warehouse || ', and keep it at '),
        _size_name(credits_an_hour)
      ) END,
      CASE WHEN suspends THEN concat(
        'suspend ', warehouse, ' after ', round_up(auto_suspend_seconds), ' seconds instead of ',
        CASE WHEN today_suspend_seconds = 0 THEN 'never' ELSE concat(round_up(today_suspend_seconds)) END
      ) END,
      CASE WHEN reclusters THEN concat(
        'give ', warehouse, ' ', CASE WHEN max_clusters = 1 THEN '1 cluster' ELSE concat(min_clusters, ' to ', max_clusters, ' clusters') END,
        ' instead of ', nullif(today_min_clusters, today_max_clusters) || ' to ', today_max_clusters
      ) END
    ) AS summary,
    nullif(concat_ws(' ',
      CASE WHEN merges THEN 'First point the connections, tasks and users'' default warehouses at it, and grant them its use.' END,
      CASE
        WHEN resizes AND measured_share < 0.01 THEN 'On half the size, a query is assumed to take from as long to twice as long.'
        WHEN resizes THEN concat('For ', CAST(floor(100 * measured_share + 1e-9) AS BIGINT), '% of the queries'' time, runs at several sizes show how they scale.')
      END,
      CASE WHEN suspends THEN 'A warehouse loses its cache when it suspends, which can slow the next queries. That is not simulated.' END,
      CASE WHEN max_clusters > 1 AND today_max_clusters = 1 THEN 'More than one cluster needs the Enterprise edition.' END
    ), '') AS caution,
    concat_ws(' ', CASE WHEN resizes OR suspends OR reclusters THEN concat(
      'ALTER WAREHOUSE ', _snowflake_name(warehouse), ' SET',
      CASE WHEN resizes THEN concat(' WAREHOUSE_SIZE = ''', upper(_size_name(credits_an_hour)), '''') END,
      CASE WHEN suspends THEN concat(' AUTO_SUSPEND = ', round_up(auto_suspend_seconds), ' AUTO_RESUME = TRUE') END,
      CASE WHEN reclusters THEN concat(' MIN_CLUSTER_COUNT = ', min_clusters, ' MAX_CLUSTER_COUNT = ', max_clusters) END, ';'
    ) END, suspensions) AS statement
  FROM retired RIGHT JOIN change ON retired_by = candidate
);
