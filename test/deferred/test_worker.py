"""The worker alone keeps views up to date, whatever happens to it."""

import os
import re
import signal

import psycopg2
import pytest

from deferred.database import GATE, Database
from operations.database import BY_REGION, TRADE, wait_until

TOTAL = "SELECT count(*), sum(amount) FROM sale"


def test_it_needs_no_preload_and_no_refresh(db):
    assert db.value("SHOW shared_preload_libraries") == ""
    db.execute(f"CREATE MATERIALIZED VIEW v USING incremental_deferred AS {BY_REGION}")
    db.create("above", "SELECT sum(total) FROM v")
    for _ in range(2):
        db.execute(TRADE)
        # Reading a view would start the worker too.
        wait_until(db.workers)
        db.wait_for("v")
        db.check("above")
    assert db.execute("SELECT max_lag::text, lag::text, backlog, error, rebuilds FROM ivm.views "
                      "WHERE mode = 'deferred'") == [("00:00:01", "00:00:00", 0, None, 0)]


def test_it_leaves_a_view_alone_until_it_is_due(db):
    for name, lag in {"manual": None, "hourly": "1 hour", "prompt": "0"}.items():
        db.defer(name, TOTAL, lag)
    for _ in range(3):
        db.execute(TRADE)
        db.wait_for("prompt")
    assert not db.is_current("manual") and not db.is_current("hourly")
    db.execute("SELECT ivm.set_lag('manual', '0'), ivm.set_lag('hourly', '10 ms')")
    db.wait_for("manual", "hourly")


def test_it_leaves_when_no_view_needs_it_and_returns(db):
    db.defer("v", TOTAL)
    db.execute(TRADE)
    db.wait_for("v")
    db.execute("SELECT ivm.set_lag('v', NULL)")
    wait_until(lambda: not db.workers())
    db.execute(TRADE)
    db.execute("SELECT ivm.set_lag('v', '0')")
    wait_until(lambda: db.value("SELECT runs FROM ivm.counters('v')") == 3)
    db.check("v")


@pytest.mark.parametrize("how", ["cancel", "terminate", "kill"])
def test_killing_it_in_mid_batch_neither_loses_nor_repeats(db, how):
    db.execute(GATE)
    # The lower view and both positions are written before the upper view reaches the gate.
    db.defer("low", BY_REGION, lag=None)
    db.defer("high", "SELECT region, gate(total) FROM low")
    before = db.bag("TABLE low")
    db.execute("SELECT pg_advisory_lock(1)")
    db.execute(TRADE)
    pid = db.worker_at_gate()
    db.execute(TRADE)
    assert db.bag("TABLE low") == before
    if how == "kill":
        os.kill(pid, signal.SIGKILL)
        with pytest.raises(psycopg2.Error):
            wait_until(lambda: not db.execute("SELECT 1"))
        db.cluster.wait_until_ready()
    else:
        db.execute(f"SELECT pg_{how}_backend({pid}), pg_advisory_unlock(1)")
    with Database(db.cluster, db.name) as after:
        wait_until(lambda: after.is_current("low"))
        after.check("low", "high")
        assert after.status("low", "rebuilds") == after.status("high", "rebuilds") == 0


@pytest.mark.parametrize("first", ["TABLE v", "TABLE above", "INSERT INTO sale VALUES (0, 1, 1)"])
def test_it_takes_up_a_backlog_after_a_crash(db, first):
    db.execute(GATE)
    db.defer("v", "SELECT gate(sum(amount)) FROM sale")
    db.create("above", "SELECT * FROM v")
    db.execute("SELECT pg_advisory_lock(1)")
    db.execute(TRADE)
    db.cluster.crash()
    db.cluster.start()
    with Database(db.cluster, db.name) as after:
        assert not after.workers()
        after.execute(first)
        wait_until(lambda: after.value("SELECT runs FROM ivm.counters('above')") > 0)
        after.wait_for("v", "above")
        assert after.status("v", "rebuilds") == 0


def test_a_failing_view_stops_nobody_and_recovers(db):
    db.defer("bad", "SELECT sum(100 / amount) FROM sale")
    db.defer("good", TOTAL)
    logged = len(db.cluster.log())
    db.execute("INSERT INTO sale VALUES (0, 1, 0)")

    def delays():
        return re.findall(r"tries again in (\d+) ms", db.cluster.log()[logged:])

    wait_until(lambda: len(delays()) >= 3)
    assert delays()[:3] == ["250", "500", "1000"]
    db.execute("INSERT INTO sale VALUES (-1, 1, 50)")
    db.wait_for("good")
    assert db.execute("SELECT view::text, error, backlog, lag > '0' FROM ivm.views ORDER BY 1") == [
        ("bad", 'could not maintain incremental view "bad": division by zero', 2, True), ("good", None, 0, False)]
    db.execute("DELETE FROM sale WHERE id = 0")
    db.wait_for("bad")
    assert db.execute("SELECT error, backlog, rebuilds FROM ivm.views") == [(None, 0, 0)] * 2


def test_an_error_shows_values_only_to_who_may_read_them(db):
    db.execute("UPDATE sale SET note = '1'")
    db.defer("low", "SELECT sum(note::int) FROM sale")
    db.execute("GRANT SELECT, TRIGGER ON low TO alice")
    alice = db.session("alice")
    db.defer("high", "SELECT * FROM low", session=alice)
    db.execute("UPDATE sale SET note = 'secret' WHERE id = 1")
    wait_until(lambda: db.status("low", "error") and db.status("high", "error"))
    assert "secret" in db.status("low", "error")
    assert alice.execute("SELECT error FROM ivm.views ORDER BY view::text") == [
        ('could not maintain incremental view "low": its query failed; the server log has the message',),
        ("only the view's owner can see the message",)]


def test_a_locked_view_does_not_hold_up_the_others(db):
    db.defer("locked", TOTAL)
    db.defer("free", TOTAL)
    holder = db.session()
    holder.execute("BEGIN; SELECT ivm.refresh('locked')")
    for _ in range(2):
        db.execute(TRADE)
        db.wait_for("free")
    assert db.status("locked", "error") is None
    holder.execute("COMMIT")
    db.wait_for("locked")


@pytest.mark.parametrize("options", ["", "WITH (FORCE)"])
def test_the_owner_can_copy_and_drop_a_database_that_has_a_worker(cluster, options):
    with cluster.session(user="alice") as alice:
        alice.execute("CREATE DATABASE doomed")
        with Database(cluster, "doomed") as db:
            db.execute("CREATE TABLE sale (amount int)")
            db.defer("v", TOTAL)
            db.execute("INSERT INTO sale VALUES (1)")
            db.wait_for("v")
        alice.execute("CREATE DATABASE twin TEMPLATE doomed")
        for name in "twin", "doomed":
            with Database(cluster, name) as db:
                db.execute("INSERT INTO sale VALUES (2)")
                db.wait_for("v")
                assert db.workers()
            wait_until(lambda: not db_sessions(cluster, name))
            alice.execute(f"DROP DATABASE {name} {options}")


def db_sessions(cluster, name):
    with cluster.session() as admin:
        return admin.execute("SELECT FROM pg_stat_activity WHERE datname = %s AND backend_type = 'client backend'",
                             [name])
