# Writers that share nothing in one view may meet in the view above it. A third view keeps them from passing each other
# there by a deposit.
#
# The view "last" is maintained after the others, and stops the first writer's commit between "hold" and "release".

setup
{
  CREATE TABLE t (g int, x int);
  INSERT INTO t VALUES (1, 10), (1, 20), (1, 30), (2, 40);
  CREATE INCREMENTAL VIEW sizes AS SELECT g, count(*) AS size FROM t GROUP BY g;
  CREATE INCREMENTAL VIEW v AS SELECT size, count(*) FROM sizes GROUP BY size;
  CREATE INCREMENTAL VIEW above AS TABLE v;

  CREATE TABLE brake (key int);
  CREATE FUNCTION pause(key int) RETURNS text IMMUTABLE RETURN pg_advisory_xact_lock_shared(key)::text;
  CREATE INCREMENTAL VIEW braked AS TABLE brake;
  CREATE INCREMENTAL VIEW last AS SELECT pause(key) FROM braked;
}
teardown { DROP TABLE t, brake CASCADE; DROP FUNCTION pause; }

session control
step hold { BEGIN; DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'; }
step release { COMMIT; }
step check
{
  TABLE sizes ORDER BY sizes;
  SELECT count(*) AS wrong FROM ivm.verify('sizes');
  TABLE v ORDER BY v;
  SELECT count(*) AS wrong FROM ivm.verify('v');
}

session first
step create_3 { INSERT INTO t VALUES (3, 0); INSERT INTO brake VALUES (1); }

# Maintenance must see what the first writer commits, although this snapshot cannot.
session second
setup { SET default_transaction_isolation = 'repeatable read'; }
step create_4 { INSERT INTO t VALUES (4, 0); }
step grow_1 { INSERT INTO t VALUES (1, 0); }

# The second waits, because both add a group of size 1.
permutation hold create_3 create_4 release check

# Other sizes do not wait.
permutation hold create_3 grow_1 release check
