# A dimension's column is joined to the first rows above their LIMIT. A rename must meet a row that enters at the same time.
#
# The view "last" is maintained after the others, and stops the first writer's commit between "hold" and "release".

setup
{
  CREATE TABLE topic (id int PRIMARY KEY, title text);
  CREATE TABLE post (topic int, at int);
  CREATE INDEX ON post (topic);
  INSERT INTO topic VALUES (1, 'one'), (2, 'two');
  INSERT INTO post VALUES (1, 10), (2, 20), (2, 30);
  CREATE INCREMENTAL VIEW v AS SELECT at, title FROM post JOIN topic ON id = topic ORDER BY at DESC LIMIT 2;

  CREATE TABLE brake (key int);
  CREATE FUNCTION pause(key int) RETURNS text IMMUTABLE RETURN pg_advisory_xact_lock_shared(key)::text;
  CREATE INCREMENTAL VIEW last AS SELECT pause(key) FROM brake;
}
teardown { DROP TABLE topic, post, brake CASCADE; DROP FUNCTION pause; }

session control
step hold { BEGIN; DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'; }
step release { COMMIT; }
step check
{
  TABLE v ORDER BY v;
  SELECT count(*) AS wrong FROM ivm.verify('v');
}

session first
step rename { UPDATE topic SET title = 'new' WHERE id = 1; INSERT INTO brake VALUES (1); }
step add_40 { INSERT INTO post VALUES (1, 40); INSERT INTO brake VALUES (1); }

# Maintenance must see what the first writer commits, although this snapshot cannot.
session second
setup { SET default_transaction_isolation = 'repeatable read'; }
step remove_30 { DELETE FROM post WHERE at = 30; }
step add_35 { INSERT INTO post VALUES (1, 35); }
step also_rename { UPDATE topic SET title = 'new' WHERE id = 1; }

# A row of the renamed topic moves up, or is inserted.
permutation hold rename remove_30 release check
permutation hold rename add_35 release check
permutation hold add_40 also_rename release check

# Two new first rows are each merged with the stored ones.
permutation hold add_40 add_35 release check
