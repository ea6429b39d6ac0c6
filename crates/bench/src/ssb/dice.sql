-- A row for each key from {first} to {last}, with a hash of the key and the seed. Each column of a table draws from
-- that hash with a multiplier of its own. All of it is modulo the prime 2^31 - 1, so no product overflows.
SELECT id, ((mixed * mixed + 12345) % 2147483647 * ((mixed * mixed + 12345) % 2147483647) + mixed) % 2147483647 AS dice
FROM (SELECT value AS id, (value * 1103515245 + {seed} * 7919) % 2147483647 AS mixed FROM generate_series({first}, {last}))
