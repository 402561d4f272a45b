"""Online builds of every kind of view, under writers, and with dumps, standbys and ordinary roles."""

import pytest

from deferred.database import fresh_database
from online.phases import NEW, OLD, check, held, left_behind, prepare, write
from online.traffic import QUERIES, busy_writers, check_under_one_snapshot
from operations.database import fails, wait_until
from support.cluster import Cluster


def test_views_that_start_to_read_a_table_under_busy_writers(db):
    queries = "SELECT sum(amount) FROM sale", "SELECT sum(spare) FROM customer"
    with busy_writers(db):
        for number in range(8):
            db.create(f"v{number}", queries[0] + " WITH NO DATA")
            for call in f"ivm.build('v{number}')", f"ivm.replace('v{number}', '{queries[1]}')":
                db.execute("CALL " + call)
                check_under_one_snapshot(db, f"v{number}")


@pytest.mark.parametrize("method", ["incremental", "incremental_deferred"])
def test_replacements_under_busy_writers(db, method):
    db.create("beneath", OLD)
    db.execute(f"CREATE MATERIALIZED VIEW v USING {method} AS {QUERIES[0]}")
    db.create("above", "SELECT b % 3 AS k, count(*) FROM v GROUP BY 1")
    db.defer("later", "SELECT a + b AS sum FROM v")
    db.execute("SELECT ivm.subscribe('s', 'v')")
    db.execute("CREATE TABLE copy AS SELECT (tuple).*, count FROM ivm.changes(NULL::v, 's')")
    with busy_writers(db):
        for query in QUERIES[1:] + QUERIES[:1]:
            db.execute("CALL ivm.replace('v', %s)", [query])
            if method == "incremental":
                check_under_one_snapshot(db, "v", "above")
    db.execute("SELECT ivm.refresh('v'), ivm.refresh('later')")
    db.check()
    db.execute("INSERT INTO copy SELECT (tuple).*, count FROM ivm.changes(NULL::v, 's')")
    assert db.bag("SELECT a, b FROM copy GROUP BY 1, 2 HAVING sum(count) <> 0") == db.bag("TABLE v")
    assert db.value("SELECT sum(rebuilds) FROM ivm.views") == 0


@pytest.mark.parametrize("phase", ["computing", "catching up", "switch"])
def test_a_dump_during_a_build_restores_without_the_twin(db, cluster, phase):
    prepare(db)
    db.execute("CREATE UNIQUE INDEX ON v (customer)")
    with held(db, phase) as (_, future):
        script = db.dump_without_waiting()
    future.result()
    assert "ivmtwin" in script
    for text, query in (script, OLD), (db.run("pg_dump").stdout, NEW):
        with fresh_database(cluster, "template0") as copy:
            assert copy.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", input=text).stderr == ""
            assert left_behind(copy) == []
            write(copy, 1)
            check(copy, query)


def test_the_result_is_that_of_a_blocking_build(db):
    def schema():
        return [line for line in db.run("pg_dump", "--schema-only").stdout.splitlines() if "restrict " not in line]

    prepare(db, query=NEW)
    before = schema()
    db.execute("CALL ivm.build('v')")
    assert schema() == before


