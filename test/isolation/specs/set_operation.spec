# The writers of both sides of a set operation share one count for each value.
#
# The view "last" is maintained after the others, and stops the first writer's commit between "hold" and "release".

setup
{
  CREATE TABLE a (x int);
  CREATE TABLE b (x int);
  INSERT INTO a VALUES (1), (1);
  INSERT INTO b VALUES (1);
  CREATE INCREMENTAL VIEW v AS TABLE a EXCEPT ALL TABLE b;

  CREATE TABLE brake (key int);
  CREATE FUNCTION pause(key int) RETURNS text IMMUTABLE RETURN pg_advisory_xact_lock_shared(key)::text;
  CREATE INCREMENTAL VIEW last AS SELECT pause(key) FROM brake;
}
teardown { DROP TABLE a, b, brake CASCADE; DROP FUNCTION pause; }

session control
step hold { BEGIN; DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'; }
step release { COMMIT; }
step check
{
  TABLE v ORDER BY v;
  SELECT count(*) AS wrong FROM ivm.verify('v');
}

session first
step subtract_1 { INSERT INTO b VALUES (1); INSERT INTO brake VALUES (1); }
step subtract_2 { INSERT INTO b VALUES (2); INSERT INTO brake VALUES (1); }

# Maintenance must see what the first writer commits, although this snapshot cannot.
session second
setup { SET default_transaction_isolation = 'repeatable read'; }
step also_subtract_1 { INSERT INTO b VALUES (1); }
step add_2_twice { INSERT INTO a VALUES (2), (2); }

# The second waits, and the last copy leaves only once.
permutation hold subtract_1 also_subtract_1 release check

# It waits, and adds one copy.
permutation hold subtract_2 add_2_twice release check

# Another value does not wait.
permutation hold subtract_1 add_2_twice release check
