# EXISTS depends on all the writers of its key.
#
# The view "last" is maintained after the others, and stops the first writer's commit between "hold" and "release".

setup
{
  CREATE TABLE l (k int, x int);
  CREATE TABLE r (k int, y int);
  INSERT INTO l VALUES (1, 10), (2, 20);
  INSERT INTO r VALUES (1, 100), (1, 101);
  CREATE INCREMENTAL VIEW v AS SELECT x FROM l WHERE EXISTS (SELECT FROM r WHERE r.k = l.k);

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
step remove_match { DELETE FROM r WHERE y = 100; INSERT INTO brake VALUES (1); }
step first_match { INSERT INTO r VALUES (2, 200); INSERT INTO brake VALUES (1); }

# Maintenance must see what the first writer commits, although this snapshot cannot.
session second
setup { SET default_transaction_isolation = 'repeatable read'; }
step remove_other_match { DELETE FROM r WHERE y = 101; }
step also_first_match { INSERT INTO r VALUES (2, 201); }
step add_left { INSERT INTO l VALUES (2, 21); }

# The second waits, and removes the row that has lost both matches.
permutation hold remove_match remove_other_match release check

# It waits, and the row appears only once.
permutation hold first_match also_first_match release check

# It waits, and its row is in.
permutation hold first_match add_left release check

# Another key does not wait.
permutation hold remove_match add_left release check
