-- The finished tasks with all their columns, and what each would cost pay-as-you-go on MaxCompute.
--
-- Where only the complexity is unknown, the cost lies between _least_cost and _most_cost, as that runs from 1 to 4.
-- The added columns start with an underscore, so that they clash with none of the caller's.
CREATE FUNCTION _priced_tasks(
  tasks TABLE (
    start_time TIMESTAMP,
    end_time TIMESTAMP,
    task_type VARCHAR DEFAULT NULL,
    status VARCHAR DEFAULT NULL,
    input_bytes DOUBLE DEFAULT NULL,
    external_bytes DOUBLE DEFAULT NULL,
    low_frequency_bytes DOUBLE DEFAULT NULL,
    long_term_bytes DOUBLE DEFAULT NULL,
    complexity DOUBLE DEFAULT NULL,
    cpu_seconds DOUBLE DEFAULT NULL,
    is_cpu_estimated BOOLEAN DEFAULT NULL,
    memory_gb_seconds DOUBLE DEFAULT NULL,
    platform VARCHAR DEFAULT NULL
  ),
  prices TABLE,
  currency VARCHAR,
  offers TABLE
) RETURNS TABLE RETURN (
  WITH price AS (
    SELECT max(price) FILTER (WHERE item = 'sql') AS _sql_price,
      max(price) FILTER (WHERE item = 'mapreduce') AS _mapreduce_price,
      max(price) FILTER (WHERE item = 'spark') AS _spark_price,
      max(price) FILTER (WHERE item = 'sql_external') AS _external_price,
      max(price) FILTER (WHERE item = 'read_low_frequency') AS _low_frequency_price,
      max(price) FILTER (WHERE item = 'read_long_term') AS _long_term_price
    FROM _prices_in(prices, $currency, offers)
  ),
  typed_task AS (
    SELECT *,
      CASE
        WHEN upper(task_type) IN ('SQL', 'SQLRT') THEN 'sql'
        WHEN upper(task_type) IN ('LOT', 'MAPREDUCE') THEN 'mapreduce'
        WHEN upper(task_type) IN ('CUPID', 'SPARK') THEN 'spark'
      END AS _item
    FROM finished_tasks(tasks)
  ),
  billed_task AS (
    SELECT *,
      -- SQLCost only estimates a query, and the vendor bills only jobs that succeed.
      upper(task_type) = 'SQLCOST' OR (_item IS NOT NULL AND lower(status) IN ('failed', 'cancelled', 'skipped')) AS _is_free,
      -- input_bytes counts the standard tier alone. An answer from the cache has none, uses no CPU and takes moments.
      (CASE
        WHEN input_bytes >= 0 THEN input_bytes
        WHEN input_bytes IS NULL AND (
          cpu_seconds = 0 OR greatest(external_bytes, low_frequency_bytes, long_term_bytes) > 0
          OR ((cpu_seconds IS NULL OR is_cpu_estimated) AND seconds_between(start_time, end_time) <= 10)
        ) THEN 0
      END + greatest(low_frequency_bytes, 0) + greatest(long_term_bytes, 0)) / 1073741824 AS _gib
    FROM price CROSS JOIN typed_task
    WHERE fail_if(lower(platform) <> 'maxcompute', concat(
      'the tasks of ', platform, ' can''t be priced by MaxCompute''s rules. To price a move to MaxCompute, give ',
      'platform => ''maxcompute'', or --arg platform=maxcompute'
    ))
  ),
  metered_task AS (
    SELECT *,
      CASE
        WHEN _is_free OR (_item = 'sql' AND _gib = 0) THEN 0
        WHEN _item = 'sql' AND complexity >= 1 THEN _gib * complexity
        WHEN _item = 'mapreduce' AND cpu_seconds >= 0 THEN cpu_seconds / 3600
        WHEN _item = 'spark' AND cpu_seconds >= 0 AND memory_gb_seconds >= 0
          THEN greatest(cpu_seconds / 3600, round_up(memory_gb_seconds / 3600 / 4))
      END AS _quantity,
      CASE _item WHEN 'sql' THEN _sql_price WHEN 'mapreduce' THEN _mapreduce_price WHEN 'spark' THEN _spark_price END AS _price,
      CASE WHEN _is_free THEN 0 ELSE (
        CASE WHEN _item = 'sql' AND external_bytes > 0 THEN external_bytes * _external_price ELSE 0 END
        + CASE WHEN low_frequency_bytes > 0 THEN low_frequency_bytes * _low_frequency_price ELSE 0 END
        + CASE WHEN long_term_bytes > 0 THEN long_term_bytes * _long_term_price ELSE 0 END
      ) / 1073741824 END AS _read_cost
    FROM billed_task
  ),
  priced_task AS (SELECT *, CASE WHEN _quantity = 0 THEN 0 ELSE _quantity * _price END + _read_cost AS _cost FROM metered_task)
  SELECT *,
    coalesce(_cost, CASE WHEN _item = 'sql' THEN _gib * _price END + _read_cost, _read_cost, 0) AS _least_cost,
    coalesce(_cost, CASE WHEN _item = 'sql' THEN 4 * _gib * _price END + _read_cost) AS _most_cost,
    CASE
      WHEN _cost IS NOT NULL THEN NULL
      WHEN task_type IS NULL THEN 'task_type is missing'
      WHEN _item IS NULL THEN concat('no billing rule for task type ', task_type)
      WHEN _read_cost IS NULL THEN concat('prices has no ', upper($currency), ' price for reading external tables or colder tiers')
      WHEN _price IS NULL THEN concat('prices has no ', upper($currency), ' price for ', _item)
      WHEN _item = 'sql' AND _gib IS NULL THEN 'input_bytes is missing or negative'
      WHEN _item = 'sql' THEN 'complexity is missing or below 1'
      WHEN coalesce(cpu_seconds, -1) < 0 THEN 'cpu_seconds is missing or negative'
      ELSE 'memory_gb_seconds is missing or negative'
    END AS _reason
  FROM priced_task
);
