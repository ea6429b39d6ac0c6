-- DuckDB. cu_sizing's figures for the window from 01:00 to 06:00, with one row a task. It checks no row, and takes every
-- date for whole. Grouping removes the duplicates sooner than QUALIFY does.
WITH tasks AS (
  SELECT epoch(arg_max(start_time, end_time)) AS s, epoch(max(end_time)) AS e,
    arg_max(cost_cpu, end_time) / 360000 AS core_hours, arg_max(cost_mem, end_time) / 1024 / 3600 AS gb_hours
  FROM 'EXPORTS' GROUP BY inst_id, task_name),
days AS (
  SELECT sum(core_hours) AS core_hours, sum(gb_hours) AS gb_hours,
    sum(core_hours * (
      (floor(e / 86400) - floor(s / 86400)) * 18000
      + least(greatest(e % 86400, 3600), 21600) - least(greatest(s % 86400, 3600), 21600)) / (e - s)) AS in_window
  FROM tasks GROUP BY floor(e / 86400))
SELECT count(*) AS days, avg(core_hours) AS daily_core_hours, sum(in_window) / sum(core_hours) AS share_in_window,
  ceil(avg(core_hours) / 5) * 2 AS rule_cu, ceil(avg(gb_hours) / 4 / 5) * 2 AS memory_cu
FROM days
