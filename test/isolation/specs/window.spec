# One writer at a time changes a partition.
#
# The view "last" is maintained after the others, and stops the first writer's commit between "hold" and "release".

setup
{
  CREATE TABLE t (g int, x int);
  INSERT INTO t VALUES (1, 10), (1, 20), (1, 30), (2, 40);
  CREATE INCREMENTAL VIEW v AS SELECT g, x, rank() OVER (PARTITION BY g ORDER BY x) FROM t;

  CREATE TABLE brake (key int);
  CREATE FUNCTION pause(key int) RETURNS text IMMUTABLE RETURN pg_advisory_xact_lock_shared(key)::text;
  CREATE INCREMENTAL VIEW last AS SELECT pause(key) FROM brake;
}
teardown { DROP TABLE t, brake CASCADE; DROP FUNCTION pause; }

session control
step hold { BEGIN; DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'; }
step release { COMMIT; }
step check
{
  TABLE v ORDER BY v;
  SELECT count(*) AS wrong FROM ivm.verify('v');
}

session first
step add_15 { INSERT INTO t VALUES (1, 15); INSERT INTO brake VALUES (1); }
step create_null { INSERT INTO t VALUES (NULL, 1); INSERT INTO brake VALUES (1); }

# Maintenance must see what the first writer commits, although this snapshot cannot.
session second
setup { SET default_transaction_isolation = 'repeatable read'; }
step remove_10 { DELETE FROM t WHERE x = 10; }
step also_create_null { INSERT INTO t VALUES (NULL, 2); }

# The second waits, and ranks the new row too.
permutation hold add_15 remove_10 release check

# The same for a new partition, even that of NULL.
permutation hold create_null also_create_null release check

# Another partition does not wait.
permutation hold create_null remove_10 release check
