-- A forecast reaches twice as far as its history is long, and needs two weeks to see the week's pattern.
CREATE FUNCTION _needed_history_days(days BIGINT) RETURNS BIGINT RETURN greatest(($days + 1) / 2, 14);
