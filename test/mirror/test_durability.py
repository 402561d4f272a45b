"""Mirrors through crashes, a dump and its restore, and logical replication."""

import os
import signal

from deferred.database import Database, fresh_database
from mirror.tables import COPY, create_view, failure, operations, settle, start, status
from operations.database import SHOP, wait_until
from support.cluster import Cluster

# Each row's history must be one chain, in which an update starts from where the one before has ended.
BROKEN_LINKS = """SELECT FROM (SELECT old, lag(new, 1, old) OVER (PARTITION BY new->'id' ORDER BY number) AS before
                               FROM audit) links WHERE old <> before"""
GROWTH = "SELECT sum((new->'amount')::int - (old->'amount')::int) FROM audit"


def test_each_change_arrives_once_across_crashes(cluster, method):
    with cluster.session() as admin:
        admin.execute(f"CREATE DATABASE crash_{method}")
    with Database(cluster, f"crash_{method}") as db:
        db.execute(SHOP)
        start(db, method=method)
        db.execute("""CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
              WHILE NOT pg_try_advisory_xact_lock(1) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NULL; END $$;
            CREATE TRIGGER pause AFTER UPDATE ON copy EXECUTE FUNCTION pause()""")
    # One crash comes in the middle of a batch, and one just after a batch whose commit may not have reached the disk.
    for in_batch in True, False:
        with Database(cluster, f"crash_{method}") as db:
            if in_batch:
                db.execute("SELECT pg_advisory_lock(1)")
            db.execute("UPDATE sale SET amount = amount + 1")
            if in_batch:
                wait_until(lambda: db.execute("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
            else:
                settle(db)
            cluster.crash()
        cluster.start()
    with Database(cluster, f"crash_{method}") as db:
        settle(db)
        assert db.execute(BROKEN_LINKS) == []
        assert db.value(GROWTH) == 200
        assert set(operations(db)) == {"UPDATE"}


def test_a_restore_resumes_by_the_difference(db, method):
    create_view(db, method=method, name="earlier")
    start(db, f"{COPY} PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF copy DEFAULT", "TABLE earlier", method)
    db.execute("SELECT ivm.unmirror('copy'); SELECT ivm.mirror('v', 'copy', '1 hour')")
    settle(db)
    db.execute("UPDATE sale SET amount = 0 WHERE id < 3; DELETE FROM sale WHERE id = 3")
    db.execute("ALTER MATERIALIZED VIEW v RENAME TO renamed")
    dump = db.run("pg_dump").stdout
    with fresh_database(db.cluster, "template0") as restored:
        assert restored.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", input=dump).stderr == ""
        # This reads nothing of the extension's, which might start the worker.
        wait_until(lambda: restored.value("SELECT count(*) FROM copy") == 99)
        settle(restored, "renamed")
        assert operations(restored) == {"UPDATE": 2, "DELETE": 1}
        assert status(restored, "max_lag::text") == "01:00:00"
        restored.execute("DELETE FROM part WHERE id = 9")
        settle(restored, "renamed")


def test_a_restore_without_the_view_leaves_a_table(db):
    start(db)
    db.execute("DROP TRIGGER audit ON copy")
    dump = db.run("pg_dump", "--table=copy").stdout
    with fresh_database(db.cluster) as restored:
        assert "no incremental view" in restored.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", input=dump).stderr
        assert "without an incremental view" in failure(restored)
        restored.execute("DELETE FROM copy WHERE id = 1; SELECT ivm.unmirror('copy')")
        assert restored.value("SELECT count(*) FROM copy") == 99


def test_a_subscriber_that_is_killed_catches_up():
    settings = {"wal_level": "logical", "wal_writer_delay": "10ms", "wal_retrieve_retry_interval": "50ms"}
    with Cluster(settings) as first, Cluster(settings) as second, Database(first) as db:
        def replicated():
            settle(db)
            with Database(second) as subscriber:
                wait_until(lambda: subscriber.bag("TABLE copy") == db.bag("TABLE v"))

        db.execute(f"CREATE EXTENSION ivm; {SHOP}")
        start(db)
        db.execute("CREATE PUBLICATION sales FOR TABLE copy")
        with second.session() as subscriber:
            subscriber.execute(COPY)
            subscriber.execute("CREATE SUBSCRIPTION sales CONNECTION %s PUBLICATION sales", [first.dsn()])
            replicated()
            db.execute("UPDATE sale SET amount = 0 WHERE id < 50; INSERT INTO sale VALUES (200, 1, 1)")
            wait_until(lambda: subscriber.execute("SELECT FROM copy WHERE id = 200"))
            os.kill(subscriber.value("SELECT pid FROM pg_stat_subscription WHERE relid IS NULL"), signal.SIGKILL)
        second.crash()
        db.execute("UPDATE sale SET amount = 1 WHERE id > 40; DELETE FROM sale WHERE id < 5")
        settle(db)
        second.start()
        replicated()
        assert "duplicate key" not in second.log()
