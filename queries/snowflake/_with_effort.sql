-- The credits by which a warehouse's settings compete: each setting that is changed must save 1% to be worth the work.
CREATE FUNCTION _with_effort(credits DOUBLE, changes BIGINT) RETURNS DOUBLE RETURN $credits * (1 + 0.01 * $changes);
