-- A queue's children as a JSON list, or NULL. Versions and schedulers differ in where they put it, and may unwrap a list of one.
CREATE FUNCTION _yarn_child_queues(queue VARCHAR) RETURNS VARCHAR
RETURN regexp_replace(coalesce(
  get_json_object($queue, '$.queues.queue'), get_json_object($queue, '$.childQueues.queue'), get_json_object($queue, '$.childQueues')
), '(?s)^(\{.*)$', '[${1}]');
