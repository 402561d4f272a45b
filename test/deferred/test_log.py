"""The log is shared, read once, trimmed and capped."""

from deferred.database import GATE
from operations.database import BY_REGION, TRADE, rows_read, wait_until

TOTAL = "SELECT count(*), sum(amount) FROM sale"
FLOOD = "INSERT INTO sale SELECT max(id) + g, 1, g FROM sale, generate_series(1, 3000) g GROUP BY g"


def test_views_share_an_entry_and_the_last_removes_it(db):
    for name in "abc":
        db.defer(name, TOTAL, lag=None)
    db.execute("DELETE FROM sale WHERE id < 4")
    db.execute("DELETE FROM sale WHERE id = 4")
    assert db.log_entries() == 2
    db.execute("SELECT ivm.refresh('a')")
    db.execute("DELETE FROM sale WHERE id = 5")
    db.execute("SELECT ivm.refresh('b')")
    assert db.log_entries() == 3
    db.execute("DROP MATERIALIZED VIEW c")
    assert db.log_entries() == 1
    db.execute("SELECT ivm.refresh('a')")
    assert db.log_entries() == 0
    db.check()
    db.execute("DROP MATERIALIZED VIEW a; ALTER MATERIALIZED VIEW b SET ACCESS METHOD incremental")
    db.execute(TRADE)
    assert db.log_entries() == 0


def test_the_worker_removes_what_two_refreshes_at_once_leave(db):
    db.defer("a", TOTAL, lag=None)
    db.defer("b", TOTAL, lag=None)
    db.execute(TRADE)
    other = db.session()
    other.execute("BEGIN; SELECT ivm.refresh('a')")
    db.execute("SELECT ivm.refresh('b')")
    other.execute("COMMIT")
    db.execute("SELECT ivm.set_lag('a', '0')")
    wait_until(lambda: db.log_entries() == 0)


def test_a_transaction_that_is_being_prepared_is_read_once(db):
    """While it waits for a synchronous standby, both its session and its prepared form are in every snapshot."""
    db.defer("v", TOTAL, lag=None)
    db.create("followed", "SELECT id FROM customer")
    db.execute("SELECT ivm.subscribe('s', 'followed')")
    changes = "SELECT (tuple).id, count FROM ivm.changes(NULL::followed, 's') ORDER BY 1"
    db.execute("SET synchronous_commit = local")
    db.execute(changes)
    db.cluster.configure({"synchronous_standby_names": "absent"})
    try:
        # The setting takes effect once the checkpointer has read it.
        wait_until(lambda: db.value("SHOW synchronous_standby_names"))
        writer = db.session()
        writer.execute("CHECKPOINT")
        prepared = db.start_blocked(writer, "BEGIN; INSERT INTO sale VALUES (101, 1, 7); "
                                    "INSERT INTO customer VALUES (11); PREPARE TRANSACTION 'p'", "IPC")
        db.execute("DELETE FROM sale WHERE id = 1; DELETE FROM customer WHERE id = 1")
        db.execute("SELECT ivm.refresh('v')")
        assert db.execute(changes) == [(1, -1)]
    finally:
        db.cluster.configure({"synchronous_standby_names": ""})
    prepared.result()
    db.execute("COMMIT PREPARED 'p'")
    db.execute("SELECT ivm.refresh('v')")
    db.check()
    assert db.execute(changes) == [(11, 1)]


def test_a_refresh_reads_the_changes_alone(db):
    db.execute(FLOOD + "; ANALYZE")
    db.defer("v", "SELECT region, sum(amount) FROM sale s JOIN customer c ON c.id = s.customer GROUP BY 1", lag=None)
    # What the oldest open transaction keeps from being vacuumed is not read again either.
    db.session().execute("BEGIN; SELECT pg_current_xact_id()")
    for number in range(1, 100):
        db.execute(f"UPDATE sale SET amount = 0 WHERE id = {number}")
    db.execute("SELECT ivm.refresh('v')")
    db.execute("UPDATE sale SET amount = 0 WHERE id = 100")
    assert rows_read(db, "sale", "SELECT ivm.refresh('v')") == 0
    entries = "SELECT pg_stat_get_xact_tuples_returned('ivm.log_order'::regclass)"
    db.execute("UPDATE sale SET amount = 1 WHERE id = 100; SELECT pg_stat_force_next_flush()")
    before = db.value(f"BEGIN; {entries}")
    assert 0 < db.value(f"SELECT ivm.refresh('v'); {entries}") - before < 10
    db.execute("COMMIT")
    db.check()


def test_wide_rows_and_batches_larger_than_work_mem(db):
    db.defer("v", "SELECT id, note FROM sale", lag=None)
    db.execute("SET work_mem = '64kB'; " + FLOOD)
    db.execute("UPDATE sale SET note = (SELECT string_agg(md5(g::text), '') FROM generate_series(id, 2000) g) "
               "WHERE id < 10")
    db.execute("SELECT ivm.refresh('v')")
    db.check()
    assert db.status("v", "rebuilds") == 0


def test_a_view_past_the_cap_lets_go_of_the_log_and_is_rebuilt(db):
    db.defer("v", BY_REGION, lag=None)
    with db.cap("32kB"):
        db.execute(FLOOD)
        wait_until(lambda: db.log_entries() == 0)
    assert db.execute("SELECT backlog, lag > '0' FROM ivm.views") == [(None, True)]
    db.execute(TRADE)
    db.execute("SELECT ivm.refresh('v')")
    db.check()
    db.execute(TRADE)
    db.execute("SELECT ivm.refresh('v')")
    db.check()
    assert db.execute("SELECT backlog, rebuilds FROM ivm.views") == [(0, 1)]


def test_a_failing_view_is_capped_too(db):
    db.defer("v", "SELECT sum(100 / amount) FROM sale")
    with db.cap("32kB"):
        db.execute("INSERT INTO sale VALUES (0, 1, 0); " + FLOOD)
        wait_until(lambda: db.log_entries() == 0)
    db.execute("DELETE FROM sale WHERE id = 0")
    db.wait_for("v")
    assert db.status("v", "rebuilds") == 1


def test_what_is_logged_during_the_rebuild_is_kept_for_it(db):
    db.execute(GATE)
    db.defer("lost", "SELECT gate(sum(amount)) FROM sale", lag=None)
    db.defer("other", TOTAL, lag=None)
    with db.cap("32kB"):
        db.execute(FLOOD)
        wait_until(lambda: db.log_entries() == 0)
    rebuilder = db.session()
    db.execute("SELECT pg_advisory_lock(1)")
    rebuild = db.start_blocked(rebuilder, "SELECT ivm.refresh('lost')", wait="Timeout")
    db.execute("INSERT INTO sale VALUES (0, 1, 5)")
    db.execute("SELECT ivm.refresh('other'), pg_advisory_unlock(1)")
    rebuild.result()
    db.execute("SELECT ivm.refresh('lost')")
    db.check()


def test_a_backlog_survives_a_change_to_a_nested_type(db):
    db.execute("""CREATE TYPE pair AS (a text, b int); CREATE TYPE wrapped AS (pairs pair[]);
        CREATE TABLE t (w wrapped)""")
    db.defer("v", "SELECT w FROM t", lag=None)
    for change in "DROP ATTRIBUTE a", "ADD ATTRIBUTE c int":
        db.execute("INSERT INTO t (w.pairs[1].b) VALUES (7)")
        db.execute(f"ALTER TYPE pair {change}")
        db.execute("SELECT ivm.refresh('v')")
        db.check()
