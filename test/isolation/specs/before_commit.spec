# Views take no lock until commit, so the order of writes cannot deadlock, and nobody sees uncommitted changes.

setup
{
  CREATE TABLE t (g int, x int);
  INSERT INTO t VALUES (1, 0), (2, 0);
  CREATE INCREMENTAL VIEW v AS SELECT g, sum(x) FROM t GROUP BY g;
  CREATE INCREMENTAL VIEW above AS TABLE v;  -- so that the writers of a group wait for each other
}
teardown { DROP TABLE t CASCADE; }

session a
setup { BEGIN; }
step a_write_1 { INSERT INTO t VALUES (1, 1); }
step a_write_2 { INSERT INTO t VALUES (2, 1); }
step a_read { TABLE v ORDER BY g; }
step a_commit { COMMIT; }
step a_prepare { PREPARE TRANSACTION 'a'; }
step a_rollback_prepared { ROLLBACK PREPARED 'a'; }

session b
setup { BEGIN; }
step b_write_1 { INSERT INTO t VALUES (1, 10); }
step b_write_2 { INSERT INTO t VALUES (2, 10); }
step b_impatient { SET LOCAL lock_timeout = '10ms'; }
step b_read { TABLE v ORDER BY g; }
step b_commit { COMMIT; }

permutation a_write_1 b_write_2 a_write_2 b_write_1 a_read b_read a_commit b_read b_commit a_read

# A prepared transaction keeps its locks. They stop no reader, and lock_timeout bounds a writer's wait.
permutation a_write_1 a_prepare b_write_1 b_read b_impatient b_commit a_rollback_prepared a_read
