-- One row: capacity_history as a list, for the kernels.
CREATE FUNCTION _packed_resizes(capacity_history TABLE (from_time TIMESTAMP, cu DOUBLE)) RETURNS TABLE RETURN (
  SELECT array_agg({from_time: from_time, cu: cu}) AS resizes FROM capacity_history
);
