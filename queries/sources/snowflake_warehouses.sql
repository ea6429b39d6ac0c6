-- The output of Snowflake's SHOW WAREHOUSES: each warehouse's settings today.
-- Of several rows for one warehouse, the one that was updated last counts.
-- feeds: warehouses
-- nulls: None, nan, NaN, <NA>, null
CREATE FUNCTION snowflake_warehouses(
  export TABLE (
    name VARCHAR,
    size VARCHAR,
    auto_suspend DOUBLE,
    min_cluster_count BIGINT DEFAULT NULL,
    max_cluster_count BIGINT DEFAULT NULL,
    type VARCHAR DEFAULT NULL,
    generation VARCHAR DEFAULT NULL,
    resource_constraint VARCHAR DEFAULT NULL,
    updated_on TIMESTAMP DEFAULT NULL
  )
) RETURNS TABLE RETURN (
  WITH latest_row AS (SELECT * FROM export QUALIFY rank() OVER (PARTITION BY name ORDER BY updated_on DESC NULLS LAST) = 1)
  SELECT DISTINCT name AS warehouse, coalesce(_size_name(_credits_an_hour(size)), size) AS size,
    -- Snowflake writes nothing, or 0, for a warehouse that never suspends.
    coalesce(auto_suspend, 0) AS auto_suspend_seconds, min_cluster_count AS min_clusters, max_cluster_count AS max_clusters,
    CASE
      WHEN type ILIKE 'snowpark%' THEN snowpark_factor
      WHEN generation LIKE '2%' OR upper(resource_constraint) = 'STANDARD_GEN_2' THEN gen2_factor
      WHEN generation LIKE '1%' OR upper(resource_constraint) = 'STANDARD_GEN_1' THEN 1
    END AS credit_factor
  FROM _snowflake_rules() CROSS JOIN latest_row
);
