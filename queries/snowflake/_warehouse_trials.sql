-- How the queries of each setup fared on each day. The setup's Gen1 credits are in a further row.
-- model: a result of _warehouse_model
-- setups: as for _packed_setups
CREATE FUNCTION _warehouse_trials(model TABLE, setups TABLE) RETURNS TABLE RETURN (
  SELECT _row['setup'] AS setup, _row['plan_day'] AS plan_day, _row['credits'] AS credits, _row['queued_queries'] AS queued_queries,
    _row['queued_seconds'] AS queued_seconds, _row['late_queries'] > 0 OR 20 * _row['late_ad_hoc_queries'] > _row['ad_hoc_queries'] AS is_late
  FROM (SELECT unnest(_try_warehouses(model, setup_rows)) AS _row FROM _packed_setups(setups), model)
);
