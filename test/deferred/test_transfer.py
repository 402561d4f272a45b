"""A view that is behind survives a dump, a standby's promotion and pg_upgrade."""

import os

from deferred.database import Database, fresh_database
from operations.database import BY_REGION, SHOP, TRADE, fails, wait_until
from support.cluster import Cluster
from support.upgrade import pg_upgrade

LAGS = "SELECT view::text, max_lag::text FROM ivm.views ORDER BY 1"


def fall_behind(db):
    db.defer("manual", BY_REGION, lag=None)
    db.defer("stacked", "SELECT sum(total) FROM manual", lag="2 days")
    db.defer("prompt", "SELECT sum(amount) FROM sale")
    db.execute(TRADE)
    assert not db.is_current("manual")


def check_goes_on(db):
    assert db.execute(LAGS) == [("manual", None), ("prompt", "00:00:00"), ("stacked", "48:00:00")]
    db.execute(TRADE)
    db.wait_for("prompt")
    db.execute("SELECT ivm.refresh('stacked')")
    db.check()
    assert db.value("SELECT sum(rebuilds) FROM ivm.views") == 0


def test_a_restored_view_is_current_and_keeps_its_lag(db):
    fall_behind(db)
    with fresh_database(db.cluster, "template0") as copy:
        copy.run("psql", "-X", "-v", "ON_ERROR_STOP=1", input=db.run("pg_dump").stdout)
        copy.check()
        check_goes_on(copy)


def test_a_standby_reads_and_takes_over(db):
    fall_behind(db)
    with Cluster(standby_of=db.cluster) as second, Database(second, db.name) as standby:
        db.wait_for("prompt")
        db.execute(TRADE)
        db.wait_for("prompt")
        wait_until(lambda: standby.bag("TABLE prompt") == db.bag("TABLE prompt"))
        assert standby.status("manual", "backlog") > 0 and not standby.workers()
        with fails("25006", "read-only transaction"):
            standby.execute("SELECT ivm.refresh('manual')")
        assert standby.value("SELECT pg_promote()")
        check_goes_on(standby)


def test_pg_upgrade_keeps_the_log_and_the_positions():
    """From the installation that IVM_OLD_BINDIR names, or else from this one to itself."""
    with Cluster(bindir=os.environ.get("IVM_OLD_BINDIR")) as old, Cluster() as new:
        with Database(old) as db:
            db.execute("CREATE EXTENSION ivm;" + SHOP)
            fall_behind(db)
            db.execute("SELECT ivm.subscribe('feed', 'prompt')")
            db.wait_for("prompt")
            [(was,)] = db.execute("SELECT (tuple).sum FROM ivm.changes(NULL::prompt, 'feed')")
            backlog = db.status("manual", "backlog")
        pg_upgrade(old, new)
        with Database(new) as db:
            assert db.status("manual", "backlog") == backlog > 0
            check_goes_on(db)
            assert db.execute("SELECT (tuple).sum, count FROM ivm.changes(NULL::prompt, 'feed') ORDER BY 2") == [
                (was, -1), (db.value("TABLE prompt"), 1)]
