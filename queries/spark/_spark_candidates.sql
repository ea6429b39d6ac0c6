-- The settings that are worth trying for each application of _spark_own, as changes for _spark_trials.
CREATE FUNCTION _spark_candidates(own TABLE) RETURNS TABLE RETURN (
  WITH reaches AS (
    -- Twice what it had is as far as a log can be trusted to speak for the cluster.
    SELECT app_id, is_dynamic, backlog_seconds, sustained_seconds, idle_seconds, ratio,
      least(cluster_executors, 2 * greatest(executors_added, 1), greatest(ceil(widest / slots), 1)) AS top
    FROM own JOIN (SELECT app_id, max(tasks) AS widest FROM spark_stages GROUP BY app_id) AS stages USING (app_id)
  ),
  counts AS MATERIALIZED (
    SELECT DISTINCT reaches.*, ceil(top * share) AS executors
    FROM reaches, (VALUES (1.0), (0.75), (0.625), (0.5), (0.375), (0.25), (0.125), (0.0625)) AS shares(share)
  ),
  dynamic AS (
    -- NULL keeps the application's own value. Starts of 0 and 1 ask for none, or for all, before the first job.
    SELECT DISTINCT app_id, true AS new_dynamic, CASE WHEN limits THEN executors END AS new_max,
      CASE WHEN start IS NOT NULL THEN 0 END AS new_min, start * executors AS new_initial,
      nullif(idle, idle_seconds) AS new_idle_seconds, nullif(share, ratio) AS new_ratio,
      nullif(backlog, backlog_seconds) AS new_backlog_seconds,
      CASE WHEN sustained_seconds <> backlog THEN backlog END AS new_sustained_seconds
    FROM counts, (VALUES (true), (false)) AS limited(limits), (VALUES (NULL), (0), (1)) AS starts(start),
      (VALUES (NULL), (10), (30)) AS idles(idle), (VALUES (NULL), (1.0), (0.5)) AS ratios(share),
      (VALUES (NULL), (1)) AS backlogs(backlog)
    WHERE limits OR (is_dynamic AND start IS DISTINCT FROM 1)
  )
  -- Numbered so that of settings that do equally well, those that change least come first.
  SELECT *, row_number() OVER (
    PARTITION BY app_id
    ORDER BY CAST(new_max IS NOT NULL AS INT) + CAST(new_initial IS NOT NULL AS INT) + CAST(new_ratio IS NOT NULL AS INT)
      + CAST(new_idle_seconds IS NOT NULL AS INT) + CAST(new_backlog_seconds IS NOT NULL AS INT),
      new_executors, new_max, new_initial, new_idle_seconds DESC, new_ratio DESC, new_backlog_seconds, new_sustained_seconds
  ) AS scenario
  FROM (SELECT * FROM dynamic UNION ALL BY NAME SELECT app_id, executors AS new_executors FROM counts)
);
