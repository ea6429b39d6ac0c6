-- What sets a purchase. For each share of the least CU that are enough: the tasks that go short of CU and are late or delay a
-- late one (`is_starved`), and the work that each task does meanwhile. The share 1 stands for one CU fewer.
-- A task is known by the `_kind` that it has in the model.
-- needed_cu: those least CU, if they are known
CREATE FUNCTION _pressing_tasks(model TABLE, on_time DOUBLE, shares DOUBLE[], needed_cu BIGINT DEFAULT NULL) RETURNS TABLE RETURN (
  SELECT _row['share'] AS capacity_share, _row['kind'] AS pressing_kind, _row['is_starved'] AS is_starved,
    _row['cu_seconds'] AS pressing_cu_seconds
  FROM (SELECT unnest(_pressure(model, $on_time, $shares, $needed_cu)) AS _row FROM model)
);
