-- Adds _is_repeat, which is true for the nth copy of a row if an earlier export also has an nth copy.
-- duplicates.rs fills in the braces.
--
-- Sorting by one digest is much cheaper than by dozens of columns. Its 128 bits don't collide by chance.
SELECT * EXCEPT (_digest, _nth), _file > min(_file) OVER (PARTITION BY _digest, _nth) AS _is_repeat
FROM (
  SELECT *, row_number() OVER (PARTITION BY _digest, _file) AS _nth
  FROM (SELECT *, md5(concat({values})) AS _digest FROM input)
)
