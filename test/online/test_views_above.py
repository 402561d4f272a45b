"""A difference that is too large for the switch: the immediate views above are built online too."""

from contextlib import contextmanager

import pytest

from deferred.database import GATE, Database, fresh_database, server
from online.phases import OLD, left_behind, write
from online.traffic import QUERIES, busy_writers, check_under_one_snapshot
from operations.database import SHOP, fails, wait_until

LOW = "SELECT id, customer, amount FROM sale"
RAISED = "SELECT id, customer, amount + 1000 AS amount, note FROM sale"
REPLACE = f"CALL ivm.replace('v', '{RAISED}')"
# Only the new rows of v stop at the gate.
ABOVE = """SELECT region, sum(CASE WHEN amount > 1000 THEN gate(amount) ELSE amount END::int) AS total
           FROM v JOIN customer c ON c.id = customer GROUP BY region"""
TWIN = r"SELECT oid::regclass::text FROM pg_class WHERE relname LIKE 'v\_%ivmtwin'"


def eager(session):
    session.execute("SET ivm.max_switch_rows = 0")
    return session


def prepare(db):
    db.execute(GATE)
    db.create("v", LOW)
    db.create("above", ABOVE)
    db.create("top", "SELECT max(total) FROM above")


@contextmanager
def computing_above(db):
    builder, holder = eager(db.session()), db.session()
    holder.execute("SELECT pg_advisory_lock(1)")
    future = db.start_blocked(builder, REPLACE, "Timeout")
    wait_until(lambda: db.execute("SELECT view::text, phase FROM ivm.progress") == [("above", "computing")])
    yield builder, future
    if db.cluster.running:
        holder.execute("SELECT pg_advisory_unlock_all()")


def notices_of(session):
    return "".join(session.connection.notices)


def is_replaced(db):
    return db.value("SELECT min(amount) > 1000 FROM v")


def test_writers_and_readers_go_on_while_the_views_above_are_computed(db):
    prepare(db)
    db.execute("CREATE UNIQUE INDEX ON above (region); GRANT SELECT ON above TO bob; COMMENT ON COLUMN top.max IS 'c'")
    with computing_above(db) as (builder, future):
        write(db.session(), 1)
        db.check()
        assert not is_replaced(db)
    future.result()
    assert 'the views above "v" are built online too: "above", "top"' in notices_of(builder)
    write(db, 2)
    db.check()
    assert is_replaced(db) and left_behind(db) == []
    assert db.value("SELECT sum(rebuilds) FROM ivm.views") == 0
    assert db.value("SELECT count(*) FROM ivm.views WHERE mode = 'immediate'") == 3


def test_the_result_is_that_of_a_blocking_replacement(db, cluster):
    def schema(own):
        return [line for line in own.run("pg_dump", "--schema-only").stdout.splitlines() if "restrict " not in line]

    with fresh_database(cluster) as other:
        other.execute(SHOP)
        for own, sql in (db, REPLACE), (other, "SELECT 1; " + REPLACE):
            prepare(own)
            own.execute("CREATE INDEX ON above (total); GRANT SELECT ON above TO bob")
            eager(own).execute(sql)
        assert schema(db) == schema(other)


