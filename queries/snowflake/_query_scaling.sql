-- For each job that ran at several sizes, the range of its exponent: on half the size, it takes 2 ^ exponent times as long.
--
-- The range is two standard errors, and at least 0.1, to each side of the slope. A size counts if it has three runs that
-- succeeded. A job that read much more at one size than at another is left out, as its sizes were chosen for its data.
CREATE FUNCTION _query_scaling(queries TABLE) RETURNS TABLE RETURN (
  WITH job_size AS (
    SELECT project, job, ln(credits_an_hour) AS x, count(*) AS runs, avg(ln(seconds)) AS y, var_pop(ln(seconds)) AS variance,
      avg(input_bytes) AS mean_bytes
    FROM queries WHERE job IS NOT NULL AND has_succeeded AND seconds > 0 AND credits_an_hour IS NOT NULL
    GROUP BY project, job, credits_an_hour HAVING count(*) >= 3
  ),
  job_sums AS (
    SELECT project, job, sum(runs) AS runs, sum(runs * x * x) - power(sum(runs * x), 2) / sum(runs) AS xx,
      sum(runs * x * y) - sum(runs * x) * sum(runs * y) / sum(runs) AS xy,
      sum(runs * (y * y + variance)) - power(sum(runs * y), 2) / sum(runs) AS yy
    FROM job_size GROUP BY project, job HAVING count(*) > 1 AND ((max(mean_bytes) > 1.5 * min(mean_bytes)) IS NOT TRUE)
  )
  SELECT project AS scaled_project, job AS scaled_job, greatest(exponent - margin, 0) AS low_exponent, greatest(exponent, 0) + margin AS high_exponent
  FROM (SELECT *, -xy / xx AS exponent, greatest(2 * sqrt(greatest(yy - xy * xy / xx, 0) / (runs - 2) / xx), 0.1) AS margin FROM job_sums)
  -- A wider range says less than the stated one.
  WHERE margin < 0.5
);
