# The match of an as-of join or a semi join depends on all the writers of its key.
#
# The view "last" is maintained after the others, and stops the first writer's commit between "hold" and "release".

setup
{
  CREATE TABLE l (k int PRIMARY KEY, at int);
  CREATE TABLE r (k int, at int);
  INSERT INTO l VALUES (1, 30), (2, 30);
  INSERT INTO r VALUES (1, 10), (1, 20);
  CREATE INCREMENTAL VIEW nearest AS SELECT k, (SELECT max(at) FROM r WHERE k = l.k AND at <= l.at) FROM l;
  CREATE INCREMENTAL VIEW unmatched AS SELECT k FROM l WHERE NOT EXISTS (SELECT FROM r WHERE k = l.k AND at <= l.at);

  CREATE TABLE brake (key int);
  CREATE FUNCTION pause(key int) RETURNS text IMMUTABLE RETURN pg_advisory_xact_lock_shared(key)::text;
  CREATE INCREMENTAL VIEW last AS SELECT pause(key) FROM brake;
}
teardown { DROP TABLE l, r, brake CASCADE; DROP FUNCTION pause; }

session control
step hold { BEGIN; DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'; }
step release { COMMIT; }
step check { TABLE nearest ORDER BY k; TABLE unmatched ORDER BY k; }

session first
step remove_nearest { DELETE FROM r WHERE at = 20; INSERT INTO brake VALUES (1); }
step first_match { INSERT INTO r VALUES (2, 25); INSERT INTO brake VALUES (1); }

# Maintenance must see what the first writer commits, although this snapshot cannot.
session second
setup { SET default_transaction_isolation = 'repeatable read'; }
step remove_earlier { DELETE FROM r WHERE at = 10; }
step earlier_match { INSERT INTO r VALUES (2, 15); }
step move_left { UPDATE l SET at = 26 WHERE k = 2; }

# The second waits, and removes what has become the match.
permutation hold remove_nearest remove_earlier release check

# It waits, and its row is hidden by the nearer one.
permutation hold first_match earlier_match release check

# It waits, and its row finds the new match.
permutation hold first_match move_left release check

# Another key does not wait.
permutation hold remove_nearest move_left release check
