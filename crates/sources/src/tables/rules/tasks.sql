-- The rules for cleaning tasks. They are not run one by one: rules.rs builds one query from those that some row breaks.
--
-- DELETE leaves a row out, UPDATE repairs one column, and SELECT only reports the row.
-- Every condition sees the row as the source gave it. If several rules set one column, the first that matches wins.
-- A "finding" line gives the text for the warning and for source_audit. A rule without one is applied silently.
-- Names in braces are defined in terms.sql. A semicolon ends a statement, so a comment must not contain one.

-- finding: tasks left out because they have no id
DELETE FROM tasks WHERE task_id IS NULL;

-- finding: tasks left out because they have no start
DELETE FROM tasks WHERE start_time IS NULL;

-- finding: tasks left out because a time is outside 1980 to 2100
DELETE FROM tasks WHERE NOT _is_plausible(start_time) OR (NOT _is_plausible(end_time) AND {has_ended});

-- finding: tasks left out because each ends before it starts
DELETE FROM tasks WHERE end_time < start_time AND {has_ended} AND NOT {ends_in_repeated_hour};

-- finding: running tasks whose end_time was cleared
UPDATE tasks SET end_time = NULL WHERE end_time IS NOT NULL AND NOT {has_ended};

-- finding: ends in an hour that the clock repeated, taken as the second
UPDATE tasks SET end_time = {end_an_hour_later} WHERE {ends_in_repeated_hour};

-- finding: tasks that have ended but have no end_time, taken to end at their start
UPDATE tasks SET end_time = start_time
WHERE end_time IS NULL AND {standard_status} IN ('succeeded', 'failed', 'cancelled', 'skipped');

-- The CPU time of a running task was measured when the export was made. export_time.sql estimates that time.
UPDATE tasks SET seen_time = _export_time
WHERE (end_time IS NULL OR NOT {has_ended}) AND seen_time IS NULL AND cpu_seconds > 0;

-- finding: tasks whose unknown status was cleared
UPDATE tasks SET status = NULL WHERE {has_unusual_status} AND {standard_status} NOT IN ({known_statuses});

-- Another spelling of a known status is not worth a warning.
UPDATE tasks SET status = {standard_status} WHERE {has_unusual_status};

UPDATE tasks SET status = 'running' WHERE status IS NULL AND end_time IS NULL;

-- finding: tasks whose id a spreadsheet has rounded, so that some may pass for duplicates
SELECT * FROM tasks WHERE _is_rounded(task_id);

-- finding: tasks whose negative or impossible cpu_seconds was cleared
UPDATE tasks SET cpu_seconds = NULL WHERE NOT _is_plausible(cpu_seconds);

-- finding: tasks whose negative or impossible memory_gb_seconds was cleared
UPDATE tasks SET memory_gb_seconds = NULL WHERE NOT _is_plausible(memory_gb_seconds);
