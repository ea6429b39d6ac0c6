-- Each group's part in what set the purchase: its work while tasks go short on one CU fewer than are needed.
CREATE FUNCTION _peak_shares(tasks TABLE, by COLUMNS, total_cu DOUBLE) RETURNS TABLE RETURN (
  WITH task AS MATERIALIZED (SELECT *, CAST(row_number() OVER () AS BIGINT) AS _kind FROM demand(tasks, $total_cu))
  SELECT $by, sum(pressing_cu_seconds) AS _weight
  FROM _pressing_tasks(
    _replay_model(task, $total_cu, _quotas_within(quotas, $total_cu), quota_projects, dependencies, NULL, 'fifo', 1, 1, '1 minute', NULL, NULL), 1, [1]
  ) JOIN task ON pressing_kind = _kind
  GROUP BY $by HAVING sum(pressing_cu_seconds) > 0
);
