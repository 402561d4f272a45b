# A sale and a move of its shop meet through the partial aggregates. Sales that share no group do not wait.
#
# The view "last" is maintained after the others, and stops the first writer's commit between "hold" and "release".

setup
{
  CREATE TABLE shop (id int, region int, open boolean);
  CREATE TABLE sale (shop int, cents int);
  INSERT INTO shop VALUES (1, 1, true), (2, 2, true), (3, 3, false), (4, 4, false), (5, 5, false);
  INSERT INTO sale SELECT 1 + i % 3, i FROM generate_series(1, 600) i;
  CREATE INCREMENTAL VIEW v AS
  SELECT region, count(*), max(cents) FROM sale JOIN shop ON id = shop WHERE open GROUP BY region;

  CREATE TABLE brake (key int);
  CREATE FUNCTION pause(key int) RETURNS text IMMUTABLE RETURN pg_advisory_xact_lock_shared(key)::text;
  CREATE INCREMENTAL VIEW last AS SELECT pause(key) FROM brake;
}
teardown { DROP TABLE shop, sale, brake CASCADE; DROP FUNCTION pause; }

session control
step hold { BEGIN; DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'; }
step release { COMMIT; }
step open_most { UPDATE shop SET open = true WHERE id > 3; REFRESH MATERIALIZED VIEW v; }
step check
{
  SELECT *, (SELECT label ~ 'partial=' FROM pg_seclabel WHERE objoid = 'v'::regclass) AS partial FROM v ORDER BY v;
}

session first
step sell { INSERT INTO sale VALUES (1, 1000); INSERT INTO brake VALUES (1); }
step sell_in_closed { INSERT INTO sale VALUES (3, 1000), (NULL, 1); INSERT INTO brake VALUES (1); }

session second
setup { SET default_transaction_isolation = 'repeatable read'; }
step move { UPDATE shop SET region = 2 WHERE id = 1; }
step sell_elsewhere { INSERT INTO sale VALUES (2, 2000); }
step also_in_closed { INSERT INTO sale VALUES (3, 2000), (NULL, 2); }
step open { UPDATE shop SET open = true WHERE id = 3; }

# The move waits, and takes the new sale along.
permutation hold sell move release check

# Opening a shop waits for its sales.
permutation hold sell_in_closed open release check

# These do not wait.
permutation hold sell sell_elsewhere release check
permutation hold sell_in_closed also_in_closed release check

# If most shops are open, the closed ones have partial groups too.
permutation open_most hold sell_in_closed open release check
permutation open_most hold sell_in_closed also_in_closed release open check
