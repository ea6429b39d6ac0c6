-- The seconds in one of sacct's durations: [[D-]HH:]MM:SS[.mmm], or the plain seconds of a raw field. NULL for anything else.
CREATE FUNCTION _slurm_seconds(written VARCHAR) RETURNS DOUBLE
RETURN CASE
  WHEN $written ~ '^\d+(\.\d+)?$' THEN TRY_CAST($written AS DOUBLE)
  WHEN $written ~ '^((\d+-)?\d+:)?\d+:\d\d(\.\d+)?$' THEN
    86400 * coalesce(TRY_CAST(regexp_match($written, '^(\d+)-')[1] AS DOUBLE), 0)
    + 3600 * coalesce(TRY_CAST(regexp_match($written, '(\d+):\d+:')[1] AS DOUBLE), 0)
    + 60 * TRY_CAST(split_part($written, ':', -2) AS DOUBLE) + TRY_CAST(split_part($written, ':', -1) AS DOUBLE)
END;
