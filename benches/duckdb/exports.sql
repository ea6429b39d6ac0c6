-- DuckDB. The generated tasks as MaxCompute's TASKS_HISTORY, whose times have no zone.
CREATE VIEW narrow AS
SELECT strftime(start_time, '%Y%m%d%H%M%S') || '000g' || task_id AS inst_id, 'console_query_task' AS task_name,
  project AS task_catalog, 'Terminated' AS status, CAST(start_time AS TIMESTAMP) AS start_time,
  CAST(end_time AS TIMESTAMP) AS end_time, round(100 * cpu_seconds) AS cost_cpu, round(8192 * cpu_seconds) AS cost_mem
FROM 'made.parquet';

-- A fifth of them, as 5,000 jobs with their scripts and settings.
CREATE VIEW wide AS
SELECT * EXCLUDE (job, records, day), 'default' AS task_schema, 'SQL' AS task_type, '1234567890123456' AS owner_id,
  'ALIYUN$production' AS owner_name, records AS input_records, records // 3 AS output_records,
  records * 150 AS input_bytes, records * 15 AS output_bytes,
  format('["p.orders_{0}","p.users_{0}"]', job) AS input_tables, format('["p.totals_{}"]', job) AS output_tables,
  format('INSERT OVERWRITE TABLE totals_{0} PARTITION (ds = ''{1}'')
SELECT user_id, count(*) AS n, sum(amount) AS amount FROM orders_{0} JOIN users_{0} USING (user_id)
WHERE ds = ''{1}'' GROUP BY user_id;', job, day) AS operation_text,
  md5(CAST(job AS VARCHAR)) AS signature, 1.5 AS complexity,
  format('{{"SKYNET_ID":"{0}","SKYNET_NODENAME":"node_{0}","SKYNET_BIZDATE":"{1}","SKYNET_ONDUTY":"2001"}}', job, day) AS settings,
  day AS ds
FROM (
  SELECT *, hash(inst_id) % 5000 AS job, hash(inst_id, 1) % 7000000 AS records, strftime(end_time, '%Y%m%d') AS day
  FROM narrow WHERE hash(inst_id, 2) % 5 = 0
);

-- A fifth of those, with scripts ten times as long.
CREATE VIEW wordy AS
SELECT * REPLACE (repeat(operation_text, 10) AS operation_text) FROM wide WHERE hash(inst_id, 7) % 5 = 0;
