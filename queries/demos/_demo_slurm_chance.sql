-- A number from 0 to 1 that looks random, and is always the same for one seed.
CREATE FUNCTION _demo_slurm_chance(seed DOUBLE) RETURNS DOUBLE
RETURN ((CAST($seed AS BIGINT) * 7919 % 65521 + 13) * (CAST($seed AS BIGINT) * 104729 % 65519 + 17) % 10007) / 10007.0;
