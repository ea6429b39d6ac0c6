-- For each `part` of the jobs, its cost on demand for a month. That is NULL if the jobs without billed bytes have over 5% of
-- the part's slot time or bytes; `low` is then the cost of the bytes that they processed.
-- uses: rows of change, part, monthly_tib, slot_seconds and lacks_bytes
-- growth: what the recorded bytes were multiplied by
CREATE FUNCTION _on_demand_parts(uses TABLE, offers TABLE, growth DOUBLE DEFAULT 1) RETURNS TABLE RETURN (
  WITH part AS (
    SELECT change AS part_change, part, sum(monthly_tib) AS monthly_tib, coalesce(
      sum(slot_seconds) FILTER (WHERE lacks_bytes) > 0.05 * sum(slot_seconds) OR sum(monthly_tib) FILTER (WHERE lacks_bytes) > 0.05 * sum(monthly_tib), false
    ) AS lacks_bytes
    FROM uses GROUP BY change, part
  )
  SELECT part.*, _on_demand_cost(monthly_tib, free_tib, tib_price) AS on_demand_low,
    _on_demand_cost(monthly_tib / $growth, free_tib, tib_price) AS recorded_on_demand_low,
    CASE WHEN NOT lacks_bytes THEN _on_demand_cost(monthly_tib, free_tib, tib_price) END AS on_demand_cost,
    CASE
      WHEN lacks_bytes THEN 'the cost on demand is unknown, as jobs lack total_bytes_billed. Add that column to the export of JOBS'
      WHEN tib_price IS NULL AND monthly_tib > 0 THEN concat('there is no price for bigquery_tib in ', currency)
    END AS on_demand_doubt
  FROM _bigquery_rules(), (SELECT max(tib_price) AS tib_price, max(currency) AS currency FROM offers), part
);