@pytest.mark.parametrize("method", ["incremental", "incremental_deferred"])
def test_every_kind_of_follower_under_busy_writers(db, method):
    db.create("beneath", OLD)
    db.execute(f"CREATE MATERIALIZED VIEW v USING {method} AS {QUERIES[0]}")
    db.execute("CREATE VIEW plain AS SELECT a, b FROM v; CREATE FUNCTION b_of(int) RETURNS bigint STABLE LANGUAGE sql "
               "AS 'SELECT sum(b) FROM public.v WHERE a = $1'")
    immediate = {
        "joined": "SELECT region, b, n FROM plain JOIN customer ON id = a JOIN beneath ON customer = id",
        "called": "SELECT id, b_of(id) FROM customer",
        "diamond": "SELECT v.b, count(*) FROM joined JOIN v ON v.b = joined.b GROUP BY 1",
        "timed": "SELECT v AS whole FROM v WHERE now() > timestamptz '2020-01-01' + a * interval '1s'",
    }
    for name, query in immediate.items():
        db.create(name, query)
    db.defer("later", "SELECT a, count FROM v JOIN diamond USING (b)")
    db.create("last", "SELECT sum(count) FROM later")
    db.execute("SELECT ivm.subscribe('s', 'joined')")
    db.execute("CREATE TABLE copy AS SELECT (tuple).*, count FROM ivm.changes(NULL::joined, 's')")
    builder = eager(db.session())
    with busy_writers(db):
        for query in QUERIES[1:] + QUERIES[:1]:
            builder.connection.notices.clear()
            builder.execute("CALL ivm.replace('v', %s)", [query])
            assert "built online too" in notices_of(builder)
            check_under_one_snapshot(db, *immediate)
    db.execute("SELECT ivm.refresh('later')")
    db.check()
    db.execute("INSERT INTO copy SELECT (tuple).*, count FROM ivm.changes(NULL::joined, 's')")
    assert db.bag("SELECT region, b, n FROM (SELECT region, b, n, generate_series(1, sum(count)) FROM copy "
                  "GROUP BY 1, 2, 3) copies") == db.bag("TABLE joined")
    assert db.value("SELECT sum(rebuilds) FROM ivm.views") == 0 and left_behind(db) == []


def test_a_conversion(db):
    db.execute(f"CREATE MATERIALIZED VIEW v AS {LOW}")
    db.create("above", "SELECT sum(amount) FROM v")
    write(db, 1)
    builder = eager(db.session())
    builder.execute("CALL ivm.build('v')")
    assert "built online too" in notices_of(builder)
    write(db, 2)
    db.check("v", "above")


@pytest.mark.parametrize("changed, above, is_built", [
    (1, "SELECT region, amount FROM v JOIN sale ON v.id = customer", False),
    (900, "SELECT region, amount FROM v JOIN sale ON v.id = customer", True),
    (900, "SELECT region, count(*) FROM v GROUP BY 1", False)])
def test_a_join_above_multiplies_the_difference(db, changed, above, is_built):
    db.execute("""INSERT INTO customer SELECT g, 'r' FROM generate_series(11, 1000) g;
                  INSERT INTO sale SELECT g, g % 1000 + 1, g FROM generate_series(101, 20000) g; ANALYZE""")
    db.create("v", "SELECT id, region FROM customer")
    db.create("above", above)
    file = "SELECT pg_relation_filenode('above')"
    before = db.value(file)
    db.execute(f"CALL ivm.replace('v', 'SELECT id, CASE WHEN id > {changed} THEN region END AS region FROM customer')")
    assert (db.value(file) != before) == is_built
    db.check()


def test_a_cancel_leaves_all_of_them_as_they_were(db):
    prepare(db)
    with computing_above(db) as (builder, future):
        write(db, 1)
        builder.connection.cancel()
        with fails("57014", "canceling"):
            future.result()
    assert left_behind(db) == [] and not is_replaced(db)
    write(db, 2)
    db.check()
    wait_until(lambda: db.log_entries() == 0)


def test_so_does_an_error_above(db):
    db.create("v", LOW)
    db.create("above", "SELECT 1 / (amount - 1001) FROM v")
    with fails("22012", '"above": division by zero') as caught:
        eager(db).execute(REPLACE)
    assert "twin" not in str(caught.value)
    assert left_behind(db) == [] and not is_replaced(db)


