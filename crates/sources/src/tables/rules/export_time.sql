-- The latest time in a source, in microseconds. It is the best estimate of when the export was made.
SELECT CAST(max(greatest(start_time, CASE WHEN {has_ended} THEN end_time END)) AS BIGINT) FROM input
WHERE _is_plausible(start_time) AND (_is_plausible(end_time) OR NOT {has_ended})
