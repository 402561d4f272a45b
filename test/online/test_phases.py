"""Each phase of a build and of a replacement: writers and readers go on, and an interruption changes nothing."""

import psycopg2
import pytest

from deferred.database import Database, server
from online.phases import NEW, OLD, PHASES, check, held, left_behind, prepare, write
from operations.database import SHOP, fails, wait_until

BUILD = "CALL ivm.build('v')"
CUSTOMER_TRIGGERS = "SELECT count(*) FROM pg_trigger WHERE tgrelid = 'customer'::regclass"


@pytest.mark.parametrize("method", ["incremental", "incremental_deferred"])
@pytest.mark.parametrize("phase", PHASES)
def test_writers_and_readers_go_on(db, phase, method):
    prepare(db, method)
    db.execute("SELECT ivm.subscribe('s', 'v')")
    db.execute("CREATE TABLE copy AS SELECT (tuple).*, NULL AS region, count FROM ivm.changes(NULL::v, 's')")
    other = db.session()
    with held(db, phase) as (_, future):
        write(other, 1)
        check(db, OLD)
        assert [name for (name,) in db.execute("SELECT view::text FROM ivm.views ORDER BY 1")] == ["above", "v"]
    future.result()
    write(other, 2)
    check(db, NEW)
    db.execute("INSERT INTO copy SELECT (tuple).*, count FROM ivm.changes(NULL::v, 's')")
    assert db.bag("SELECT customer, n, total, region FROM copy GROUP BY 1, 2, 3, 4 HAVING sum(count) <> 0") == \
        db.bag(NEW)
    assert db.status("above", "rebuilds") == 0 and left_behind(db) == []


@pytest.mark.parametrize("phase", PHASES)
def test_a_cancel_leaves_the_view_as_it_was(db, phase):
    prepare(db)
    with held(db, phase) as (builder, future):
        write(db.session(), 1)
        builder.connection.cancel()
        with fails("57014", "canceling"):
            future.result()
    assert left_behind(db) == []
    assert db.value(CUSTOMER_TRIGGERS) == 0
    write(builder, 2)
    check(db, OLD)
    wait_until(lambda: db.log_entries() == 0)
    builder.execute(BUILD)


def test_the_worker_drops_the_twin_of_a_terminated_session(db):
    prepare(db)
    with held(db, "computing") as (builder, future):
        db.execute("SELECT pg_terminate_backend(%s, 10000)", [builder.pid])
        with pytest.raises(psycopg2.Error):
            future.result()
    write(db, 1)
    wait_until(lambda: left_behind(db) == [] and db.log_entries() == 0 and db.value(CUSTOMER_TRIGGERS) == 0)
    check(db, OLD)


def test_a_crash_in_each_phase():
    """One crash interrupts a replacement in every phase, and the build of an unpopulated view, in databases of their
    own."""
    cases = [(phase, replaces) for phase in PHASES for replaces in (True, False)
             if (phase, replaces) not in [("writers", False), ("switch", False)]]
    with server() as cluster:
        cluster.configure({"max_worker_processes": 16})
        holding, databases = [], []
        for number, (phase, replaces) in enumerate(cases):
            cluster.run("createdb", f"d{number}")
            db = Database(cluster, f"d{number}")
            databases.append(db)
            db.execute(SHOP)
            prepare(db, query=OLD if replaces else NEW)
            if not replaces:
                db.execute("REFRESH MATERIALIZED VIEW v WITH NO DATA")
            holding.append(held(db, phase) if replaces else held(db, phase, BUILD))
            holding[-1].__enter__()
            write(db, 1)
            assert left_behind(db) != []
        cluster.crash()
        for db in databases:
            db.close()
        cluster.start()
        for number, (phase, replaces) in enumerate(cases):
            with Database(cluster, f"d{number}") as db:
                assert db.status("v", "state") == ("current" if replaces else "unpopulated")
                write(db, 2)
                if number % 2 == 0:
                    wait_until(lambda: left_behind(db) == [] and db.log_entries() == 0)
                if replaces:
                    check(db, OLD)
                db.execute(f"CALL ivm.replace('v', $${NEW}$$)" if replaces else BUILD)
                write(db, 3)
                check(db, NEW)
                assert left_behind(db) == []
        # The switch is durable, and so are the files that it has moved.
        cluster.crash()
        cluster.start()
        with Database(cluster, "d0") as db:
            write(db, 4)
            check(db, NEW)


def test_a_writer_may_span_the_switch(db):
    prepare(db)
    writer = db.session()
    with held(db, "computing") as (_, future):
        writer.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        write(writer, 1)
    future.result()
    write(db, 2)
    assert writer.execute("TABLE v ORDER BY 1") == writer.execute(NEW + " ORDER BY 1")
    writer.execute("COMMIT")
    check(db, NEW)
    wait_until(lambda: db.log_entries() == 0)


@pytest.mark.parametrize("sql", [
    "CREATE UNIQUE INDEX late ON v (customer)", "DROP INDEX early", "REINDEX TABLE CONCURRENTLY above",
    "CREATE MATERIALIZED VIEW another USING incremental AS SELECT max(total) FROM v",
    "CREATE MATERIALIZED VIEW another USING incremental_deferred AS SELECT max(total) FROM v",
    "GRANT SELECT ON v TO alice", "REFRESH MATERIALIZED VIEW v", "ALTER MATERIALIZED VIEW v RENAME n TO n2; "
    "ALTER MATERIALIZED VIEW v RENAME n2 TO n", "TRUNCATE sale; INSERT INTO sale VALUES (5, 5, 5)"])
