# An online build or replacement waits for other transactions in three places. Writers and readers pass it in each, and
# it loses none of their rows. test/online/ holds it in the phases in which it waits for no lock.

setup
{
  CREATE TABLE t (x int);
  CREATE TABLE u (y int);
  INSERT INTO t VALUES (1);
  CREATE INCREMENTAL VIEW v AS SELECT sum(x) FROM t;
  CREATE INCREMENTAL VIEW above AS SELECT -sum AS negated FROM v;
  CREATE INCREMENTAL VIEW unfilled AS SELECT sum(y) FROM u WITH NO DATA;
}
teardown { DROP TABLE t, u CASCADE; }

session slow
setup { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step slow_write { INSERT INTO t VALUES (10); }
step slow_write_u { INSERT INTO u VALUES (10); }
step slow_snapshot { SELECT count(*) FROM t; }
step slow_read { SELECT * FROM v, above; }
step slow_commit { COMMIT; }

session quick
setup { SET lock_timeout = '10s'; }
step write { INSERT INTO t VALUES (100); INSERT INTO u VALUES (100); }
step read { SELECT * FROM v, above; }
step read_unfilled { TABLE unfilled; }

session builder
step build { CALL ivm.build('v'); }
step build_unfilled { CALL ivm.build('unfilled'); }
step replace { CREATE OR REPLACE INCREMENTAL VIEW v AS SELECT sum(2 * x), count(*) FROM t; }
step begin { BEGIN; }
step commit { COMMIT; }

# Before it creates the triggers of a table.
permutation slow_write_u build_unfilled write slow_commit read_unfilled

# For a writer that began before it, and so logs nothing.
permutation slow_write build write read slow_commit read
permutation slow_write replace write read slow_commit read

# For a reader, before the switch.
permutation slow_read build write read slow_commit read
permutation slow_read replace write read slow_commit read

# A snapshot from before the switch gets the new query's rows as of that snapshot, with its own writes.
permutation slow_snapshot write replace slow_write slow_read slow_commit read

# In a transaction block, writers wait for it.
permutation begin replace slow_write commit slow_commit read
