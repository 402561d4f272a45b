# A rescan for a lost extreme must not find a row that another commit is deleting.
#
# The view "last" is maintained after the others, and stops the first writer's commit between "hold" and "release".

setup
{
  CREATE TABLE t (g int, x int);
  INSERT INTO t VALUES (1, 10), (1, 20), (1, 30), (2, 40);
  CREATE INCREMENTAL VIEW v AS SELECT g, min(x), max(x) FROM t GROUP BY g;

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
step remove_20 { DELETE FROM t WHERE x = 20; INSERT INTO brake VALUES (1); }
step add_15 { INSERT INTO t VALUES (1, 15); INSERT INTO brake VALUES (1); }

# Maintenance must see what the first writer commits, although this snapshot cannot.
session second
setup { SET default_transaction_isolation = 'repeatable read'; }
step remove_10 { DELETE FROM t WHERE x = 10; }
step lower_40 { UPDATE t SET x = 39 WHERE x = 40; }

# The second waits, although the first changes no row of the view, and finds 30.
permutation hold remove_20 remove_10 release check

# It waits, and finds 15.
permutation hold add_15 remove_10 release check

# Another group does not wait.
permutation hold remove_20 lower_40 release check
