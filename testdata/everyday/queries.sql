-- name: count_without_star
SELECT count() AS n FROM tasks;
-- name: group_by_all
SELECT project, status, count(*) AS n FROM tasks GROUP BY ALL ORDER BY ALL;
-- name: order_by_all_desc
SELECT quota, sum(cpu_seconds) / 3600 AS core_hours FROM tasks GROUP BY quota ORDER BY ALL DESC;
-- name: exclude
SELECT * EXCLUDE (job, owner) FROM (SELECT task_id, job, owner, cpu_seconds FROM tasks) ORDER BY task_id LIMIT 3;
-- name: replace
SELECT * REPLACE (cpu_seconds / 60 AS cpu_seconds) FROM (SELECT task_id, cpu_seconds FROM tasks) ORDER BY task_id LIMIT 3;
-- name: from_first
FROM tasks SELECT owner, count(*) AS n GROUP BY owner ORDER BY owner;
-- name: from_alone
FROM (SELECT DISTINCT quota FROM tasks) ORDER BY quota;
-- name: count_if
SELECT project, count_if(status = 'failed') AS failed FROM tasks GROUP BY ALL ORDER BY project;
-- name: failure_rate
SELECT project, round(100.0 * count_if(status = 'failed') / count(*), 2) AS percent FROM tasks GROUP BY 1 ORDER BY 1;
-- name: share_of_counts
SELECT quota, count(*) FILTER (WHERE status = 'failed') / count(*) AS share FROM tasks GROUP BY ALL ORDER BY ALL;
-- name: filter_without_where
SELECT quota, count(*) FILTER (status <> 'succeeded') AS n FROM tasks GROUP BY ALL ORDER BY ALL;
-- name: arg_max
SELECT project, arg_max(job_name, cpu_seconds) AS heaviest, max(cpu_seconds) AS cpu FROM tasks GROUP BY ALL ORDER BY ALL;
-- name: min_by
SELECT quota, min_by(start_time, task_id) AS earliest, arg_min(cpu_seconds, task_id) AS cpu, max_by(status, task_id) AS latest FROM tasks GROUP BY ALL ORDER BY ALL;
-- name: quantile_cont
SELECT task_type, quantile_cont(cpu_seconds, 0.95) AS p95 FROM tasks GROUP BY ALL ORDER BY ALL;
-- name: quantile_list
SELECT quantile_cont(cpu_seconds, [0.5, 0.9, 0.99]) AS quantiles FROM tasks;
-- name: median
SELECT quota, median(cpu_seconds) AS middle, avg(cpu_seconds) AS mean, stddev(cpu_seconds) AS spread FROM tasks GROUP BY ALL ORDER BY ALL;
-- name: list
SELECT quota, list(DISTINCT project ORDER BY project) AS projects FROM tasks GROUP BY ALL ORDER BY quota;
-- name: string_agg
SELECT project, string_agg(DISTINCT task_type, ', ' ORDER BY task_type) AS types FROM tasks GROUP BY ALL ORDER BY ALL;
-- name: strftime
SELECT strftime(start_time, '%Y-%m-%d') AS day, count(*) AS n FROM tasks GROUP BY ALL ORDER BY ALL;
-- name: date_diff
SELECT task_id, date_diff('minute', start_time, end_time) AS minutes FROM tasks ORDER BY minutes DESC, task_id LIMIT 5;
-- name: datediff
SELECT project, avg(datediff('second', start_time, end_time)) AS seconds FROM tasks GROUP BY ALL ORDER BY ALL;
-- name: date_trunc
SELECT date_trunc('day', start_time) AS day, sum(cpu_seconds) AS cpu FROM tasks GROUP BY 1 ORDER BY 1;
-- name: time_bucket
SELECT time_bucket(INTERVAL 15 MINUTE, start_time) AS bucket, count(*) AS n FROM tasks GROUP BY ALL ORDER BY n DESC, bucket LIMIT 5;
-- name: hour
SELECT hour(start_time) AS h, count(*) AS n FROM tasks GROUP BY h ORDER BY h;
-- name: dayname
SELECT dayname(start_time) AS weekday, isodow(start_time) AS number, count(*) AS n FROM tasks GROUP BY ALL ORDER BY number;
-- name: weekend
SELECT dayofweek(start_time) IN (0, 6) AS is_weekend, sum(cpu_seconds) AS cpu FROM tasks GROUP BY ALL ORDER BY ALL;
-- name: year_month_week
SELECT year(start_time) AS y, month(start_time) AS m, week(start_time) AS w, count(*) AS n FROM tasks GROUP BY ALL ORDER BY ALL;
-- name: epoch_of_interval
SELECT quota, avg(epoch(end_time - start_time)) AS seconds FROM tasks GROUP BY ALL ORDER BY ALL;
-- name: epoch_of_instant
SELECT epoch(max(end_time)) - epoch(min(start_time)) AS seconds FROM tasks;
-- name: extract
SELECT extract(hour FROM start_time) AS h, max(extract(epoch FROM end_time - start_time)) AS seconds FROM tasks GROUP BY 1 ORDER BY 1 LIMIT 6;
-- name: floor_division
SELECT input_bytes // 100000000000 AS hundred_gb, count(*) AS n FROM tasks WHERE input_bytes IS NOT NULL GROUP BY ALL ORDER BY ALL;
-- name: bytes_to_gb
SELECT project, round(sum(input_bytes) / 1e9, 1) AS gb FROM tasks GROUP BY ALL ORDER BY gb DESC;
-- name: long_tasks
SELECT count(*) AS n FROM tasks WHERE end_time - start_time > INTERVAL 30 MINUTE;
-- name: last_days
SELECT count(*) AS n FROM tasks WHERE start_time >= (SELECT max(start_time) FROM tasks) - INTERVAL 3 DAY;
-- name: cast_to_date
SELECT start_time::DATE AS day, count(DISTINCT job) AS jobs FROM tasks WHERE start_time BETWEEN '2026-03-05' AND '2026-03-08' GROUP BY ALL ORDER BY ALL;
-- name: qualify
SELECT project, task_id, cpu_seconds FROM tasks QUALIFY row_number() OVER (PARTITION BY project ORDER BY cpu_seconds DESC, task_id) = 1 ORDER BY project;
-- name: distinct_on
SELECT DISTINCT ON (quota) quota, task_id FROM tasks ORDER BY quota, end_time DESC, task_id;
-- name: share_of_total
SELECT owner, sum(cpu_seconds) / sum(sum(cpu_seconds)) OVER () AS share FROM tasks GROUP BY owner ORDER BY owner;
-- name: moving_average
WITH daily AS (SELECT start_time::DATE AS day, sum(cpu_seconds) AS cpu FROM tasks GROUP BY ALL)
SELECT day, cpu - lag(cpu) OVER (ORDER BY day) AS change, avg(cpu) OVER (ORDER BY day ROWS 6 PRECEDING) AS weekly FROM daily ORDER BY day;
-- name: pivot
PIVOT tasks ON status USING count(*) GROUP BY project ORDER BY project;
-- name: pivot_of_query
PIVOT (SELECT quota, task_type, cpu_seconds FROM tasks) ON task_type USING sum(cpu_seconds) ORDER BY quota;
-- name: summarize
SELECT column_name, min, max, count, null_percentage FROM (SUMMARIZE SELECT project, input_bytes, slots FROM tasks) ORDER BY column_name;
-- name: trailing_commas
SELECT quota, task_type, count(*) AS n, FROM tasks GROUP BY quota, task_type, ORDER BY quota, task_type;
-- name: lateral_alias
SELECT task_id, cpu_seconds / 3600 AS core_hours, core_hours * 0.36 AS cost FROM tasks ORDER BY cost DESC, task_id LIMIT 3;
-- name: alias_in_where
SELECT task_id, cpu_seconds / 3600 AS core_hours FROM tasks WHERE core_hours > 10 ORDER BY task_id LIMIT 3;
-- name: having_alias
SELECT job_name, count(*) AS failures FROM tasks WHERE status = 'failed' GROUP BY ALL HAVING failures >= 2 ORDER BY ALL;
-- name: rollup
SELECT quota, status, count(*) AS n FROM tasks GROUP BY ROLLUP (quota, status) ORDER BY quota NULLS LAST, status NULLS LAST;
-- name: text
SELECT split_part(project, '_', 1) AS layer, count(*) AS n FROM tasks WHERE job_name ILIKE '%ORDER%' AND regexp_matches(project, '^(ods|cdm)') GROUP BY ALL ORDER BY ALL;
-- name: if_and_any_value
SELECT project, any_value(quota) AS quota, sum(if(status = 'failed', cpu_seconds, 0)) AS wasted FROM tasks GROUP BY project ORDER BY project;
-- name: columns
SELECT max(COLUMNS('.*_seconds')) FROM tasks;
