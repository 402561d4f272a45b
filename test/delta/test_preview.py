"""ivm.preview against applying the delta and running the view's query."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pytest

from . import model

VIEWS = {
    "joined": "SELECT k.a, l.b FROM keyed k LEFT JOIN loose l ON l.a = k.a",
    "summed": "SELECT b, count(*), max(a) FROM joined GROUP BY b",
    "stacked": "SELECT s.count, l.a FROM summed s JOIN loose l ON l.b = s.b",
}


# The mode of each view: immediate or deferred.
STACKS = ["iii", "ddd", "did", "idi"]


def create_views(session, modes):
    session.execute(model.SCHEMA + "; CREATE SCHEMA plain")
    for (name, query), mode in zip(VIEWS.items(), modes):
        session.execute(f"CREATE MATERIALIZED VIEW {name} USING incremental{'_deferred' * (mode == 'd')} AS {query}")
        if mode == "d":
            session.execute(f"SELECT ivm.set_lag('{name}', NULL)")
        session.execute(f"SET search_path = plain, public; CREATE VIEW {name} AS {query}; RESET search_path")


def bag(session, relation):
    return Counter(row for (row,) in session.execute(f"SELECT v::text FROM {relation} v"))


def preview(session, view, delta):
    rows = session.execute(f"SELECT tuple::text, count FROM ivm.preview(NULL::{view}, {delta})")
    assert len(rows) == len(dict(rows))
    return dict(rows)


@pytest.mark.parametrize("modes", STACKS)
@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
def test_preview_is_the_change_and_leaves_none(session, isolation, modes):
    rng = random.Random(7)
    session.execute("DROP SCHEMA IF EXISTS plain CASCADE")
    create_views(session, modes)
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
            stored = bag(session, view)
            previewed = preview(session, view, model.sql(delta))
            assert model.read(session) == state and bag(session, view) == stored
            before = bag(session, f"plain.{view}")
            session.execute(f"SELECT ivm.apply({model.sql(delta)})")
            after = bag(session, f"plain.{view}")
            after.subtract(before)
            assert previewed == {row: count for row, count in after.items() if count}, (view, state, delta)
            changes += bool(previewed)
            if rng.random() < 0.5:
                session.execute("ROLLBACK TO trial")
        session.execute("COMMIT")
        if "d" in modes and rng.random() < 0.5:
            continue  # The next previews meet a backlog.
        for view in VIEWS:
            session.execute(f"SELECT ivm.refresh('{view}')")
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


@pytest.fixture
def deferred_totals(session, totals):
    session.execute("""ALTER MATERIALIZED VIEW totals SET ACCESS METHOD incremental_deferred;
        SELECT ivm.set_lag('totals', NULL)""")
    session.execute("INSERT INTO sales VALUES (0, 1, 7)")


def test_preview_of_a_deferred_view_reads_only_the_backlog_and_the_change(session, deferred_totals):
    rows_read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'sales'"
    read = session.value(f"BEGIN; {rows_read}")
    assert preview(session, "totals", "ivm.minus(ROW(1, 1, 1)::sales)") == {"(1,507)": -1, "(1,506)": 1}
    assert session.value(rows_read) - read < 10
    session.execute("COMMIT")
    assert session.value("SELECT backlog FROM ivm.views") == 1


def test_preview_of_a_deferred_view_leaves_out_a_commit_in_its_midst(cluster, session, deferred_totals):
    session.execute("""CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            WHILE NOT pg_try_advisory_xact_lock(1) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN OLD; END $$;
        CREATE TRIGGER stall BEFORE DELETE ON sales FOR EACH ROW EXECUTE FUNCTION stall()""")
    with cluster.session() as other, ThreadPoolExecutor() as pool:
        other.execute("SELECT pg_advisory_lock(1)")
        result = pool.submit(preview, session, "totals", "ivm.minus(ROW(1, 1, 1)::sales)")
        while not result.done() and not other.execute("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"):
            time.sleep(0.01)
        other.execute("INSERT INTO sales VALUES (-1, 1, 100), (-2, 2, 100)")
        other.execute("SELECT pg_advisory_unlock(1)")
    assert result.result() == {"(1,607)": -1, "(1,606)": 1}
