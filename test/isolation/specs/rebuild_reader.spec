# A commit that rebuilds a view neither waits for a transaction that has read its own writes, nor changes what that sees.

setup
{
  CREATE TABLE t (g int, x int);
  INSERT INTO t VALUES (1, 1), (2, 2);
  CREATE INCREMENTAL VIEW v AS SELECT g, sum(x) FROM t GROUP BY g;
}
teardown { DROP TABLE t CASCADE; }

session own
setup { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step write { INSERT INTO t VALUES (1, 100); }
step read { TABLE v ORDER BY g; }
step commit { COMMIT; }

session other
setup { SET ivm.rebuild_threshold = 1e-9; }
step rebuild { UPDATE t SET x = x + 10; }
step rebuilds { SELECT rebuilds FROM ivm.counters('v'); }

permutation write read rebuild read commit read rebuilds
permutation write rebuild read commit read rebuilds