def test_other_commands_during_a_build(db, sql):
    prepare(db)
    db.execute("CREATE INDEX early ON v (total)")
    with held(db, "writers") as (_, future):
        other = db.session()
        command = db.start(other, sql)
        db.wait_until_blocked_or_done(other, command)
    command.result(), future.result()
    write(db, 1)
    db.execute("SELECT ivm.refresh(view) FROM ivm.views")
    check(db, NEW)
    db.check()
    db.execute("CREATE EXTENSION amcheck; SELECT bt_index_check(indexrelid, true) FROM pg_index "
               "WHERE indrelid = 'v'::regclass")


@pytest.mark.parametrize("sql", ["ALTER MATERIALIZED VIEW v OWNER TO CURRENT_USER; ALTER ROLE alice SUPERUSER; "
                                 "ALTER MATERIALIZED VIEW v OWNER TO alice", "DROP MATERIALIZED VIEW v CASCADE",
                                 "SELECT ivm.freeze('v', 'customer', 3)", "ALTER MATERIALIZED VIEW v RENAME n TO m",
                                 "ALTER TABLE sale ALTER amount TYPE bigint"])
def test_a_build_fails_if_the_view_is_changed_meanwhile(db, sql):
    prepare(db)
    try:
        with held(db, "triggers") as (_, future):
            other = db.session()
            command = db.start(other, sql)
            db.wait_until_blocked_or_done(other, command)
        command.result()
        try:
            future.result()
        except psycopg2.errors.ObjectInUse as error:
            assert '"v" was altered or dropped' in str(error)
        else:
            # The command waited for the same writer, and has come second.
            assert "DROP" in sql or "TYPE" in sql
        assert left_behind(db) == []
        write(db, 1)
        if "DROP" not in sql:
            db.check()
    finally:
        db.execute("ALTER ROLE alice NOSUPERUSER")


def test_a_twin_that_is_rebuilt_before_it_is_computed(db):
    function = "CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 + {}; END'"
    db.execute(function.format(1))
    db.create("v", "SELECT f(id) FROM sale")
    with held(db, "writers", BUILD) as (_, future):
        other = db.session()
        command = db.start(other, function.format(2))
        db.wait_until_blocked_or_done(other, command)
    command.result(), future.result()
    db.check()


def test_two_builds_take_turns(db):
    prepare(db)
    with held(db, "computing") as (_, first):
        second = db.start_blocked(db.session(), BUILD)
    first.result(), second.result()
    check(db, NEW)


@pytest.mark.parametrize("phase", ["triggers", "writers", "switch"])
def test_a_waiting_build_holds_no_snapshot(db, phase):
    """CREATE INDEX CONCURRENTLY would wait for it, and might deadlock with it."""
    prepare(db)
    with held(db, phase) as (builder, future):
        assert db.value("SELECT backend_xmin IS NULL FROM pg_stat_activity WHERE pid = %s", [builder.pid])
    future.result()


def test_a_reader_that_comes_late_is_waited_for_without_locks(db):
    prepare(db)
    late = db.session()
    with held(db, "switch") as (builder, future):
        late.execute("BEGIN; TABLE v")
        before = db.value("SELECT virtualtransaction FROM pg_locks WHERE pid = %s LIMIT 1", [builder.pid])
    wait_until(lambda: db.execute("""SELECT FROM pg_locks WHERE pid = %s AND virtualtransaction <> %s
        HAVING bool_or(NOT granted) AND NOT bool_or(locktype = 'relation')""", [builder.pid, before]))
    late.execute("TRUNCATE sale; COMMIT")
    future.result()
    check(db, NEW)


def test_a_writer_that_looks_for_its_views_during_the_switch(db):
    """It has found the twin, and waits for that while the view starts to read its table."""
    prepare(db)
    db.create("slow", "SELECT late_gate(total) FROM v")
    holder, builder, writer = db.session(), db.session(), db.session()
    holder.execute("SELECT pg_advisory_lock(2)")
    switch = db.start_blocked(builder, f"CALL ivm.replace('v', $${NEW}$$)", "Timeout")
    update = db.start_blocked(writer, "UPDATE customer SET region = 'late' WHERE id = 1")
    holder.execute("SELECT pg_advisory_unlock(2)")
    switch.result(), update.result()
    check(db, NEW)
    assert db.status("v", "rebuilds") == 0


def test_a_busy_dependant_of_the_twin_holds_up_no_writer(db):
    prepare(db)
    other = db.session()
    with held(db, "computing") as (_, future):
        twin = db.value("SELECT oid::regclass::text FROM pg_class WHERE relname LIKE '%ivmtwin'")
        other.execute(f"CREATE TABLE pin (whole {twin})")
        other.execute("BEGIN; TABLE pin")
    future.result()
    write(db, 1)
    other.execute("COMMIT")
    write(db, 2)
    wait_until(lambda: left_behind(db) == [])
    check(db, NEW)


def test_a_table_that_the_new_query_reads_cannot_become_a_mirror(db):
    prepare(db)
    db.execute("CREATE TABLE copy (customer int, n bigint, total bigint, region text)")
    with held(db, "computing", f"CALL ivm.replace('v', $${NEW} UNION ALL TABLE copy$$)") as (_, future):
        with fails("42P19", "the view depends on the table's rows"):
            db.execute("SELECT ivm.mirror('v', 'copy')")
    future.result()


def test_a_cancel_after_the_switch_is_a_warning(db):
    prepare(db)
    db.create("slow", "SELECT late_gate(total) FROM v")
    db.execute("REFRESH MATERIALIZED VIEW v WITH NO DATA; SELECT pg_advisory_lock(2)")
    builder = db.session()
    future = db.start_blocked(builder, BUILD, "Timeout")
    builder.connection.cancel()
    future.result()
    assert "a view above stays suspended: canceling" in builder.connection.notices[-1]
    assert (db.status("v", "state"), db.status("slow", "state")) == ("current", "suspended")
