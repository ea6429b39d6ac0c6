-- An edition as the offers spell it: enterprise_plus for Enterprise Plus or ENTERPRISE_PLUS.
CREATE FUNCTION _edition_name(edition VARCHAR) RETURNS VARCHAR
RETURN nullif(replace(replace(lower(trim($edition)), ' ', '_'), '-', '_'), '');
