-- Each job as a chain of segments, in each of which it uses about the same slots. `share` is a segment's part of the job's work.
--
-- A job whose timeline is missing, or is more than 5% from its total, is one segment at its average.
CREATE FUNCTION _slot_segments(
  jobs TABLE (task_id VARCHAR, start_time TIMESTAMP, end_time TIMESTAMP, slot_seconds DOUBLE),
  task_timeline TABLE (task_id VARCHAR, start_time TIMESTAMP, end_time TIMESTAMP, cpu_seconds DOUBLE)
) RETURNS TABLE RETURN (
  WITH period AS (
    -- The bands are one slot wide up to 20 slots, and 5% wide from there on.
    SELECT *, CASE WHEN slots < 20 THEN ceil(slots) ELSE ceil(20 * ln(slots)) END AS band
    FROM (SELECT *, cpu_seconds / seconds_between(start_time, end_time) AS slots FROM task_timeline WHERE cpu_seconds > 0 AND end_time > start_time)
  ),
  marked_period AS (
    SELECT *, CASE WHEN lag(band) OVER in_job = band AND lag(end_time) OVER in_job = start_time THEN 0 ELSE 1 END AS begins
    FROM period WINDOW in_job AS (PARTITION BY task_id ORDER BY start_time)
  ),
  segment AS (
    SELECT task_id AS timed_id, place, min(start_time) AS from_time, max(end_time) AS until_time, sum(cpu_seconds) AS work,
      sum(sum(cpu_seconds)) OVER (PARTITION BY task_id) AS job_work, count(*) OVER (PARTITION BY task_id) AS places
    FROM (SELECT *, sum(begins) OVER (PARTITION BY task_id ORDER BY start_time) AS place FROM marked_period) GROUP BY task_id, place
  )
  SELECT task_id AS segmented_id, coalesce(place, 1) AS place, coalesce(place = places, true) AS is_last, place IS NOT NULL AS has_timeline,
    coalesce(from_time, start_time) AS from_time, coalesce(until_time, end_time) AS until_time, coalesce(work / job_work, 1) AS share
  FROM jobs LEFT JOIN segment ON timed_id = task_id AND abs(job_work - slot_seconds) <= 0.05 * slot_seconds
);
