"""ivm.preview against applying the delta and running the view's query."""

import random
import threading
import time
from collections import Counter

import psycopg2
import pytest

from . import model

VIEWS = {
    "joined": "SELECT k.a, l.b FROM keyed k LEFT JOIN loose l ON l.a = k.a",
    "summed": "SELECT b, count(*), max(a) FROM joined GROUP BY b",
    "stacked": "SELECT s.count, l.a FROM summed s JOIN loose l ON l.b = s.b",
}


def create_views(session):
    session.execute(model.SCHEMA + "; CREATE SCHEMA plain")
    for name, query in VIEWS.items():
        session.execute(f"CREATE MATERIALIZED VIEW {name} USING incremental AS {query}")
        session.execute(f"SET search_path = plain, public; CREATE VIEW {name} AS {query}; RESET search_path")


def bag(session, relation):
    return Counter(row for (row,) in session.execute(f"SELECT v::text FROM {relation} v"))


def preview(session, view, delta):
    rows = session.execute(f"SELECT tuple::text, count FROM ivm.preview(NULL::{view}, {delta})")
    assert len(rows) == len(dict(rows))
    return dict(rows)


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
def test_preview_is_the_change_and_leaves_none(session, isolation):
    rng = random.Random(7)
    session.execute("DROP SCHEMA IF EXISTS plain CASCADE")
    create_views(session)
    changes = 0
    for _ in range(25):
        session.execute(f"BEGIN ISOLATION LEVEL {isolation}")
        for _ in range(4):
            if rng.random() < 0.1:
                session.execute("TRUNCATE loose")
            if rng.random() < 0.4:
                model.load(session, model.random_state(rng))
            state, delta, view = model.read(session), model.random_delta(rng), rng.choice(list(VIEWS))
            session.execute("SAVEPOINT trial")
            if model.apply(state, delta) is None:
                with pytest.raises(psycopg2.IntegrityError):
                    preview(session, view, model.sql(delta))
                session.execute("ROLLBACK TO trial")
                continue
            previewed = preview(session, view, model.sql(delta))
            assert model.read(session) == state
            before = bag(session, f"plain.{view}")
            session.execute(f"SELECT ivm.apply({model.sql(delta)})")
            after = bag(session, f"plain.{view}")
            after.subtract(before)
            assert previewed == {row: count for row, count in after.items() if count}, (view, state, delta)
            changes += bool(previewed)
            if rng.random() < 0.5:
                session.execute("ROLLBACK TO trial")
        session.execute("COMMIT")
        for view in VIEWS:
            assert bag(session, view) == bag(session, f"plain.{view}")
    assert changes > 10


@pytest.fixture
def totals(session):
    session.execute("""CREATE TABLE sales (id int PRIMARY KEY, shop int, amount int);
        INSERT INTO sales SELECT i, i % 10, 1 FROM generate_series(1, 5000) i; ANALYZE sales;
        CREATE MATERIALIZED VIEW totals USING incremental AS SELECT shop, sum(amount) FROM sales GROUP BY shop""")


@pytest.mark.parametrize("pending", [0, 7])
def test_preview_reads_no_more_than_the_change_and_keeps_no_locks(session, totals, pending):
    rows_read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'sales'"
    locks = "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND mode <> 'AccessShareLock'"
    counters = session.execute("SELECT * FROM ivm.counters('totals')")
    session.execute("BEGIN; SELECT pg_current_xact_id()")
    if pending:
        session.execute(f"INSERT INTO sales VALUES (0, 1, {pending})")
    read, held = session.value(rows_read), session.value(locks)
    assert preview(session, "totals", "ivm.minus(ROW(1, 1, 1)::sales)") == {
        f"(1,{500 + pending})": -1, f"(1,{499 + pending})": 1}
    assert session.value(rows_read) - read < 10
    assert session.value(locks) == held
    session.execute("ROLLBACK")
    assert session.execute("SELECT * FROM ivm.counters('totals')") == counters


def test_preview_keeps_to_the_snapshot_of_its_transaction(cluster, session, totals):
    session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    with cluster.session() as other:
        other.execute("INSERT INTO sales VALUES (0, 1, 100)")
    assert preview(session, "totals", "ivm.minus(ROW(1, 1, 1)::sales)") == {"(1,500)": -1, "(1,499)": 1}


def test_preview_after_own_writes_does_not_block_the_commit_that_it_waits_for(cluster, session, totals):
    session.execute("BEGIN; INSERT INTO sales VALUES (0, 1, 7)")
    with cluster.session() as other:
        other.execute("BEGIN; DELETE FROM sales WHERE id = 1")
        results = []
        delta = "ivm.minus(ROW(1, 1, 1)::sales) & ivm.minus(ROW(11, 1, 1)::sales)"
        thread = threading.Thread(target=lambda: results.append(preview(session, "totals", delta)))
        thread.start()
        while thread.is_alive() and not other.value("SELECT count(*) FROM pg_locks WHERE NOT granted"):
            time.sleep(0.01)
        other.execute("COMMIT")
        thread.join()
    assert results == [{"(1,506)": -1, "(1,505)": 1}]
    assert "deadlock" not in cluster.log()
