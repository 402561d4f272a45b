# In a self join one table is on both sides.
#
# The view "last" is maintained after the others, and stops the first writer's commit between "hold" and "release".

setup
{
  CREATE TABLE edge (source int, target int);
  INSERT INTO edge VALUES (6, 7);
  CREATE INCREMENTAL VIEW v AS SELECT a.source, b.target FROM edge a JOIN edge b ON a.target = b.source;

  CREATE TABLE brake (key int);
  CREATE FUNCTION pause(key int) RETURNS text IMMUTABLE RETURN pg_advisory_xact_lock_shared(key)::text;
  CREATE INCREMENTAL VIEW last AS SELECT pause(key) FROM brake;
}
teardown { DROP TABLE edge, brake CASCADE; DROP FUNCTION pause; }

session control
step hold { BEGIN; DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'; }
step release { COMMIT; }
step check
{
  TABLE v ORDER BY v;
  SELECT count(*) AS wrong FROM ivm.verify('v');
}

session first
step add_1_2 { INSERT INTO edge VALUES (1, 2); INSERT INTO brake VALUES (1); }

# Maintenance must see what the first writer commits, although this snapshot cannot.
session second
setup { SET default_transaction_isolation = 'repeatable read'; }
step add_2_1 { INSERT INTO edge VALUES (2, 1); }
step add_5_6 { INSERT INTO edge VALUES (5, 6); }

# Edges that meet wait.
permutation hold add_1_2 add_2_1 release check

# Edges that do not meet do not.
permutation hold add_1_2 add_5_6 release check
