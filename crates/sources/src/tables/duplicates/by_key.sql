-- Adds _is_repeat, which is true for every row of a key but the preferred one. duplicates.rs fills in the braces.
--
-- Two hashes sort much faster than a text, and their 128 bits don't collide by chance.
-- The engine spends microseconds on each partition of a window, so many keys share one partition.
SELECT * EXCEPT (_high, _low, _shard), lag(_high) OVER ranks = _high AND lag(_low) OVER ranks = _low AS _is_repeat
FROM (
  SELECT *, _low % arrow_cast(1024, 'UInt64') AS _shard
  FROM (SELECT *, _id_hash({key}) AS _high, _id_hash({key} || '.') AS _low FROM input)
)
WINDOW ranks AS (PARTITION BY _shard ORDER BY _high, _low, {preference}, _source)
