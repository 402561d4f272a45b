# ivm.verify under a snapshot that is older than a change to the view. It reports no row of a right view, and says when
# it could not check the stored rows.

setup
{
  CREATE TABLE t (id int, g int);
  INSERT INTO t SELECT n, n % 2 FROM generate_series(1, 20) n;
  CREATE INCREMENTAL VIEW v AS SELECT g, array_agg(id) FROM t GROUP BY g;
}
setup { UPDATE t SET id = id WHERE id < 5; }
teardown { DROP TABLE t CASCADE; }

session reader
setup { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step write { INSERT INTO t VALUES (30, 0); }
step verify { SELECT * FROM ivm.verify('v'); }
step end { ROLLBACK; }

session other
step insert { INSERT INTO t VALUES (40, 1); }
step refresh { REFRESH MATERIALIZED VIEW v; }

permutation insert verify write verify end
permutation refresh verify end verify
