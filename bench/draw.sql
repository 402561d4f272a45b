-- Random numbers that depend only on the seed, a row's key and a stream, never on the plan or on the order of rows.

CREATE FUNCTION draw(key bigint, stream int, low int, high int) RETURNS int LANGUAGE sql IMMUTABLE
RETURN low + (hashint8extended(key, :seed * 1000::bigint + stream) & 9223372036854775807) % (high - low + 1);

CREATE FUNCTION pick(key bigint, stream int, choices text[]) RETURNS text LANGUAGE sql IMMUTABLE
RETURN choices[draw(key, stream, 1, cardinality(choices))];
