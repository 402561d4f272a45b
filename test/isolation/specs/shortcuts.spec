# A percentile and a user's aggregate read their sources while they hold their group's row. A DISTINCT list and a first
# element come from branches, which are merged in another row.
#
# The view "last" is maintained after the others, and stops the first writer's commit between "hold" and "release".

setup
{
  CREATE TABLE t (g int, x int);
  INSERT INTO t VALUES (1, 10), (1, 20), (1, 30), (2, 40);
  CREATE AGGREGATE lowest(int) (SFUNC = int4smaller, STYPE = int, COMBINEFUNC = int4smaller);
  CREATE INCREMENTAL VIEW sourced AS
  SELECT g, percentile_cont(0.5) WITHIN GROUP (ORDER BY x) AS median, lowest(x) FROM t GROUP BY g;

  CREATE TABLE u (LIKE t);
  INSERT INTO u TABLE t;
  CREATE INCREMENTAL VIEW merged AS
  SELECT g, count(*), array_agg(DISTINCT x / 10) AS tens, (array_agg(x ORDER BY x))[1] AS first,
         mode() WITHIN GROUP (ORDER BY x / 10)
  FROM u GROUP BY g;

  CREATE TABLE brake (key int);
  CREATE FUNCTION pause(key int) RETURNS text IMMUTABLE RETURN pg_advisory_xact_lock_shared(key)::text;
  CREATE INCREMENTAL VIEW last AS SELECT pause(key) FROM brake;
}
teardown { DROP TABLE t, u, brake CASCADE; DROP FUNCTION pause; DROP AGGREGATE lowest(int); }

session control
step hold { BEGIN; DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'; }
step release { COMMIT; }
step check_sourced
{
  TABLE sourced ORDER BY g;
  SELECT count(*) AS wrong FROM ivm.verify('sourced');
}
step check_merged
{
  TABLE merged ORDER BY g;
  SELECT count(*) AS wrong FROM ivm.verify('merged');
}

session first
step add_15 { INSERT INTO t VALUES (1, 15); INSERT INTO brake VALUES (1); }
step empty_2 { DELETE FROM t WHERE g = 2; INSERT INTO brake VALUES (1); }
step add_25 { INSERT INTO u VALUES (1, 25); INSERT INTO brake VALUES (1); }
step empty_merged_2 { DELETE FROM u WHERE g = 2; INSERT INTO brake VALUES (1); }

# Maintenance must see what the first writer commits, although this snapshot cannot.
session second
setup { SET default_transaction_isolation = 'repeatable read'; }
step remove_10 { DELETE FROM t WHERE x = 10; }
step refill_2 { INSERT INTO t VALUES (2, 50), (2, 60); }
step remove_merged_10 { DELETE FROM u WHERE x = 10; }
step refill_merged_2 { INSERT INTO u VALUES (2, 50); }

# The second has changed the sources before it waits for the group, and then finds the first writer's value in them.
permutation hold add_15 remove_10 release check_sourced
permutation hold add_25 remove_merged_10 release check_merged

# One removes a group while the other adds to it.
permutation hold empty_2 refill_2 release check_sourced
permutation hold empty_merged_2 refill_merged_2 release check_merged

# Another group does not wait.
permutation hold add_15 refill_2 release check_sourced
