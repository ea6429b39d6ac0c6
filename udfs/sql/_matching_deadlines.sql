-- For each kind of task that a row of deadlines matches, the row that wins.
--
-- That is the one with the most filled cells; then the one with the most letters beside its wildcards; then the strictest.
-- The rows are also tried on the session's tasks, so that a call on a part of them is not refused for what it lacks.
CREATE FUNCTION _matching_deadlines(
  own_tasks TABLE,
  deadlines TABLE (
    project VARCHAR DEFAULT NULL,
    job VARCHAR DEFAULT NULL,
    owner VARCHAR DEFAULT NULL,
    task_type VARCHAR DEFAULT NULL,
    due TIME DEFAULT NULL,
    max_delay INTERVAL DEFAULT NULL,
    ignore BOOLEAN DEFAULT NULL
  )
) RETURNS TABLE RETURN (
  WITH cells AS (
    SELECT nullif(lower(trim(project)), '') AS project, nullif(lower(trim(job)), '') AS job, nullif(lower(trim(owner)), '') AS owner,
      nullif(lower(trim(task_type)), '') AS task_type, due, to_seconds(max_delay) AS delay_seconds,
      coalesce(deadlines.ignore, false) AS is_ignored
    FROM deadlines
  ),
  rule AS MATERIALIZED (
    SELECT *,
      cardinality(array_remove_all([project IS NULL, job IS NULL, owner IS NULL, task_type IS NULL], true)) AS filled_cells,
      length(replace(concat(project, job, owner, task_type), '*', '')) AS letters,
      replace(regexp_replace(project, '([%_\\])', '\\${1}', 'g'), '*', '%') AS project_pattern,
      replace(regexp_replace(job, '([%_\\])', '\\${1}', 'g'), '*', '%') AS job_pattern,
      replace(regexp_replace(owner, '([%_\\])', '\\${1}', 'g'), '*', '%') AS owner_pattern,
      replace(regexp_replace(task_type, '([%_\\])', '\\${1}', 'g'), '*', '%') AS type_pattern
    FROM cells
    WHERE fail_if(due IS NULL AND delay_seconds IS NULL AND NOT is_ignored, concat(
        'the row of deadlines for ', coalesce(nullif(concat_ws(', ', project, job, owner, task_type), ''), 'all tasks'),
        ' says nothing. Fill its due, its max_delay or its ignore'
      ))
      AND fail_if(delay_seconds < 0, 'a max_delay in deadlines is below 0. Correct it')
  ),
  kind AS MATERIALIZED (
    SELECT project AS _project, job AS _job, job_name AS _job_name, owner AS _owner, task_type AS _task_type
    FROM (SELECT * FROM _task_kinds(own_tasks, rule) UNION SELECT * FROM _task_kinds(tasks, rule))
  ),
  named_kind AS (SELECT *, unnest([lower(_job), lower(_job_name)]) AS name FROM kind),
  -- A table may have a row for each of thousands of jobs, so a plain name is looked up and not tried on all.
  candidate AS (
    SELECT * FROM rule JOIN named_kind ON job = name WHERE strpos(job, '*') = 0
    UNION ALL
    SELECT * FROM (SELECT * FROM rule WHERE job IS NULL OR strpos(job, '*') > 0) JOIN named_kind
      ON job IS NULL OR coalesce(name, '') LIKE job_pattern
  ),
  winner AS MATERIALIZED (
    SELECT _project, _job, _job_name, _owner, _task_type, due, delay_seconds, is_ignored FROM candidate
    WHERE (project IS NULL OR lower(coalesce(_project, '')) LIKE project_pattern)
      AND (owner IS NULL OR lower(coalesce(_owner, '')) LIKE owner_pattern)
      AND (task_type IS NULL OR lower(coalesce(_task_type, '')) LIKE type_pattern)
    QUALIFY row_number() OVER (
      PARTITION BY _project, _job, _job_name, _owner, _task_type
      ORDER BY filled_cells DESC, letters DESC, is_ignored, due, delay_seconds
    ) = 1
  ),
  given_name AS (
    SELECT unnest(['project', 'job', 'owner', 'task_type']) AS kind, unnest([project, job, owner, task_type]) AS name FROM rule
  ),
  known_name AS (
    SELECT unnest(['project', 'job', 'job', 'owner', 'task_type']) AS kind,
      unnest([lower(_project), lower(_job), lower(_job_name), lower(_owner), lower(_task_type)]) AS name
    FROM kind
  ),
  objection AS (
    SELECT min(concat('deadlines names the ', kind, ' ', name, ', which no task has.', hint)) FILTER (WHERE is_misspelt) AS misspelling,
      min(concat(' No task has the ', kind, ' ', name, '.', hint)) AS example
    FROM _unknown_names((SELECT * FROM given_name WHERE strpos(name, '*') = 0), known_name)
  )
  SELECT winner.* FROM (
    SELECT 1 FROM objection
    WHERE fail_if(misspelling IS NOT NULL, concat(misspelling, ' Correct the row, or remove it'))
      AND fail_if(
        (SELECT count(*) FROM kind) > 0 AND (SELECT count(*) FROM winner) = 0,
        concat('no row of deadlines matches any task.', example, ' Correct the rows, or pass deadlines => NULL')
      )
  ) CROSS JOIN winner
);
