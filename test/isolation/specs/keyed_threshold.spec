# Each writer moves its key's average, and reads only the rows that cross it. It must see those of the writer before.
#
# The view "last" is maintained after the others, and stops the first writer's commit between "hold" and "release".

setup
{
  CREATE TABLE t (k int, x int);
  CREATE INDEX ON t (k, x);
  INSERT INTO t VALUES (1, 10), (1, 20), (1, 30), (NULL, 10), (NULL, 20);
  CREATE INCREMENTAL VIEW by_subquery AS SELECT k, x FROM t WHERE x > (SELECT avg(x) FROM t u WHERE u.k = t.k);
  CREATE INCREMENTAL VIEW by_window AS
    SELECT k, x FROM (SELECT k, x, avg(x) OVER (PARTITION BY k) FROM t) w WHERE x > avg;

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
  TABLE by_subquery ORDER BY k, x;
  TABLE by_window ORDER BY k, x;
}

session first
step add_24 { INSERT INTO t VALUES (1, 24); INSERT INTO brake VALUES (1); }
step add_null_18 { INSERT INTO t VALUES (NULL, 18); INSERT INTO brake VALUES (1); }

# Maintenance must see what the first writer commits, although this snapshot cannot.
session second
setup { SET default_transaction_isolation = 'repeatable read'; }
step add_56 { INSERT INTO t VALUES (1, 56); }
step add_null_28 { INSERT INTO t VALUES (NULL, 28); }

# The second waits, and its average passes the first one's row.
permutation hold add_24 add_56 release check

# The same in the window's partition of NULL.
permutation hold add_null_18 add_null_28 release check

# Another key does not wait.
permutation hold add_null_18 add_56 release check
