-- What a change can be made to: each job and each project, with its kinds of task and their facts.
-- kinds: a result of _kind_facts
CREATE FUNCTION _change_targets(kinds TABLE) RETURNS TABLE RETURN (
  SELECT level, project, own_job AS job, CASE level WHEN 'job' THEN max(job_name) ELSE project END AS target, array_agg(_kind) AS kinds,
    sum(work) AS work, max(starved_on) AS starved_on, sum(pressure) AS pressure, min(slack_seconds) AS slack_seconds,
    first_value(due_rule ORDER BY work DESC, due_rule) AS due_rule, min(due_rule) = max(due_rule) AS has_one_rule,
    first_value(due ORDER BY work DESC, due_rule) AS due, first_value(usual_seconds ORDER BY work DESC, due_rule) AS usual_seconds,
    max(window_start) AS window_start, max(window_end) AS window_end, bool_or(has_children) AS has_children,
    bool_or(has_parents) AS has_parents, sum(work) / max(all_work) AS work_share,
    CASE WHEN count(payg_high_cost) = count(*) THEN sum(payg_cost - planned_payg_cost) END AS added_payg_cost,
    sum(payg_high_cost - planned_payg_cost) AS added_payg_high_cost
  FROM (
    SELECT *, CASE level WHEN 'job' THEN job END AS own_job
    FROM (SELECT *, unnest(['job', 'project']) AS level FROM (SELECT *, sum(work) OVER () AS all_work FROM kinds))
  )
  WHERE CASE level WHEN 'job' THEN job ELSE project END IS NOT NULL
  -- What always fails is to be stopped, and not moved.
  GROUP BY level, project, own_job HAVING sum(work) > 0 AND bool_or(waste IS DISTINCT FROM 'failing')
);