def test_an_ordinary_role(db):
    db.execute("GRANT SELECT, TRIGGER ON sale TO alice")
    alice, bob = db.session("alice"), db.session("bob")
    alice.execute(f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO bob; CREATE MATERIALIZED VIEW v AS {OLD}")
    for call in "ivm.build('v')", "ivm.create_or_replace('CREATE MATERIALIZED VIEW v USING incremental AS SELECT 1')":
        with fails("42501", "must be owner"):
            bob.execute("CALL " + call)
        alice.execute("CALL ivm.build('v')")
    with fails("42501", 'the owner of incremental view "v" needs TRIGGER on "customer"'):
        alice.execute("CALL ivm.replace('v', %s)", [OLD.replace("FROM sale", "FROM sale JOIN customer USING (id)")])
    alice.execute("CALL ivm.replace('v', %s)", [OLD.replace(" FROM", ", max(amount) FROM")])
    alice.execute("SELECT ivm.freeze('v', 'customer', 3)")
    with fails("42501", "permission denied"):
        bob.execute("TABLE v_frozen")
    write(db, 1)
    db.check(session=alice)


def test_an_ordinary_view_serves_its_old_rows_until_the_switch(db):
    prepare(db, "heap", NEW)
    old = db.bag("TABLE v")
    with held(db, "computing", "CALL ivm.build('v')") as (_, future):
        write(db, 1)
        assert db.bag("TABLE v") == old
    future.result()
    check(db, NEW)
    assert db.bag("TABLE v") != old


def test_a_standby_follows_the_switch(db, cluster):
    prepare(db)
    with Cluster(standby_of=cluster) as standby, standby.session(db.name) as reader:
        reader.execute("TABLE v")
        db.execute("CALL ivm.replace('v', %s)", [NEW])
        write(db, 1)
        wanted = db.execute(NEW + " ORDER BY 1")
        wait_until(lambda: reader.execute("TABLE v ORDER BY 1") == wanted)


def test_a_mirror_follows_a_replacement(db):
    prepare(db)
    db.execute("CREATE TABLE copy (customer int PRIMARY KEY, n int, total bigint, region text DEFAULT 'own'); "
               "SELECT ivm.mirror('v', 'copy', '0')")
    wait_until(lambda: db.bag("SELECT customer, n, total FROM copy") == db.bag(OLD))
    db.execute("UPDATE customer SET region = NULL WHERE id = 1")
    db.execute("CALL ivm.replace('v', %s)", [NEW.replace("amount + 1", "amount")])
    wait_until(lambda: db.bag("TABLE copy") == db.bag("TABLE v"))
    with fails("42P17", "would read itself"):
        db.execute("CALL ivm.replace('v', %s)", [NEW + " UNION ALL SELECT customer + 1, n, total, region FROM copy"])


def test_the_query_is_read_under_the_callers_local_settings(db):
    db.create("v", "SELECT amount FROM sale")
    db.execute("CREATE SCHEMA other; CREATE TABLE other.sale AS SELECT 7 AS amount")
    db.execute("DO $$ BEGIN SET LOCAL search_path = other; CALL ivm.replace('public.v', 'TABLE sale'); END $$")
    assert db.execute("TABLE v") == [(7,)]


def test_storage_settings(db):
    db.create("v", "SELECT repeat(note, 10000) AS long FROM sale WHERE id = 1")
    db.execute("ALTER MATERIALIZED VIEW v ALTER long SET STORAGE EXTERNAL")
    db.execute("CALL ivm.build('v')")
    assert db.value("SELECT pg_column_size(long) FROM v") >= 10000
    statement = """CREATE MATERIALIZED VIEW v USING incremental WITH (fillfactor = 33)
                   AS SELECT (1 / {})::text AS long FROM sale"""
    with fails("22012", "division by zero"):
        db.execute("CALL ivm.create_or_replace(%s)", [statement.format("(id - 1)")])
    options = "SELECT reloptions FROM pg_class WHERE oid = 'v'::regclass"
    assert db.value(options) is None
    db.execute("CALL ivm.create_or_replace(%s)", [statement.format("id")])
    assert db.value(options) == ["fillfactor=33"]
    db.execute("CREATE INDEX whole ON v ((v IS NULL))")
    with fails("0A000", 'its index "whole" reads its whole row'):
        db.execute("CALL ivm.build('v')")


def test_a_view_above_that_cannot_resume_gives_a_warning(db):
    db.create("v", "SELECT amount FROM sale")
    db.create("above", "SELECT 1 / amount FROM v")
    db.execute("REFRESH MATERIALIZED VIEW v WITH NO DATA; UPDATE sale SET amount = 0 WHERE id = 1")
    session = db.session()
    session.execute("CALL ivm.build('v')")
    assert "a view above stays suspended" in session.connection.notices[-1]
    assert (db.status("v", "state"), db.status("above", "state")) == ("current", "suspended")


def test_a_new_column_needs_usage_on_its_domain(db):
    db.execute("CREATE DOMAIN private AS int; REVOKE USAGE ON DOMAIN private FROM PUBLIC")
    alice = db.session("alice")
    db.create("v", "SELECT 1 AS a", alice)
    with fails("42501", "permission denied for type .*private"):
        alice.execute("SELECT 1; CALL ivm.replace('v', 'SELECT 1 AS a, 2::private')")


def test_an_index_that_is_moved_during_a_build_stays_there(db):
    prepare(db)
    db.execute("SET allow_in_place_tablespaces = on")
    db.execute("CREATE TABLESPACE elsewhere LOCATION ''")
    db.execute("CREATE INDEX moved ON v (total)")
    with held(db, "computing") as (_, future):
        db.execute("ALTER INDEX moved SET TABLESPACE elsewhere")
    future.result()
    assert db.value("SELECT tablespace FROM pg_indexes WHERE indexname = 'moved'") == "elsewhere"
    check(db, NEW)


@pytest.mark.parametrize("work_mem", ["64kB", "4MB"])
@pytest.mark.parametrize("order", ["", "ORDER BY md5(id::text)"])
def test_the_difference_of_large_views_is_exact(db, work_mem, order):
    """The rows repeat, and some are NULL or TOASTed. The twin may get them in another order."""
    db.execute("""CREATE TABLE item AS SELECT g AS id, nullif(g % 3000, 7) AS k, CASE WHEN g % 500 = 0 THEN
                    (SELECT string_agg(md5((g + h)::text), '') FROM generate_series(1, 300) h) END AS long
                  FROM generate_series(1, 9000) g""")
    db.create("v", "SELECT k, long FROM item")
    db.execute(f"CREATE TABLE other AS TABLE item {order}; UPDATE other SET k = -k WHERE id % 10 = 0")
    db.execute("SELECT ivm.subscribe('s', 'v')")
    changes = "SELECT (tuple).*, count FROM ivm.changes(NULL::v, 's')"
    db.execute(changes)
    db.execute(f"SET work_mem = '{work_mem}'")
    db.execute("CALL ivm.replace('v', 'SELECT k, long FROM other')")
    assert db.bag(changes) == db.bag("""
        SELECT k, long, sum(n) FROM (SELECT k, long, 1 AS n FROM other UNION ALL SELECT k, long, -1 FROM item) rows
        GROUP BY k, long HAVING sum(n) <> 0""")


@pytest.mark.parametrize("before", ["", "SELECT 1; "])
def test_a_view_that_uses_only_the_row_type_gets_a_new_column(db, before):
    db.create("v", "SELECT id FROM sale")
    db.create("other", "SELECT id, to_jsonb(jsonb_populate_record(NULL::v, '{}')) FROM customer")
    db.execute(before + "CALL ivm.replace('v', 'SELECT id, amount FROM sale')")
    db.check()
