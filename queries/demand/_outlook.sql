-- One row: the history's daily work and growth, and the `growth` that a purchase must bear.
--
-- That is the headroom, times the growth up to the term's last month. Without a term, monthly_growth is that of the next month.
CREATE FUNCTION _outlook(
  demand TABLE (recorded_end_time TIMESTAMP DEFAULT NULL, project VARCHAR DEFAULT NULL, on_payg BOOLEAN DEFAULT NULL), headroom DOUBLE,
  term_months BIGINT, monthly_growth DOUBLE
) RETURNS TABLE RETURN (
  WITH series AS MATERIALIZED (SELECT * FROM _daily_work(demand)),
  last_month AS (
    SELECT * FROM _growth_by_month(series, coalesce($term_months, 1), $monthly_growth, $term_months IS NOT NULL)
    WHERE month = coalesce($term_months, 1)
  )
  SELECT $headroom * CASE WHEN $term_months IS NULL THEN 1 ELSE factor END AS growth, $term_months AS term_months,
    coalesce($monthly_growth, power(factor, 1.0 / month) - 1) AS monthly_growth,
    history_end, daily_cu_hours, payg_projects
  FROM (
      SELECT array_agg(project ORDER BY project) AS payg_projects FROM (SELECT project FROM demand WHERE project IS NOT NULL GROUP BY project HAVING bool_and(on_payg))
    ),
    (SELECT max(coalesce(recorded_end_time, end_time)) AS history_end FROM demand),
    (SELECT avg(value) AS daily_cu_hours FROM (SELECT value FROM series WHERE part = 'all' ORDER BY day DESC LIMIT 28)), last_month
);
