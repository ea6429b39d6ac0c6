-- Finds an export of several clusters, whose jobs a plan would take to share one set of nodes.
-- kind: slurm
-- feeds: source_audit
CREATE FUNCTION _slurm_cluster_check(export TABLE (cluster VARCHAR)) RETURNS TABLE RETURN (
  SELECT concat(
      'jobs of other clusters than ', max(largest), ', with which they share no nodes; export one cluster, with sacct --clusters=NAME'
    ) AS problem,
    sum(jobs) AS rows, min(cluster) AS example, sum(jobs) * 20 >= max(all_jobs) AS is_doubt
  FROM (
    SELECT *, first_value(cluster) OVER (ORDER BY jobs DESC, cluster) AS largest, sum(jobs) OVER () AS all_jobs
    FROM (SELECT cluster, count(*) AS jobs FROM export WHERE cluster IS NOT NULL GROUP BY cluster)
  )
  WHERE cluster <> largest HAVING count(*) > 0
);
