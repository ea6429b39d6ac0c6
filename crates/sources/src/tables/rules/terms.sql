-- Expressions that the rules share. A name in braces is replaced by its expression, which may use the names above it.
-- A semicolon ends a statement, so a comment must not contain one.

SET known_statuses = 'succeeded', 'failed', 'cancelled', 'skipped', 'running';

SET standard_status = CASE lower(status) WHEN 'success' THEN 'succeeded' WHEN 'terminated' THEN 'succeeded'
  WHEN 'canceled' THEN 'cancelled' ELSE lower(status) END;

-- Most tasks have succeeded. Here and below, that fast test comes first, so that most rows skip the slow one.
SET has_unusual_status = (status <> 'succeeded' AND status NOT IN ({known_statuses}));

-- The status decides, because the end_time of a running task is only a placeholder.
SET has_ended = ((status <> 'succeeded' AND status ILIKE 'running') IS NOT TRUE);

SET end_an_hour_later = add_seconds(end_time, 3600);

-- When daylight saving time ends, an hour of local time occurs twice. A task that ended in the second can seem to end
-- before it starts. The zone is the one in which the source's local times are read.
SET ends_in_repeated_hour = CASE WHEN end_time < start_time AND _is_plausible(end_time)
  THEN {end_an_hour_later} >= start_time
    AND to_local_time({end_an_hour_later} AT TIME ZONE {zone}) = to_local_time(end_time AT TIME ZONE {zone})
  ELSE false END;
