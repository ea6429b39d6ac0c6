-- An amount for a sentence, which keeps up to two decimals while it is under 100.
CREATE FUNCTION _in_figures(amount DOUBLE) RETURNS VARCHAR
RETURN CASE WHEN abs($amount) >= 100 THEN _with_commas($amount) ELSE regexp_replace(CAST(round($amount, 2) AS VARCHAR), '[.]0$', '') END;
