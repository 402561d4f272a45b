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
step hold_rebuild { BEGIN; UPDATE t SET x = x + 10; PREPARE TRANSACTION 'rebuild'; }
step finish_rebuild { COMMIT PREPARED 'rebuild'; }

session new
step new_read_and_write { BEGIN; INSERT INTO t VALUES (2, 1000); TABLE v ORDER BY g; }
step new_commit { COMMIT; }

permutation write read rebuild read commit read rebuilds
permutation write rebuild read commit read rebuilds

# A session that has yet to load the view reads and writes while a rebuild is under way.
permutation hold_rebuild new_read_and_write finish_rebuild new_commit read commit
