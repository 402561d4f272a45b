"""ALTER COLUMN ... TYPE under views: modes, subscribers, roles and dumps. sql/retype.sql has the rest."""

import pytest

from operations.database import fails, rows_read

TABLE = """CREATE TABLE item (id int PRIMARY KEY, name varchar(20), n int);
           INSERT INTO item SELECT g, 'name ' || g % 5, g FROM generate_series(1, 100) g"""
VIEWS = {
    "low": "SELECT id, name, n FROM item WHERE name <> 'hidden'",
    "high": "SELECT name, sum(n) AS total, max(n) AS top FROM low GROUP BY name",
    "ranked": "SELECT name, top, rank() OVER (PARTITION BY name ORDER BY top) FROM high",
}
WIDEN = "ALTER TABLE item ALTER name TYPE varchar(40)"
RETYPE = "ALTER TABLE item ALTER n TYPE bigint"
FILES = """SELECT oid, relfilenode FROM pg_class
           WHERE relnamespace IN ('public'::regnamespace, 'ivm'::regnamespace) ORDER BY oid"""
IMMEDIATE, DEFERRED = "incremental", "incremental_deferred"
MODES = pytest.mark.parametrize("methods", [[IMMEDIATE] * 3, [DEFERRED] * 3, [IMMEDIATE, DEFERRED, IMMEDIATE]],
                                ids=["immediate", "deferred", "mixed"])


def create_stack(session, methods=(IMMEDIATE,) * 3):
    for (name, query), method in zip(VIEWS.items(), methods):
        session.execute(f"CREATE MATERIALIZED VIEW {name} USING {method} AS {query}")
        if method == DEFERRED:
            session.execute(f"SELECT ivm.set_lag('{name}', NULL)")


def write(session, name="name 1", n=1):
    session.execute("INSERT INTO item SELECT max(id) + 1, %s, %s FROM item", [name, n])
    session.execute("DELETE FROM item WHERE id = (SELECT min(id) FROM item)")


def check(db):
    for name in VIEWS:
        db.execute(f"SELECT ivm.refresh('{name}')")
    db.check()


def rebuilds(db):
    return [db.status(name, "rebuilds") for name in VIEWS]


@MODES
def test_widening_reads_and_rewrites_nothing(db, methods):
    db.execute(TABLE)
    create_stack(db, methods)
    db.execute("CREATE INDEX own ON low (lower(name)) WHERE name <> ''")
    writer = db.session()
    write(writer)
    files = db.execute(FILES)
    assert rows_read(db, "item", WIDEN) == 0
    assert db.execute(FILES) == files
    write(writer, "w" * 40)
    check(db)
    assert rebuilds(db) == [0, 0, 0]
    assert db.execute("""SELECT attrelid::regclass FROM pg_attribute
                         WHERE atttypid = 'varchar'::regtype AND atttypmod = 20 + 4""") == []
    plan = db.execute("SET enable_seqscan = off; EXPLAIN SELECT * FROM low WHERE lower(name) = 'a' AND name <> ''")
    assert "Index Cond: (lower" in str(plan)


@MODES
@pytest.mark.parametrize("change, name, n", [
    (RETYPE, "big", 2 ** 40),
    ("ALTER TABLE item ALTER n TYPE int USING n * 2", "same", 3),
    ("ALTER TABLE item ALTER n TYPE numeric, ALTER name TYPE text", "long" * 2000, 0.5),
], ids=["type", "values", "two"])
def test_a_backlog_and_own_writes_count_once(db, methods, change, name, n):
    db.execute(TABLE)
    create_stack(db, methods)
    writer = db.session()
    write(writer)
    db.execute("BEGIN")
    write(db)
    db.execute(change)
    write(db, name, n)
    db.execute("COMMIT")
    write(writer, name, n)
    check(db)
    assert rebuilds(db) == [1, 1, 1]


@MODES
def test_varchar_becomes_text_under_a_backlog(db, methods):
    db.execute(TABLE)
    create_stack(db, methods)
    write(db)
    db.execute("ALTER TABLE item ALTER name TYPE text")
    write(db, db.value("SELECT string_agg(md5(g::text), '') FROM generate_series(1, 300) g"))
    check(db)


@pytest.mark.parametrize("method", [IMMEDIATE, DEFERRED])
def test_subscribers(db, method):
    def changes(view):
        return sorted(db.execute(f"SELECT tuple::text, count FROM ivm.changes(NULL::{view}, '{view}')"))

    db.execute(TABLE)
    for name, query in ("names", "SELECT name FROM item WHERE n = 1"), ("numbers", "SELECT n FROM item WHERE id = 1"):
        db.execute(f"CREATE MATERIALIZED VIEW {name} USING {method} AS {query}")
        db.execute(f"SELECT ivm.subscribe('{name}', '{name}')")
        assert changes(name)
    db.execute(WIDEN)
    assert changes("names") == []
    db.execute("UPDATE item SET n = 2 WHERE id = 3; ALTER TABLE item ALTER n TYPE bigint USING n - 1")
    assert changes("names") == [('("name 1")', -1), ('("name 2")', 1), ('("name 3")', 1)]
    with fails("55000", "lost its position"):
        changes("numbers")