@pytest.mark.parametrize("then", ["nothing", REPLACE, "CALL ivm.build('above')"])
def test_so_does_a_crash(then):
    with server() as cluster:
        with Database(cluster, "template1") as db:
            db.execute(SHOP)
            prepare(db)
            with computing_above(db):
                write(db, 1)
                cluster.crash()
        # Without a worker, the next build has to drop the twins.
        cluster.configure({"max_worker_processes": 8 if then == "nothing" else 0})
        cluster.start()
        with Database(cluster, "template1") as db:
            assert not is_replaced(db) and left_behind(db) != []
            if then != "nothing":
                eager(db).execute(then)
            write(db, 2)
            db.check()
            if then != "CALL ivm.build('above')":
                wait_until(lambda: left_behind(db) == [] and db.log_entries() == 0)


@pytest.mark.parametrize("sql", [
    "DROP MATERIALIZED VIEW top", "DROP MATERIALIZED VIEW above CASCADE", "REFRESH MATERIALIZED VIEW top WITH NO DATA",
    "CREATE MATERIALIZED VIEW late USING incremental AS SELECT max(amount) FROM v",
    "CREATE MATERIALIZED VIEW late USING incremental_deferred AS SELECT min(total) FROM above",
    "SELECT 1; CALL ivm.replace('top', 'SELECT max(total) + 1 AS max FROM above')",
    "CALL ivm.replace('top', 'SELECT max(total) + 1 AS max FROM above')",
    "ALTER MATERIALIZED VIEW top SET ACCESS METHOD incremental_deferred", "CREATE INDEX ON above (total)",
    "REFRESH MATERIALIZED VIEW above WITH NO DATA; REFRESH MATERIALIZED VIEW above",
    "CREATE INDEX ON above ((above IS NULL))",
    "ALTER TABLE customer ALTER region TYPE varchar(10)", "TRUNCATE sale; INSERT INTO sale VALUES (5, 5, 5)"])
def test_other_commands_on_the_stack_do_not_end_the_build(db, sql):
    prepare(db)
    with computing_above(db) as (_, future):
        other = db.session()
        command = db.start(other, sql)
        db.wait_until_blocked_or_done(other, command)
    command.result(), future.result()
    write(db, 1)
    views = [name for (name,) in db.execute("SELECT view::text FROM ivm.views WHERE state <> 'unpopulated'")]
    for view in views:
        db.execute("SELECT ivm.refresh(%s)", [view])
    db.check(*views)
    assert is_replaced(db) and left_behind(db) == []


def test_a_view_above_that_comes_to_read_another_of_them(db):
    db.execute(GATE)
    db.create("v", LOW)
    db.execute("CREATE VIEW plain AS SELECT amount::bigint FROM v")
    db.create("first", "SELECT min(amount) FROM plain")
    db.create("above", ABOVE)
    with computing_above(db) as (_, future):
        other = db.session()
        command = db.start(other, "CREATE OR REPLACE VIEW plain AS SELECT total AS amount FROM above")
        db.wait_until_blocked_or_done(other, command)
    command.result(), future.result()
    db.check()
    assert is_replaced(db) and left_behind(db) == []


def test_a_view_above_sees_its_tables_and_the_twin_beneath_at_one_moment(db):
    prepare(db)
    db.create("both_", "SELECT id FROM v WHERE customer = 1 UNION ALL SELECT id FROM sale WHERE customer <> 1")
    db.execute("CREATE UNIQUE INDEX ON both_ (id)")
    with computing_above(db) as (_, future):
        db.execute("UPDATE sale SET customer = 2 WHERE id = 10")
    future.result()
    db.check()


def test_a_view_further_up_keeps_its_partial_aggregates(db):
    db.execute("INSERT INTO sale SELECT g, g % 10 + 1, g FROM generate_series(101, 5000) g")
    db.create("v", LOW)
    db.create("middle", "SELECT * FROM v WHERE amount > 0")
    db.execute("ANALYZE")
    db.create("top", "SELECT region, sum(amount) FROM middle JOIN customer c ON c.id = customer GROUP BY 1")
    has_partials = "SELECT label LIKE '%partial=%' FROM pg_seclabel WHERE objoid = 'top'::regclass"
    assert db.value(has_partials)
    eager(db).execute(REPLACE)
    assert db.value(has_partials)


