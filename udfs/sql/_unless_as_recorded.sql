-- An estimated time, or the recorded one if there is none or if only the microsecond of _with_trusted_submissions parts them.
CREATE FUNCTION _unless_as_recorded(estimated_time TIMESTAMP, recorded_time TIMESTAMP) RETURNS TIMESTAMP
RETURN CASE WHEN abs(seconds_between($recorded_time, $estimated_time)) > 1.5e-6 THEN $estimated_time ELSE $recorded_time END;