def test_the_owner_of_the_table_needs_no_right_on_the_views(db):
    alice, bob = db.session("alice"), db.session("bob")
    alice.execute(f"{TABLE}; GRANT SELECT, TRIGGER ON item TO bob")
    create_stack(bob)
    bob.execute("""CREATE FUNCTION as_bob(bigint) RETURNS int IMMUTABLE LANGUAGE plpgsql
                   AS 'BEGIN ASSERT current_user = ''bob''; RETURN 1; END';
                   CREATE INDEX ON low (as_bob(n), as_bob(length(name)))""")
    with fails("42501", "must be owner"):
        bob.execute(RETYPE)
    for change in WIDEN, "ALTER TABLE item ALTER name TYPE text", RETYPE:
        alice.execute(change)
    write(alice, "w" * 50, 2 ** 40)
    db.check(session=bob)
    assert db.execute("""SELECT DISTINCT relowner::regrole::text FROM pg_class
                         WHERE relname ~ '^(low|high|ranked)'""") == [("bob",)]


def test_dump_and_restore(db, new_database):
    db.execute(TABLE)
    create_stack(db, [IMMEDIATE, DEFERRED, IMMEDIATE])
    db.execute(f"{RETYPE}; {WIDEN}")
    dump = db.run("pg_dump").stdout
    assert "varying(20)" not in dump
    copy = new_database("template0")
    copy.run("psql", "-X", "-v", "ON_ERROR_STOP=1", input=dump)
    write(copy, "w" * 40, 2 ** 40)
    check(copy)
    copy.execute("ALTER TABLE item ALTER name TYPE varchar(60)")
    write(copy, "w" * 60)
    check(copy)
    assert rebuilds(copy) == [0, 0, 0]


def test_the_server_refuses_if_the_views_could_not_follow(db):
    db.execute(TABLE)
    create_stack(db)
    db.execute("ALTER EVENT TRIGGER ivm_ddl_end DISABLE")
    with fails("0A000", "used by a view or rule"):
        db.execute(RETYPE)


def test_a_virtual_column_changes_its_values_without_a_rewrite(db):
    if db.value("SELECT current_setting('server_version_num')::int") < 180000:
        pytest.skip("not applicable: virtual columns came with PostgreSQL 18")
    db.execute("CREATE TABLE t (n int, third numeric(6, 1) GENERATED ALWAYS AS (n / 3.0)); INSERT INTO t VALUES (1)")
    db.create("v", "SELECT third FROM t")
    db.execute("ALTER TABLE t ALTER third TYPE numeric(6, 3)")
    assert db.value("SELECT third::text FROM v") == "0.333"


def test_a_view_keeps_its_dependency_on_a_key_that_includes_the_column(db):
    db.execute("CREATE TABLE t (id int, name text, x int, PRIMARY KEY (id) INCLUDE (x))")
    db.create("v", "SELECT id, name, count(*) FROM t GROUP BY id")
    db.execute("ALTER TABLE t ALTER x TYPE bigint")
    with fails("2BP01", "view v depends"):
        db.execute("ALTER TABLE t DROP CONSTRAINT t_pkey")


@pytest.mark.parametrize("new_type, code", [("own USING 'one'", "type own"), ("bigint", r"function f\(bigint\)")])
def test_the_views_owner_does_not_come_to_run_the_table_owners_code(db, new_type, code):
    alice = db.session("alice")
    db.execute("CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END'")
    alice.execute("CREATE TABLE t (x int); INSERT INTO t VALUES (1)")
    db.create("v", "SELECT f(x) FROM t")
    alice.execute("CREATE TYPE own AS ENUM ('one'); "
                  "CREATE FUNCTION f(bigint) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RAISE ''ran''; END'")
    with fails("42501", f'its owner would run the code of {code}, which belongs to role "alice"'):
        alice.execute(f"ALTER TABLE t ALTER x TYPE {new_type}")


@pytest.mark.parametrize("query", [
    "SELECT s FROM t UNION ALL SELECT NULL FROM t UNION SELECT 'new'", "SELECT 'paid' AS s FROM t UNION ALL TABLE t",
    "SELECT s FROM t WHERE s IN ('new', NULL)", "SELECT lag(s, 1, 'new') OVER (ORDER BY s) FROM t"])
def test_labels_follow_an_exchanged_enum(db, query):
    db.execute("CREATE TYPE state AS ENUM ('new', 'paid'); CREATE TABLE t (s state); INSERT INTO t VALUES ('new')")
    db.create("v", query)
    db.execute("""ALTER TYPE state RENAME TO old_state; CREATE TYPE state AS ENUM ('draft', 'new', 'paid');
                  ALTER TABLE t ALTER s TYPE state USING s::text::state; DROP TYPE old_state;
                  INSERT INTO t VALUES ('draft'), ('paid')""")
    assert db.execute("TABLE v ORDER BY 1") == db.execute(f"SELECT * FROM ({query}) q ORDER BY 1")
