# TRUNCATE and ATTACH PARTITION show in snapshots that are older than they are, and so they do in the views.

setup
{
  CREATE TABLE t (k int, x int) PARTITION BY LIST (k);
  CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
  CREATE TABLE t2 (k int, x int);
  INSERT INTO t VALUES (1, 10);
  INSERT INTO t2 VALUES (2, 100), (2, 200);
  CREATE INCREMENTAL VIEW v AS SELECT count(*), sum(x) FROM t;
  CREATE INCREMENTAL VIEW above AS SELECT sum + 1 AS more FROM v;
}
teardown { DROP TABLE t, t2 CASCADE; }

session reader
setup { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step read { SELECT * FROM (SELECT count(*), sum(x) FROM t) query, v, above; }
step delete { DELETE FROM t WHERE x = 100; }
step commit { COMMIT; }

session other
step truncate { TRUNCATE t1; }
step attach { ALTER TABLE t ATTACH PARTITION t2 FOR VALUES IN (2); }

permutation truncate read commit read
permutation attach read delete read commit read
