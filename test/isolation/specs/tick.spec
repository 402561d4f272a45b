# A tick against a writer, and against an old snapshot.
#
# Each session has a clock of its own: present(now()) is its value of test.now. The worker has none, so it cannot tick.
# The view "last" is maintained after the other, and stops a commit between "hold" and "release".

setup
{
  CREATE FUNCTION present(timestamptz) RETURNS timestamptz IMMUTABLE LANGUAGE plpgsql
  AS $$BEGIN RETURN current_setting('test.now')::timestamptz; END$$;
  SET test.now = '2030-01-02 00:00+00';
  CREATE TABLE t (g int, at timestamptz);
  INSERT INTO t VALUES (1, '2030-01-01 00:01+00'), (1, '2030-01-01 12:00+00'), (2, '2030-01-01 12:00+00');
  CREATE INCREMENTAL VIEW v AS SELECT g, count(*) FROM t WHERE at > present(now()) - interval '24 hours' GROUP BY g;

  CREATE TABLE brake (key int);
  CREATE FUNCTION pause(key int) RETURNS text IMMUTABLE RETURN pg_advisory_xact_lock_shared(key)::text;
  CREATE INCREMENTAL VIEW last AS SELECT pause(key) FROM brake;
}
teardown { DROP TABLE t, brake CASCADE; DROP FUNCTION pause, present; }

session control
setup { SET test.now = '2030-01-02 00:05+00'; }
step hold { BEGIN; DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'; }
step release { COMMIT; }
step check
{
  TABLE v ORDER BY v;
  SELECT count(*) AS wrong FROM ivm.verify('v');
}

session clock
setup { SET test.now = '2030-01-02 00:05+00'; }
step tick { DO $$BEGIN PERFORM ivm.refresh('v'); END$$; }
step slow_tick { DO $$BEGIN PERFORM ivm.refresh('v'); END$$; INSERT INTO brake VALUES (1); }

session writer
setup { SET test.now = '2030-01-02 00:00+00'; }
step add_new { INSERT INTO t VALUES (2, '2030-01-02 00:00+00'); }
step add_crossing { INSERT INTO t VALUES (2, '2030-01-01 00:02+00'); }
step slowly_add_new { INSERT INTO t VALUES (2, '2030-01-02 00:00+00'); INSERT INTO brake VALUES (1); }
step slowly_add_crossing { INSERT INTO t VALUES (2, '2030-01-01 00:02+00'); INSERT INTO brake VALUES (1); }
step own_tick { DO $$BEGIN PERFORM ivm.refresh('v'); END$$; }
step late_tick { SET test.now = '2030-01-02 00:06+00'; DO $$BEGIN PERFORM ivm.refresh('v'); END$$; }

session reader
setup { SET test.now = '2030-01-02 00:00+00'; }
step begin_old { BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT count(*) FROM brake; }
step read { TABLE v ORDER BY v; }
step read_later { SET LOCAL test.now = '2030-01-02 00:05+00'; TABLE v ORDER BY v; }
step end { COMMIT; }

# A writer whose row is far from the bound does not wait for a tick, nor a tick for it.
permutation hold slow_tick add_new release check
permutation hold slowly_add_new tick release check

# If the bound passes the row, the second waits, and the row ends up outside the window.
permutation hold slow_tick add_crossing release check
permutation hold slowly_add_crossing tick release check

# Two ticks take turns, so the row that leaves is removed once.
permutation hold slow_tick late_tick release check

# A reader does not wait for a tick. It has its own time, before the tick's commit and after it.
permutation hold slow_tick read release read own_tick check

# An old snapshot keeps the old clock and the old rows, and can still be read at a later time.
permutation begin_old tick add_new read read_later end check
