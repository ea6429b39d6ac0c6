-- The table `warehouses`, checked, with one row for each warehouse.
CREATE FUNCTION _listed_warehouses(
  warehouses TABLE (
    warehouse VARCHAR, size VARCHAR DEFAULT NULL, auto_suspend_seconds DOUBLE DEFAULT NULL, min_clusters BIGINT DEFAULT NULL,
    max_clusters BIGINT DEFAULT NULL, concurrency BIGINT DEFAULT NULL, credit_factor DOUBLE DEFAULT NULL
  )
) RETURNS TABLE RETURN (
  SELECT warehouse AS listed_name, _credits_an_hour(size) AS listed_size, auto_suspend_seconds AS listed_suspend_seconds,
    min_clusters AS listed_min_clusters, max_clusters AS listed_max_clusters, concurrency AS listed_concurrency, credit_factor AS listed_factor
  FROM (
    SELECT *, count(*) OVER (PARTITION BY warehouse) AS copies
    FROM (SELECT DISTINCT warehouse, size, auto_suspend_seconds, min_clusters, max_clusters, concurrency, credit_factor FROM warehouses)
  )
  WHERE fail_if(copies > 1, concat('warehouses has different settings for ', warehouse, '. Keep only today''s row'))
    AND fail_if(upper(size) <> 'ADAPTIVE' AND _credits_an_hour(size) IS NULL, concat(
      'warehouses gives ', warehouse, ' the size ', size, '. The sizes are X-Small, Small, Medium, Large, X-Large, and 2X-Large to 6X-Large'
    ))
    AND fail_if(auto_suspend_seconds < 0 OR credit_factor <= 0 OR least(min_clusters, max_clusters, concurrency) < 1 OR min_clusters > max_clusters, concat(
      'warehouses has an impossible setting for ', warehouse, '. It needs 1 <= min_clusters <= max_clusters, a concurrency and a ',
      'credit_factor above 0, and an auto_suspend_seconds of 0 or more'
    ))
);
