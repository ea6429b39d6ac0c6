-- A row for each kind of task, with what decides whether a change to it is worth a replay.
--
-- `starved_on` is the largest share of the need on which it goes short. `pressure` is its part of the work that runs while
-- some task does, added up over the shares that were tried.
-- tasks: each with its `_kind`, which tells its project, job, due_rule and waste
-- payg: a result of _monthly_payg, by _kind
CREATE FUNCTION _kind_facts(
  tasks TABLE (job_name VARCHAR DEFAULT NULL), pressing TABLE, payg TABLE, dependencies TABLE (parent_id VARCHAR, child_id VARCHAR)
) RETURNS TABLE RETURN (
  WITH kind AS (
    SELECT _kind, project, job, due_rule, waste, coalesce(max(job_name), job) AS job_name, count(*) AS tasks,
      coalesce(sum(cu_seconds) FILTER (WHERE set_aside IS NULL), 0) AS work, bool_and(on_payg) AS on_payg,
      min(seconds_between(end_time, due_time)) AS slack_seconds, median(to_seconds(CAST(usual_start AS TIME))) AS usual_seconds,
      min(CAST(promised_time AS TIME)) AS due, max(window_start) AS window_start, max(window_end) AS window_end,
      bool_or(_has_readers) AS has_readers
    FROM tasks GROUP BY _kind, project, job, due_rule, waste
  ),
  kind_link AS (
    SELECT _kind, bool_or(is_parent) AS is_parent, bool_or(NOT is_parent) AS is_child
    FROM (SELECT task_id, _kind FROM tasks) JOIN (
      SELECT parent_id AS linked_id, true AS is_parent FROM dependencies UNION ALL SELECT child_id, false FROM dependencies
    ) ON task_id = linked_id
    GROUP BY _kind
  ),
  kind_pressure AS (
    SELECT _kind, max(CASE WHEN is_starved THEN capacity_share END) AS starved_on, sum(part) AS pressure
    FROM (
      SELECT pressing_kind AS _kind, capacity_share, bool_or(is_starved) AS is_starved,
        sum(pressing_cu_seconds) / nullif(sum(sum(pressing_cu_seconds)) OVER (PARTITION BY capacity_share), 0) AS part
      FROM pressing GROUP BY pressing_kind, capacity_share
    )
    GROUP BY _kind
  ),
  kind_cost AS (
    SELECT _kind, max(expected) FILTER (WHERE part = 'all') AS payg_cost, max(high) FILTER (WHERE part = 'all') AS payg_high_cost,
      coalesce(max(expected) FILTER (WHERE part = 'planned'), 0) AS planned_payg_cost
    FROM payg GROUP BY _kind
  )
  SELECT kind.* EXCEPT (has_readers), (is_parent OR has_readers) IS TRUE AS has_children, is_child IS TRUE AS has_parents,
    starved_on, coalesce(pressure, 0) AS pressure, coalesce(planned_payg_cost, 0) AS planned_payg_cost,
    -- Work on a date that is not counted costs nothing.
    CASE WHEN kind_cost._kind IS NOT NULL THEN payg_cost WHEN has_prices THEN 0 END AS payg_cost,
    CASE WHEN kind_cost._kind IS NOT NULL THEN payg_high_cost WHEN has_prices THEN 0 END AS payg_high_cost
  FROM (SELECT count(*) > 0 AS has_prices FROM payg) CROSS JOIN kind LEFT JOIN kind_link ON kind_link._kind = kind._kind
  LEFT JOIN kind_pressure ON kind_pressure._kind = kind._kind LEFT JOIN kind_cost ON kind_cost._kind = kind._kind
);
