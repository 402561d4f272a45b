# A refill of the first rows must see what other commits do below the cut.
#
# The view "last" is maintained after the others, and stops the first writer's commit between "hold" and "release".

setup
{
  CREATE TABLE t (g int, x int);
  INSERT INTO t VALUES (1, 10), (1, 20), (1, 30), (2, 40);
  CREATE INCREMENTAL VIEW v AS SELECT x FROM t WHERE g = 1 ORDER BY x LIMIT 2;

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
step remove_30 { DELETE FROM t WHERE x = 30; INSERT INTO brake VALUES (1); }
step add_1 { INSERT INTO t VALUES (1, 1); INSERT INTO brake VALUES (1); }

# Maintenance must see what the first writer commits, although this snapshot cannot.
session second
setup { SET default_transaction_isolation = 'repeatable read'; }
step remove_10 { DELETE FROM t WHERE x = 10; }
step add_2 { INSERT INTO t VALUES (1, 2); }
step add_filtered { INSERT INTO t VALUES (2, 0); }

# The second waits, and finds nothing to refill with.
permutation hold remove_30 remove_10 release check

# It waits, and the view keeps two rows.
permutation hold add_1 add_2 release check

# A row that the filter rejects does not wait.
permutation hold add_1 add_filtered release check
