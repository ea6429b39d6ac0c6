-- For each option, the nodes to commit to that cost the least, if the rest are rented for each hour that needs them.
--
-- Every commitment is priced. Without a price for committed nodes, all are rented.
-- levels: how long each option needs each number of nodes, in whole hours
-- terms: also with history_days
CREATE FUNCTION _cheapest_commitment(levels TABLE (option BIGINT, level_cu DOUBLE, seconds DOUBLE), terms TABLE) RETURNS TABLE RETURN (
  WITH level AS MATERIALIZED (SELECT option, CAST(level_cu AS BIGINT) AS nodes, seconds / 3600 AS hours FROM levels),
  commitment AS (
    SELECT option, peak_nodes, full_days, unnest(range(CAST(greatest(peak_nodes, least_cu) + step_cu + 1 AS BIGINT))) AS nodes
    FROM terms CROSS JOIN (
      SELECT option, max(nodes) AS peak_nodes, sum(nodes * hours) / max(nodes) / 24 AS full_days FROM level GROUP BY option
    )
  ),
  shortfall AS (
    SELECT option, nodes, peak_nodes, full_days,
      coalesce(sum(hours) OVER (PARTITION BY option ORDER BY nodes DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) AS short_hours
    FROM commitment LEFT JOIN level USING (option, nodes)
  ),
  -- Each further step of nodes is rented for the hours in which the steps below it fall short.
  rental AS (
    SELECT option, nodes, peak_nodes, least_cu, step_cu, most_elastic_cu, cu_month_price, cu_hour_price,
      elastic_step_cu * sum(short_hours) OVER (PARTITION BY option, nodes % round_up(elastic_step_cu) ORDER BY nodes DESC)
        / greatest(history_days, full_days) AS elastic_cu_hours
    FROM terms CROSS JOIN shortfall
  ),
  costed_rental AS (
    SELECT *, CASE WHEN nodes = 0 THEN 0 ELSE nodes * cu_month_price END + 30 * elastic_cu_hours * cu_hour_price AS cost FROM rental
    WHERE (nodes = 0 OR (nodes >= least_cu AND nodes % round_up(step_cu) = 0)) AND peak_nodes - nodes <= most_elastic_cu
  )
  SELECT option, CAST(nodes AS DOUBLE) AS reserved_cu, elastic_cu_hours, CAST(greatest(peak_nodes, nodes) AS DOUBLE) AS max_cu, cost
  FROM costed_rental WHERE cost IS NOT NULL
  QUALIFY row_number() OVER (PARTITION BY option ORDER BY round(cost, 6), nodes) = 1
);
