-- The time of day that many seconds after a midnight, for a sentence.
CREATE FUNCTION _clock_at(seconds DOUBLE) RETURNS VARCHAR
RETURN _clock(make_time(CAST($seconds AS BIGINT) / 3600 % 24, CAST($seconds AS BIGINT) / 60 % 60, 0));
