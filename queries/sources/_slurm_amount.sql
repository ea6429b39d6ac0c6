-- One of sacct's amounts, such as 12, 1.50K or 62.50G, in ones. NULL for anything else.
-- plain: what a number without a letter counts, which for memory is megabytes
CREATE FUNCTION _slurm_amount(written VARCHAR, plain DOUBLE) RETURNS DOUBLE
RETURN TRY_CAST(regexp_match(upper($written), '^(\d+(?:\.\d+)?(?:E[+-]?\d+)?)[KMGTP]?$')[1] AS DOUBLE)
  * coalesce(power(1024.0, nullif(strpos('KMGTP', upper(right($written, 1))), 0)), $plain);
