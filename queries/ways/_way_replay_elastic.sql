-- Reserving fewer CU, and adding elastic ones for the hours that need them. No row, if the platform sells none.
CREATE FUNCTION _way_replay_elastic(model TABLE, terms TABLE, on_time DOUBLE) RETURNS TABLE RETURN (
  WITH period AS MATERIALIZED (SELECT * FROM _cheapest_elastic(model, terms, $on_time))
  SELECT 'replay_elastic' AS method, step_cu * round_up(reserved_cu / step_cu) AS reserved_cu,
    elastic, elastic_from, elastic_cu, elastic_cu_hours, coalesce(elastic_words, 'no elastic schedule is cheaper') AS reason
  FROM terms, (SELECT DISTINCT reserved_cu FROM period), _elastic_periods(period)
);
