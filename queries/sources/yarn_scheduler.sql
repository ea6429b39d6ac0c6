-- The leaf queues that YARN's ResourceManager lists at /ws/v1/cluster/scheduler, for the Capacity or the Fair Scheduler.
-- Each gets its share of the cluster's vcores, which plan scales to current_cu.
-- feeds: quotas
-- records: scheduler.schedulerInfo
CREATE FUNCTION yarn_scheduler(
  export TABLE (type VARCHAR, queues VARCHAR DEFAULT NULL, capacities VARCHAR DEFAULT NULL, root_queue VARCHAR DEFAULT NULL)
) RETURNS TABLE RETURN (
  WITH RECURSIVE reply AS (
    SELECT coalesce(max(root_queue), concat('{"queues":', max(queues), '}')) AS root,
      nullif(TRY_CAST(coalesce(
        get_json_object(max(root_queue), '$.clusterResources.vCores'),
        get_json_object(max(capacities), '$.queueCapacitiesByPartition[0].effectiveMaxResource.vCores')
      ) AS DOUBLE), 0) AS vcores,
      nullif(TRY_CAST(get_json_object(max(root_queue), '$.clusterResources.memory') AS DOUBLE), 0) AS memory_mb
    FROM export
    HAVING fail_if(count(*) > 1, 'yarn_scheduler was given several replies that differ. Give one, from the time of the history')
      AND fail_if(count(*) = 1 AND count(coalesce(queues, root_queue)) = 0, concat(
        'the reply of the scheduler ', max(type), ' lists no queues. Leave this source out, and all tasks share one pool'
      ))
  ),
  -- The Capacity Scheduler gives shares of the whole cluster. The Fair Scheduler gives amounts, and a parent's maximum binds its children.
  queue AS (
    SELECT CAST(root AS VARCHAR) AS body, 0 AS depth, CAST(1 AS DOUBLE) AS max_share, vcores, memory_mb FROM reply
    UNION ALL
    SELECT CAST(child AS VARCHAR), depth + 1, least(
      max_share, TRY_CAST(get_json_object(child, '$.absoluteMaxCapacity') AS DOUBLE) / 100,
      TRY_CAST(get_json_object(child, '$.maxResources.memory') AS DOUBLE) / memory_mb,
      nullif(TRY_CAST(get_json_object(child, '$.maxResources.vCores') AS DOUBLE), 0) / vcores
    ), vcores, memory_mb
    FROM (
      SELECT get_json_object(children, concat('$[', place, ']')) AS child, depth, max_share, vcores, memory_mb
      FROM (
        SELECT *, unnest(range(regexp_count(children, '"queueName"'))) AS place
        FROM (SELECT _yarn_child_queues(body) AS children, depth, max_share, vcores, memory_mb FROM queue) WHERE children IS NOT NULL
      )
    )
    WHERE child IS NOT NULL
  ),
  leaf AS (
    SELECT coalesce(get_json_object(body, '$.queuePath'), get_json_object(body, '$.queueName')) AS quota, max_share, vcores,
      coalesce(
        TRY_CAST(get_json_object(body, '$.absoluteCapacity') AS DOUBLE) / 100,
        TRY_CAST(get_json_object(body, '$.steadyFairResources.memory') AS DOUBLE) / memory_mb
      ) AS share,
      lower(coalesce(get_json_object(body, '$.orderingPolicyInfo'), get_json_object(body, '$.schedulingPolicy'))) AS ordering,
      -- More than any cluster has, so that they are always scaled down to current_cu, and never taken as they are.
      coalesce(vcores, 1e6) AS whole
    FROM queue WHERE depth > 0 AND get_json_object(_yarn_child_queues(body), '$[0]') IS NULL
  )
  SELECT quota, round(whole * least(round(share, 6), max_share), 6) AS min_cu, round(whole * round(max_share, 6), 6) AS max_cu,
    CASE WHEN ordering ~ 'fair|drf' THEN 'fair' WHEN ordering ~ 'fifo' THEN 'fifo' END AS policy,
    CASE WHEN vcores IS NULL THEN 'the reply does not give the size of the cluster, so the shares are in millionths of it' END AS warning
  FROM leaf
  WHERE fail_if(share IS NULL, concat(
    'the queue ', quota, ' has no share of the cluster. Save the reply while the nodes are up, or write the queues as a quotas file'
  ))
);
