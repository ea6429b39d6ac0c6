-- The credits to charge to the queries of each warehouse and hour. Those that no query can have caused have no hour.
-- query_hours: the `seconds` that queries ran, for each warehouse and hour
-- settings: a result of _warehouse_settings
CREATE FUNCTION _charged_hours(query_hours TABLE, model TABLE, settings TABLE, metering TABLE) RETURNS TABLE RETURN (
  WITH setup AS MATERIALIZED (
    SELECT CAST(row_number() OVER (ORDER BY warehouse, is_never_idle) AS BIGINT) AS setup, warehouse, [warehouse] AS warehouses,
      auto_suspend_seconds, min_clusters, recorded_clusters AS max_clusters, concurrency, is_never_idle, credit_factor
    FROM settings, (VALUES (false), (true)) AS variant (is_never_idle)
    WHERE warn_if(unknown_because IS NOT NULL, concat('the credits of ', warehouse, ' can''t be simulated: ', unknown_because))
  ),
  amount AS (
    SELECT warehouse, hour, credit_factor * CASE WHEN NOT is_never_idle THEN credits END AS simulated,
      credit_factor * CASE WHEN is_never_idle THEN up_credits END AS busy
    FROM setup JOIN _warehouse_hours(model, setup) USING (setup)
    UNION ALL BY NAME SELECT warehouse, hour, credits AS metered FROM _metered_hours(metering)
    UNION ALL BY NAME SELECT warehouse, hour, seconds FROM query_hours
  ),
  warehouse_hour AS (
    SELECT warehouse, hour, sum(seconds) AS seconds, sum(simulated) AS simulated, sum(busy) AS busy, sum(metered) AS metered
    FROM amount GROUP BY warehouse, hour
  ),
  billed_hour AS (
    SELECT *, CASE WHEN is_metered THEN coalesce(metered, 0) ELSE simulated END AS credits,
      seconds IS NULL AND (simulated IS NOT NULL OR (is_in_history IS TRUE)) AS is_shared
    FROM (
      SELECT *, count(metered) OVER (PARTITION BY warehouse) > 0 AS is_metered,
        -- A date without any query, on which the simulation has no credits either, is taken for a gap in the export.
        count(seconds) OVER (PARTITION BY date_bin(INTERVAL '1 day', hour)) > 0
          AND hour BETWEEN min(CASE WHEN seconds > 0 THEN hour END) OVER () AND max(CASE WHEN seconds > 0 THEN hour END) OVER () AS is_in_history
      FROM warehouse_hour
    )
  ),
  shared_hour AS (
    SELECT *, sum(CASE WHEN is_shared THEN credits ELSE 0 END) OVER (PARTITION BY warehouse)
      / nullif(sum(CASE WHEN seconds > 0 THEN credits END) OVER (PARTITION BY warehouse), 0) AS added_share
    FROM billed_hour
  ),
  charged_hour AS (
    SELECT *, credits * (1 + CASE WHEN seconds > 0 THEN coalesce(added_share, 0) ELSE 0 END) AS charged
    FROM shared_hour
    WHERE (seconds > 0 OR (credits > 0 AND (NOT is_shared OR added_share IS NULL)))
      AND count_rows_if(seconds > 0 AND is_metered AND metered IS NULL, 'hours of a warehouse whose queries are charged nothing, as the metering lacks them')
  )
  SELECT warehouse AS _charged_warehouse, CASE WHEN seconds > 0 THEN hour END AS _charged_hour, seconds AS _hour_seconds, charged AS _credits,
    CASE WHEN busy IS NOT NULL THEN charged - least(busy, credits) END AS _idle_credits, CASE WHEN is_metered THEN 0 ELSE charged END AS _simulated_credits
  FROM charged_hour
);
