-- The edges of Airflow's DAGs, which `python -m capsql.pull airflow` writes beside the task instances.
-- kind: airflow
-- feeds: job_dependencies
CREATE FUNCTION _airflow_edges(export TABLE (dag_id VARCHAR, task_id VARCHAR, downstream_task_id VARCHAR DEFAULT NULL))
RETURNS TABLE RETURN (
  SELECT DISTINCT dag_id || '.' || task_id AS parent_job, dag_id || '.' || downstream_task_id AS child_job
  FROM export WHERE downstream_task_id IS NOT NULL
);
