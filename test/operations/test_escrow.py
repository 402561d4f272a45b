"""A writer that finds a group busy leaves a deposit instead of waiting, and every snapshot still equals the query."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from operations.database import Database, fails, wait_until
from support.cluster import Cluster
from support.rows import rows_touched

LINES = """
CREATE TABLE line (id serial PRIMARY KEY, k int, x int, n numeric, f float8, i interval, word text);
INSERT INTO line (k, x, n, f, i, word) SELECT g % 2, g, g / 4.0, g, g * interval '1 h', 'a'
FROM generate_series(1, 6) g;
"""
TOTALS = "SELECT k, count(*) AS n, sum(x) AS total FROM line GROUP BY k"
QUERIES = {
    "shown": TOTALS,
    "one_row": "SELECT count(*), sum(x) FROM line",
    "no_count": "SELECT k, sum(x), avg(x), stddev(x), bool_or(x > 100), bit_or(x) FROM line GROUP BY k",
    "types": "SELECT k, sum(n) AS n, sum(f) AS f, sum(i) AS i, regr_count(f, x) FROM line GROUP BY k",
    "spelled": "SELECT count(*), sum(x) FROM line GROUP BY k + n - n",
    "having_": "SELECT k, sum(x) - count(*) FROM line GROUP BY k HAVING count(*) > 4",
    "rounded": """SELECT k, round(avg(x), 2), sum(x) / 100.0 AS a, sum(x)::float8 / nullif(sum(f), 0) AS b
                  FROM line GROUP BY k""",
    "distinct_": "SELECT DISTINCT word FROM line",
    "united": "SELECT sum(x) FROM line UNION ALL SELECT count(*) FROM line GROUP BY word",
    "recent": "SELECT count(*) FROM line WHERE timestamptz '2100-01-01' + i > now()",
}
HOLD = "INSERT INTO line (k, x, n, f, i, word) VALUES (1, 1, 1.5, 1, '1 s', 'a')"
WRITES = [
    "INSERT INTO line (k, x, n, f, i, word) VALUES (1, 1000, 1.25, 0.5, '1 mon', 'a')",
    "UPDATE line SET n = 1.35 WHERE x = 1000",
    "INSERT INTO line (k, x, n, word) SELECT 1, NULL, 1e50 + g, 'a' FROM generate_series(1, 300) g",
    "DELETE FROM line WHERE x = 1000",
    "UPDATE line SET k = 0, x = -x WHERE id = 3",
    "DELETE FROM line WHERE k = 1",
]


@pytest.fixture(scope="module")
def cluster():
    """It has no worker, which would settle the deposits before a test could look at them."""
    with Cluster({"autovacuum": "off", "jit": "off", "max_worker_processes": 0}) as own:
        own.run("psql", "-Xc", "CREATE EXTENSION ivm", database="template1")
        yield own


@pytest.fixture
def lines(db):
    db.execute(LINES)
    db.create("v", TOTALS)
    return db


@contextmanager
def holding(db, sql=HOLD, end="COMMIT"):
    """A prepared transaction keeps the groups that it has written. Gives a session that must not wait for it."""
    db.execute(f"BEGIN; {sql}; PREPARE TRANSACTION 'holder'")
    writer = db.session()
    writer.execute("SET lock_timeout = '1s'")
    try:
        yield writer
    finally:
        db.execute(f"{end} PREPARED 'holder'")


def slots(db, full=False):
    """How many slots the escrow of v has, or how many of them hold a deposit."""
    return db.value(f"SELECT count({'state' if full else '*'}) FROM {db.backing_table('v')} WHERE hash IS NULL")


def leave_deposit(db, sql=WRITES[0]):
    with holding(db) as writer:
        writer.execute(sql)
    assert slots(db, full=True) == 1


def if_busy(db):
    return [line.split(": ", 1)[1] for line in db.value("SELECT ivm.explain('v')").splitlines() if "is busy:" in line]


@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
def test_writers_pass_a_busy_group(db, end):
    db.execute(LINES)
    for name, query in QUERIES.items():
        db.create(name, query)
    readers = []
    with holding(db, end=end) as writer:
        for sql in WRITES:
            writer.execute(sql)
            db.check()
            readers.append(db.session())
            readers[-1].execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    db.check()
    for sql in HOLD, "DELETE FROM line":
        db.execute(sql)
        db.check()
    for reader in readers:
        db.check(session=reader)
    assert db.value("SELECT sum(rebuilds) FROM ivm.views") == 0


@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize("held", ["INSERT INTO line (k, x) VALUES (7, 1)", "DELETE FROM line WHERE k = 1"])
def test_a_group_that_is_being_created_or_deleted(lines, held, end):
    with holding(lines, held, end) as writer:
        writer.execute("INSERT INTO line (k, x) VALUES (1, 50), (7, 50)")
        lines.check()
    lines.check()
    # This may settle deposits that have no row before, and none after.
    with holding(lines, "DELETE FROM line WHERE x = 50", end) as writer:
        writer.execute("INSERT INTO line (k, x) VALUES (1, 60), (7, 60)")
        lines.check()
    lines.execute("INSERT INTO line (k, x) VALUES (1, 70), (7, 70)")
    lines.check()
    assert (slots(lines, full=True), lines.status("v", "rebuilds")) == (0, 0)


@pytest.mark.parametrize("removal", [HOLD, "REFRESH MATERIALIZED VIEW v; INSERT INTO line (k, x) VALUES (0, 1)"])
def test_a_removal_that_was_rolled_back_is_not_remembered(lines, removal):
    leave_deposit(lines)
    fresh = lines.session()
    fresh.execute(f"BEGIN; {removal}; SELECT FROM ivm.dry_run(); ROLLBACK")
    fresh.execute("DELETE FROM line WHERE k = 1")
    lines.check()
    assert (slots(lines, full=True), lines.status("v", "rebuilds")) == (0, 0)


def test_deposits_are_merged_while_the_group_stays_busy(lines):
    with holding(lines) as writer:
        for _ in range(300):
            writer.execute(WRITES[0])
        assert slots(lines) <= 64
        lines.check()
    lines.execute(HOLD)
    lines.check()


def test_a_read_costs_what_is_deposited_and_nothing_once_that_is_settled(lines):
    lines.execute("INSERT INTO line (k, x) SELECT g % 5000, g FROM generate_series(1, 20000) g")
    lines.execute("CREATE UNIQUE INDEX ON v (k); ANALYZE v; PREPARE point AS SELECT total FROM v WHERE k = 1")

    def cost():
        before = rows_touched(lines)
        assert lines.value("EXECUTE point") == expected
        return rows_touched(lines) - before

    leave_deposit(lines)
    expected = lines.value("SELECT sum(x) FROM line WHERE k = 1")
    assert cost() < 10
    lines.execute(HOLD)
    expected += 1
    cost()
    assert cost() == 1


def test_every_kind_of_read_sees_a_deposit(lines):
    leave_deposit(lines)
    total = lines.value("SELECT sum(x) FROM line WHERE k = 1")
    lines.execute("CREATE TABLE copy (k int, total bigint); INSERT INTO copy VALUES (1, 0)")
    for sql in ["SELECT total FROM v WHERE k = 1 AND ctid IS NOT NULL",
                "SELECT total FROM v TABLESAMPLE bernoulli (100) WHERE k = 1",
                "UPDATE copy SET total = v.total FROM v WHERE v.k = copy.k RETURNING copy.total",
                "INSERT INTO copy SELECT 2, total FROM v WHERE k = 1 RETURNING total",
                "BEGIN; DECLARE c SCROLL CURSOR FOR SELECT total FROM v ORDER BY k; FETCH LAST FROM c",
                "BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT total FROM v WHERE k = 1"]:
        with lines.session() as reader:
            assert reader.value(sql) == total, sql
    lines.execute(f"BEGIN; {HOLD}")
    lines.check()
    lines.execute("ROLLBACK")
    assert lines.execute("SELECT * FROM ivm.verify('v')") == []
    assert slots(lines, full=True) == 1


def test_a_preview_shows_only_its_own_change(lines):
    leave_deposit(lines)
    (_, n, total), = lines.execute("SELECT * FROM v WHERE k = 1")
    lines.execute("CREATE TABLE wanted AS TABLE line; INSERT INTO wanted (id, k, x) VALUES (99, 1, 5)")
    assert Counter(lines.execute("SELECT * FROM ivm.preview(NULL::v, ivm.diff('line', 'wanted'))")) == Counter(
        [(f"(1,{n},{total})", -1), (f"(1,{n + 1},{total + 5})", 1)])


@pytest.mark.parametrize("command", [
    "CREATE MATERIALIZED VIEW above USING incremental AS SELECT sum(total) FROM v",
    "CREATE MATERIALIZED VIEW above USING incremental_deferred AS SELECT sum(total) FROM v",
    "BEGIN ISOLATION LEVEL REPEATABLE READ; CREATE MATERIALIZED VIEW above USING incremental AS TABLE v; COMMIT",
    "CREATE UNIQUE INDEX ON v (total)",
    "CREATE INDEX CONCURRENTLY ON v ((1 / total))",
    "SELECT ivm.subscribe('s', 'v')",
    "ALTER MATERIALIZED VIEW v SET ACCESS METHOD incremental_deferred",
    "REFRESH MATERIALIZED VIEW v",
])
def test_a_command_that_relies_on_the_stored_rows_settles_them(lines, command):
    leave_deposit(lines)
    lines.execute(command)
    assert slots(lines, full=True) == 0
    lines.check()


def test_a_view_that_stops_being_incremental_keeps_its_deposits(lines):
    leave_deposit(lines)
    lines.execute("ALTER MATERIALIZED VIEW v SET ACCESS METHOD heap")
    lines.check("v")


def test_an_index_must_accept_the_deposited_rows(lines):
    leave_deposit(lines, "INSERT INTO line (k, x) VALUES (1, 2)")
    for how in "", "CONCURRENTLY":
        with fails("23505", "duplicate"):
            lines.execute(f"CREATE UNIQUE INDEX {how} ON v (total)")
        lines.check()


def test_an_index_need_not_accept_the_rows_that_deposits_replace(lines):
    with holding(lines, end="ROLLBACK") as writer:
        writer.execute(WRITES[0])
    lines.execute("CREATE UNIQUE INDEX ON v (n)")
    lines.check()


def test_two_indexes_are_built_at_once(lines):
    leave_deposit(lines)
    first, second = lines.session(), lines.session()
    first.execute("BEGIN; CREATE INDEX ON v (n)")
    second.execute("BEGIN; CREATE INDEX ON v (total); COMMIT")
    first.execute("COMMIT")
    lines.check()


def test_a_new_subscriber_gets_a_deposit_that_came_late(lines):
    with holding(lines) as writer:
        writer.execute(WRITES[0])
        writer.execute("SELECT ivm.subscribe('s', 'v')")
    assert slots(lines, full=True) == 1
    rows = Counter(lines.execute("SELECT v::text, 1 FROM v"))
    assert Counter(lines.execute("SELECT * FROM ivm.changes(NULL::v, 's')")) == rows
    assert lines.execute("SELECT * FROM ivm.changes(NULL::v, 's')") == []


def test_an_old_snapshot_keeps_a_deposit_that_a_rebuild_has_removed(lines):
    leave_deposit(lines)
    reader = lines.session()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    lines.execute("SET ivm.rebuild_threshold = 0.001")
    lines.execute("INSERT INTO line (k, x) SELECT 2, 1 FROM generate_series(1, 2000)")
    assert lines.status("v", "rebuilds") == 1
    lines.check(session=reader)


@pytest.mark.parametrize("query, command, reason", [
    ("SELECT k, min(x) FROM line GROUP BY k", "", "min(x) needs its stored value"),
    ("SELECT k, 10 / sum(x) FROM line GROUP BY k", "", "an expression over the new row may raise an error"),
    (f"{TOTALS} ORDER BY total LIMIT 1", "", "a step above needs the new row"),
    (TOTALS, "CREATE UNIQUE INDEX ON v (total)", "an index on the view may reject the new row"),
    (TOTALS, "SELECT ivm.subscribe('s', 'v')", "another view or a subscriber needs the new row"),
    (TOTALS, "CREATE MATERIALIZED VIEW above USING incremental AS TABLE v", "another view or a subscriber needs"),
])
def test_explain_says_why_writers_wait(db, query, command, reason):
    db.execute(LINES)
    db.create("v", query)
    db.execute(command or "SELECT")
    assert if_busy(db)[0].startswith(f"wait, because {reason}")
    with holding(db) as writer, fails("55P03", "lock timeout"):
        writer.execute(f"SET lock_timeout = '20ms'; {WRITES[0]}")


def test_a_change_that_could_overflow_waits(db):
    db.execute(LINES)
    db.create("v", "SELECT sum(f) FROM line")
    with holding(db, "INSERT INTO line (f) VALUES (1e308)") as writer:
        second = db.start_blocked(writer, "RESET lock_timeout; INSERT INTO line (f) VALUES (1e308)")
    with fails("22003", "out of range"):
        second.result()
    db.check()


def test_serializable_transactions_still_notice_each_other(lines):
    first, second = lines.session(), lines.session()
    # From 16 they notice each other by the view's row, and so must wait for it.
    with holding(lines), fails("55P03" if first.connection.server_version >= 160000 else "40001", ""):
        for session in first, second:
            session.execute(f"BEGIN ISOLATION LEVEL SERIALIZABLE; SET lock_timeout = '20ms'; TABLE v; {WRITES[0]}")
        for session in first, second:
            session.execute("COMMIT")


def test_hot_groups_under_load(db):
    db.execute(LINES)
    for name in "shown", "one_row", "no_count", "types":
        db.create("v" if name == "shown" else name, QUERIES[name])
    # Each commit keeps its groups a little longer, as a slow disk would make it do.
    db.execute("""CREATE FUNCTION slow(x int) RETURNS int IMMUTABLE LANGUAGE plpgsql
                  AS 'BEGIN IF x = 0 THEN PERFORM pg_sleep(0.001); END IF; RETURN x; END'""")
    db.create("last", "SELECT slow(x) FROM line")
    finished = threading.Event()

    def write(seed):
        session, pick, own = db.session(), random.Random(seed), []
        for _ in range(250):
            if own and pick.random() < 0.5:
                session.execute("DELETE FROM line WHERE id = %s", [own.pop()])
                continue
            own.append(session.value("INSERT INTO line (k, x, n) VALUES (%s, %s, %s) RETURNING id",
                                     [pick.choice([1, 7, 7, 8]), pick.choice([0, 1, None]), pick.choice([1, 2.5])]))

    def read():
        while not finished.is_set():
            db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            db.check("v", "one_row", "no_count", "types")
            db.execute("COMMIT")

    with ThreadPoolExecutor(9) as pool:
        reader = pool.submit(read)
        try:
            list(pool.map(write, range(8)))
        finally:
            finished.set()
        reader.result()
    db.check()
    assert 0 < slots(db) <= 64
    assert db.value("SELECT sum(rebuilds) FROM ivm.views") == 0


def test_a_read_after_the_transaction_has_settled_the_deposits_of_its_earlier_read(lines):
    lines.execute("CREATE INDEX by_total ON v (total)")
    leave_deposit(lines)
    lines.execute(f"BEGIN; {WRITES[0]}")
    lines.check("v")
    lines.execute("CREATE UNIQUE INDEX IF NOT EXISTS by_total ON v (total)")
    lines.check("v")
    lines.execute("COMMIT")


def test_a_deposit_that_was_prepared_before_a_promotion():
    with Cluster({"max_worker_processes": 0}) as primary, Database(primary) as db:
        db.execute(f"CREATE EXTENSION ivm; {LINES}")
        db.create("v", TOTALS)
        # A read of this view consults a stamp, once its row has expired.
        db.execute("BEGIN; CREATE TABLE pass AS SELECT 1 AS k, now() + '1 ms' AS until")
        db.create("valid", "SELECT k, count(*) FROM pass WHERE until > now() GROUP BY k")
        db.execute("COMMIT")
        with Cluster({"max_worker_processes": 0}, standby_of=primary) as standby, Database(standby) as replica:
            for _ in range(3):
                replica.check("valid")
            with holding(db) as writer:
                writer.execute(f"BEGIN; {WRITES[0]}; PREPARE TRANSACTION 'depositor'")
            wait_until(lambda: replica.value("SELECT count(*) FROM line") == 7)
            replica.execute("SELECT pg_promote()")
            replica.check("v")
            replica.session().execute("COMMIT PREPARED 'depositor'")
            replica.check("v")


def test_a_standby_and_a_restarted_server_see_deposits_and_the_worker_settles_them():
    with Cluster({"max_worker_processes": 0}) as primary:
        with Database(primary) as db:
            db.execute(f"CREATE EXTENSION ivm; {LINES}")
            db.create("v", TOTALS)
            with Cluster(standby_of=primary) as standby, Database(standby) as replica:
                replica.check("v")
                leave_deposit(db)
                wait_until(lambda: replica.value("SELECT count(*) FROM line") == 8)
                replica.check("v")
            with holding(db) as writer:
                writer.execute(f"BEGIN; {WRITES[0]}; PREPARE TRANSACTION 'depositor'")
        primary.crash()
        primary.configure({"max_worker_processes": 8})
        primary.start()
        with Database(primary) as db:
            db.check("v")
            db.execute("COMMIT PREPARED 'depositor'")
            db.check("v")
            wait_until(lambda: slots(db, full=True) == 0)
            db.check("v")
