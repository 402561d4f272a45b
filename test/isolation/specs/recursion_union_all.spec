# The writers of a UNION ALL recursion take turns, because any two changes may lie on one path.
#
# The view "last" is maintained after the others, and stops the first writer's commit between "hold" and "release".

setup
{
  CREATE TABLE edge (source int, target int, note text);
  INSERT INTO edge VALUES (1, 2), (1, 3), (2, 4), (3, 4);
  CREATE INCREMENTAL VIEW v AS
  WITH RECURSIVE r (node) AS (SELECT 1 UNION ALL SELECT target FROM r JOIN edge ON source = node) TABLE r;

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
step add_4_5 { INSERT INTO edge VALUES (4, 5); INSERT INTO brake VALUES (1); }
step cut_2 { DELETE FROM edge WHERE target = 2; INSERT INTO brake VALUES (1); }

# Maintenance must see what the first writer commits, although this snapshot cannot.
session second
setup { SET default_transaction_isolation = 'repeatable read'; }
step add_5_6 { INSERT INTO edge VALUES (5, 6); }
step cut_3 { DELETE FROM edge WHERE target = 3; }
step add_2_7 { INSERT INTO edge VALUES (2, 7); }
step annotate { UPDATE edge SET note = 'unread'; }

# The second waits, and reaches 6.
permutation hold add_4_5 add_5_6 release check

# It waits, and 4 loses both of its paths.
permutation hold cut_2 cut_3 release check

# It waits, and does not extend a path that is gone.
permutation hold cut_2 add_2_7 release check

# A column that the view does not read does not wait.
permutation hold add_4_5 annotate release check
