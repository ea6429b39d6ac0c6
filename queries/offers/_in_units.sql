-- An amount of a platform's unit for a sentence, such as 50 CU, 1 node or 12 nodes.
CREATE FUNCTION _in_units(amount DOUBLE, unit VARCHAR) RETURNS VARCHAR
RETURN concat(replace(concat($amount, ' '), '.0 ', ' '), $unit, CASE WHEN $amount <> 1 AND $unit <> 'CU' AND NOT ends_with($unit, 's') THEN 's' END);
