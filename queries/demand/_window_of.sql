-- One row: the batch window of a result of demand, or the whole day if it has no batch.
CREATE FUNCTION _window_of(demand TABLE (window_start TIME DEFAULT NULL, window_end TIME DEFAULT NULL)) RETURNS TABLE RETURN (
  SELECT coalesce(max(window_start), TIME '00:00:00') AS from_time, coalesce(max(window_end), TIME '00:00:00') AS until_time FROM demand
);
