# A group has one row, however many transactions create or empty it at once. The view "above" makes them wait for each
# other; test/operations/test_escrow.py has the same cases without a wait.
#
# The view "last" is maintained after the others, and stops the first writer's commit between "hold" and "release".

setup
{
  CREATE TABLE t (g int, x int);
  INSERT INTO t VALUES (1, 10), (1, 20), (1, 30), (2, 40);
  CREATE INCREMENTAL VIEW v AS SELECT g, count(*), sum(x) FROM t GROUP BY g;
  CREATE INCREMENTAL VIEW above AS TABLE v;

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
step create_3 { INSERT INTO t VALUES (3, 1); INSERT INTO brake VALUES (1); }
step empty_2 { DELETE FROM t WHERE g = 2; INSERT INTO brake VALUES (1); }
step shrink_1 { DELETE FROM t WHERE x = 10; INSERT INTO brake VALUES (1); }
step create_null { INSERT INTO t VALUES (NULL, 1); INSERT INTO brake VALUES (1); }

# Maintenance must see what the first writer commits, although this snapshot cannot.
session second
setup { SET default_transaction_isolation = 'repeatable read'; }
step also_create_3 { INSERT INTO t VALUES (3, 2); }
step add_to_2 { INSERT INTO t VALUES (2, 2); }
step finish_1 { DELETE FROM t WHERE x IN (20, 30); }
step also_create_null { INSERT INTO t VALUES (NULL, 2); }

# The second waits, and adds to the new group.
permutation hold create_3 also_create_3 release check

# The same for the key NULL.
permutation hold create_null also_create_null release check

# It waits, and creates the group again.
permutation hold empty_2 add_to_2 release check

# It waits, and removes the group that neither empties alone.
permutation hold shrink_1 finish_1 release check

# Another group does not wait.
permutation hold create_3 add_to_2 release check
