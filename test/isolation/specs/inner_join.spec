# Writers of the two sides of a join wait for each other only if they use the same key.
#
# The view "last" is maintained after the others, and stops the first writer's commit between "hold" and "release".

setup
{
  CREATE TABLE l (k int, x int);
  CREATE TABLE r (k int, y int);
  INSERT INTO l VALUES (1, 10), (2, 20);
  INSERT INTO r VALUES (1, 100);
  CREATE INCREMENTAL VIEW v AS SELECT x, y FROM l JOIN r USING (k);

  CREATE TABLE brake (key int);
  CREATE FUNCTION pause(key int) RETURNS text IMMUTABLE RETURN pg_advisory_xact_lock_shared(key)::text;
  CREATE INCREMENTAL VIEW last AS SELECT pause(key) FROM brake;
}
teardown { DROP TABLE l, r, brake CASCADE; DROP FUNCTION pause; }

session control
step hold { BEGIN; DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'; }
step release { COMMIT; }
step check
{
  TABLE v ORDER BY v;
  SELECT count(*) AS wrong FROM ivm.verify('v');
}

session first
step add_left_1 { INSERT INTO l VALUES (1, 11); INSERT INTO brake VALUES (1); }
step remove_right_1 { DELETE FROM r WHERE k = 1; INSERT INTO brake VALUES (1); }
step add_many_left { INSERT INTO l SELECT i, i FROM generate_series(3, 300) i; INSERT INTO brake VALUES (1); }

# Maintenance must see what the first writer commits, although this snapshot cannot.
session second
setup { SET default_transaction_isolation = 'repeatable read'; }
step add_right_1 { INSERT INTO r VALUES (1, 101); }
step add_right_2 { INSERT INTO r VALUES (2, 200); }
step add_right_3 { INSERT INTO r VALUES (3, 300); }
step also_left_1 { INSERT INTO l VALUES (1, 12); }

# The second waits, and so finds the pair of the two new rows.
permutation hold add_left_1 add_right_1 release check

# It waits, and so does not join to a deleted row.
permutation hold remove_right_1 also_left_1 release check

# It waits for a writer of too many keys to lock one by one.
permutation hold add_many_left add_right_3 release check

# Another key does not wait.
permutation hold add_left_1 add_right_2 release check

# Nor does the same key on the same side.
permutation hold add_left_1 also_left_1 release check
