# Writers and readers wait neither for each other nor for a refresh. Only refreshes take turns.

setup
{
  CREATE TABLE t (k int, x int);
  CREATE TABLE u (k int, g int);
  CREATE INDEX ON t (k);
  CREATE INDEX ON u (k);
  INSERT INTO t VALUES (1, 1);
  INSERT INTO u VALUES (1, 1);
  CREATE DEFERRED INCREMENTAL VIEW v AS SELECT g, sum(x) FROM t JOIN u USING (k) GROUP BY g;
  CREATE UNIQUE INDEX ON v (g);
  SELECT ivm.set_lag('v', NULL);
}
teardown { DROP TABLE t, u CASCADE; }

session a
step a_write { INSERT INTO t VALUES (1, 10); }
step a_prepare { BEGIN; INSERT INTO t VALUES (1, 100); PREPARE TRANSACTION 'a'; }
step a_commit_prepared { COMMIT PREPARED 'a'; }
step a_truncate { TRUNCATE t; INSERT INTO t VALUES (1, 2); }

session b
step b_write { INSERT INTO t VALUES (1, 1000); UPDATE u SET g = g + 1; }
# Changing a table makes sessions load its views again.
step b_forget { ALTER TABLE u SET (fillfactor = 90); }
step b_read { TABLE v; }
step b_refresh { DO $$ BEGIN PERFORM ivm.refresh('v'); END $$; }

session r
step r_begin { BEGIN; }
step r_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE v; }
step r_refresh { DO $$ BEGIN PERFORM ivm.refresh('v'); END $$; }
step r_rebuild { REFRESH MATERIALIZED VIEW CONCURRENTLY v; }
step r_read { TABLE v; }
step r_commit { COMMIT; }

# A prepared writer holds all the locks that its commit takes.
permutation a_prepare b_write b_refresh b_read a_commit_prepared b_refresh b_read

permutation a_write r_begin r_refresh b_write a_write b_read r_read b_refresh r_commit b_read

# The refresh after TRUNCATE empties the backing tables.
permutation a_truncate r_begin r_refresh b_forget b_write b_read r_commit b_read b_refresh b_read

permutation a_write r_begin r_rebuild b_write b_read b_refresh r_commit b_read

# An old snapshot keeps its rows. If it refreshes too, it must not see them beside the new ones.
permutation r_snapshot a_write b_refresh r_read a_write r_refresh r_read r_commit r_read
