# An aggregate without an inverse reads its whole group again.
#
# The view "last" is maintained after the others, and stops the first writer's commit between "hold" and "release".

setup
{
  CREATE TABLE t (g int, x int);
  INSERT INTO t VALUES (1, 10), (1, 20), (1, 30), (2, 40);
  CREATE INCREMENTAL VIEW v AS SELECT g, array_agg(x ORDER BY x) FROM t GROUP BY g;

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
step create_3 { INSERT INTO t VALUES (3, 1); INSERT INTO brake VALUES (1); }

# Maintenance must see what the first writer commits, although this snapshot cannot.
session second
setup { SET default_transaction_isolation = 'repeatable read'; }
step remove_10 { DELETE FROM t WHERE x = 10; }
step also_create_3 { INSERT INTO t VALUES (3, 2); }

# The second waits, and keeps both changes.
permutation hold add_15 remove_10 release check

# The same for a new group.
permutation hold create_3 also_create_3 release check

# Another group does not wait.
permutation hold create_3 remove_10 release check
