-- A name as an identifier in Snowflake's SQL. It is always quoted, so that no name can end the statement.
CREATE FUNCTION _snowflake_name(name VARCHAR) RETURNS VARCHAR RETURN concat('"', replace($name, '"', '""'), '"');