def test_an_old_snapshot_of_a_frozen_view_above_stays_as_it_was(db):
    db.create("v", LOW)
    db.create("above", "SELECT customer, count(amount) FROM v GROUP BY 1")
    db.execute("SELECT ivm.freeze('above', 'customer', 4)")
    before, reader = db.execute("TABLE above ORDER BY 1"), db.session()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    eager(db).execute(REPLACE)
    db.execute("DELETE FROM sale WHERE customer = 5")
    assert reader.execute("TABLE above ORDER BY 1") == before


def test_no_superuser_is_needed(db):
    db.execute("GRANT ALL ON sale TO alice; CREATE ROLE auditor LOGIN IN ROLE pg_read_all_data")
    alice = eager(db.session("alice"))
    db.create("v", LOW, alice)
    alice.execute("GRANT TRIGGER ON v TO auditor")
    auditor = db.session("auditor")
    db.create("above", "SELECT customer, sum(amount) FROM v GROUP BY 1", auditor)
    db.create("top", "SELECT count(*) FROM above", auditor)
    alice.execute(REPLACE)
    [notice] = alice.connection.notices
    assert "built online too" in notice
    db.check()


def test_another_role_keeps_neither_the_twin_nor_its_rights_on_it(db):
    db.execute(GATE + "; GRANT SELECT, TRIGGER ON customer TO bob")
    db.create("v", LOW)
    db.execute("GRANT SELECT, TRIGGER ON v TO bob")
    bob, reader = db.session("bob"), db.session()
    db.create("above", ABOVE, bob)
    with computing_above(db) as (builder, future):
        twin = db.value(TWIN)
        bob.execute(f"CREATE VIEW pin AS SELECT id FROM {twin}")
        reader.execute("BEGIN; TABLE v")
        revoke = db.start_blocked(db.session(), "REVOKE ALL ON v FROM bob")
    revoke.result()
    wait_until(lambda: not db.value("SELECT has_any_column_privilege('bob', %s, 'SELECT')", [twin]))
    reader.execute("COMMIT")
    future.result()
    assert is_replaced(db) and left_behind(db) == []


def test_a_view_above_that_belongs_to_another_role(db, cluster):
    db.execute(GATE + "; GRANT SELECT, TRIGGER ON customer TO bob")
    db.create("v", LOW)
    db.execute("GRANT TRIGGER, SELECT (customer, amount) ON v TO bob")
    bob = db.session("bob")
    db.create("above", ABOVE, bob)
    with computing_above(db) as (_, future):
        twin = db.value(TWIN)
        for column in "id", "note":
            with fails("42501", "permission denied"):
                bob.execute(f"SELECT {column} FROM {twin}")
        script = db.dump_without_waiting()
    future.result()
    write(db, 1)
    db.check()
    assert f"ON TABLE {twin} TO bob" in script
    with fresh_database(cluster, "template0") as copy:
        assert copy.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", input=script).stderr == ""
        write(copy, 1)
        copy.check()
        assert left_behind(copy) == []


@pytest.mark.parametrize("query, obstacle, cause", [
    ("SELECT sum(amount) FROM v", "REVOKE CREATE ON SCHEMA public FROM PUBLIC", "permission denied for schema public"),
    ("SELECT to_jsonb(v) FROM v", "SELECT", '"above" uses the whole row of "v", which gains a column')])
def test_a_view_above_that_cannot_have_a_twin_applies_the_difference(db, query, obstacle, cause):
    db.create("v", LOW)
    db.execute("GRANT SELECT, TRIGGER ON v TO bob")
    db.create("first", "SELECT min(amount) FROM v")
    db.create("above", query, db.session("bob"))
    db.execute(obstacle)
    builder = eager(db.session())
    builder.execute(REPLACE)
    assert f"writers will wait while the views above apply the difference: {cause}" in notices_of(builder)
    db.check()
    assert is_replaced(db) and left_behind(db) == []
