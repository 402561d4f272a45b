"""Crashes, two-phase commit, base backups and standbys."""

import pytest

from operations import estate
from operations.database import TRADE, Database, fails, wait_until
from support.cluster import Cluster


@pytest.fixture
def primary(request):
    with Cluster(getattr(request, "param", {})) as cluster, Database(cluster) as db:
        db.execute("CREATE EXTENSION ivm")
        estate.fill(db)
        yield db


def catch_up(primary, standby):
    position = primary.value("SELECT pg_current_wal_flush_lsn()")
    wait_until(lambda: standby.value("SELECT pg_last_wal_replay_lsn() >= %s", [position]))


@pytest.mark.parametrize("primary", [{}, {"wal_level": "minimal", "max_wal_senders": 0}], indirect=True)
def test_crash(primary):
    primary.execute("REFRESH MATERIALIZED VIEW v")
    estate.write(primary)
    primary.session().execute("BEGIN; DELETE FROM sale")
    primary.cluster.crash()
    primary.cluster.start()
    with Database(primary.cluster) as db:
        estate.check_maintained(db)


def test_prepared_transactions_survive_a_crash(primary):
    primary.execute("BEGIN; INSERT INTO sale VALUES (1000, 1, 999); PREPARE TRANSACTION 'kept'")
    primary.execute("BEGIN; DELETE FROM visit; PREPARE TRANSACTION 'undone'")
    primary.cluster.crash()
    primary.cluster.start()
    with Database(primary.cluster) as db:
        estate.check(db)
        moving = db.start_blocked(db.session(), "UPDATE customer SET region = 'moved' WHERE id = 1")
        db.execute("COMMIT PREPARED 'kept'")
        db.execute("ROLLBACK PREPARED 'undone'")
        moving.result()
        assert db.value("SELECT top FROM v WHERE region = 'moved'") == 999
        estate.check_maintained(db)


def test_standby_and_promotion(primary):
    with Cluster(standby_of=primary.cluster) as copy, Database(copy) as standby:
        estate.check(standby)
        estate.write(primary)
        catch_up(primary, standby)
        assert sorted(standby.execute("TABLE v")) == sorted(primary.execute("TABLE v"))
        assert standby.execute("SELECT ivm.verify('v')") == []
        assert standby.status("v", "state") == "current"

        primary.execute("ALTER TABLE sale DISABLE TRIGGER ALL;" + TRADE)
        catch_up(primary, standby)
        with fails("55000", "disabled"):
            standby.execute("TABLE v")
        primary.execute("ALTER TABLE sale ENABLE TRIGGER ALL")
        catch_up(primary, standby)

        assert standby.value("SELECT pg_promote()")
        estate.check_maintained(standby)


@pytest.mark.parametrize("kind, message", [("UNLOGGED", "unlogged table"), ("TEMPORARY", "temporary")])
def test_tables_that_a_crash_empties_are_refused(db, kind, message):
    db.execute(f"CREATE {kind} TABLE t (x int)")
    with fails("0A000", message):
        db.create("v", "TABLE t")
