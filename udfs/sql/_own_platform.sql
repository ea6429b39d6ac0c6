-- One row: the platform that tasks without one are taken to be of, if the user's offers name exactly one that is not listed.
CREATE FUNCTION _own_platform(offers TABLE (platform VARCHAR)) RETURNS TABLE RETURN (
  SELECT CASE WHEN min(lower(platform)) = max(lower(platform)) THEN max(lower(platform)) END AS _own_platform
  FROM offers LEFT ANTI JOIN (SELECT platform AS listed FROM _list_offers()) ON lower(platform) = listed
);
