-- The report that `capsql report` gives when none is named: the one for the tasks' platform.
CREATE FUNCTION _default_report(tasks TABLE, platform VARCHAR DEFAULT NULL) RETURNS TABLE RETURN (
  SELECT 'capacity' AS report
);
