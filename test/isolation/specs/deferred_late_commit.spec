# A position in the log is a snapshot, so a transaction that commits after later ones is neither missed nor repeated.

setup
{
  CREATE TABLE t (x int);
  CREATE DEFERRED INCREMENTAL VIEW v AS SELECT count(*), sum(x) FROM t;
  SELECT ivm.set_lag('v', NULL);
}
teardown { DROP TABLE t CASCADE; }

session slow
setup { BEGIN; }
step slow_write { INSERT INTO t VALUES (1); }
step slow_commit { COMMIT; }
step slow_prepare { PREPARE TRANSACTION 'slow'; }
step slow_commit_prepared { COMMIT PREPARED 'slow'; }
step slow_rollback_prepared { ROLLBACK PREPARED 'slow'; }

session fast
step fast_write { INSERT INTO t VALUES (10); }

session reader
step refresh { DO $$ BEGIN PERFORM ivm.refresh('v'); END $$; }
step read { TABLE v; }

permutation slow_write fast_write refresh read slow_commit refresh read refresh read

# A prepared transaction's entry is in the log already, before those that the refresh reads and trims.
permutation slow_write slow_prepare fast_write refresh read slow_commit_prepared refresh read
permutation slow_write slow_prepare fast_write refresh slow_rollback_prepared refresh read
