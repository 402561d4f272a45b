"""ivm.refresh over immediate views takes none of their locks before the commit."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

TABLE = "CREATE TABLE t (id int PRIMARY KEY, k int, x int); INSERT INTO t SELECT g, 1, 0 FROM generate_series(0, 3) g"


@pytest.fixture
def twice(db):
    db.execute(TABLE)
    db.create("total", "SELECT sum(x) AS s FROM t")
    db.defer("twice", "SELECT s * 2 AS s FROM total", lag=None)
    db.create("above", "SELECT s + 1 AS s FROM twice")
    return db


def test_a_refresh_after_a_write_blocks_no_writer(twice):
    first = twice.session()
    first.execute("BEGIN; UPDATE t SET x = 1 WHERE id = 1; SELECT ivm.refresh('twice')")
    assert first.execute("SELECT twice.s, above.s FROM twice, above") == [(2, 3)]
    assert first.execute("SELECT FROM ivm.verify('twice')") == []
    twice.execute("UPDATE t SET x = 2 WHERE id = 2")
    first.execute("UPDATE t SET x = 3 WHERE id = 2; COMMIT")
    assert twice.execute("SELECT twice.s, above.s FROM twice, above") == [(8, 9)]


@pytest.mark.parametrize("ending", ["ROLLBACK TO s; COMMIT", "ROLLBACK; UPDATE t SET x = 1 WHERE id = 1"])
def test_a_rollback_undoes_it(twice, ending):
    twice.execute(f"BEGIN; UPDATE t SET x = 1 WHERE id = 1; SAVEPOINT s; SELECT ivm.refresh('twice'); {ending}")
    assert twice.execute("SELECT total.s, twice.s FROM total, twice") == [(1, 0)]


def test_a_rebuild_that_is_rolled_back_does_not_undo_it(twice):
    twice.execute("""BEGIN; UPDATE t SET x = 1 WHERE id = 1; SELECT ivm.refresh('twice');
                     SAVEPOINT s; REFRESH MATERIALIZED VIEW twice; ROLLBACK TO s; COMMIT""")
    assert twice.value("TABLE twice") == 2


def test_a_prepared_transaction_includes_it(twice):
    twice.execute("BEGIN; UPDATE t SET x = 1 WHERE id = 1; SELECT ivm.refresh('twice'); PREPARE TRANSACTION 'p'")
    twice.execute("COMMIT PREPARED 'p'")
    assert twice.value("TABLE above") == 3


def test_a_mixed_stack_under_writers(db):
    db.execute(TABLE)
    for n, aggregate in (1, "sum"), (2, "max"):
        db.defer(f"d{n}", f"SELECT k, {aggregate}(x) AS s FROM t GROUP BY k", lag=None)
    for n in 1, 2:
        db.create(f"i{n}", f"SELECT id, x, s FROM t JOIN d{n} USING (k)")
    db.defer("top1", "SELECT id, i1.s - d2.s AS gap FROM i1, d2", lag=None)
    db.defer("top2", "SELECT id, i2.s - d1.s AS gap FROM i2, d1", lag=None)
    done = threading.Event()

    def write(session, row):
        while not done.is_set():
            session.execute(f"UPDATE t SET x = x + 1 WHERE id = {row}")

    def refresh(session, view):
        for _ in range(40):
            session.execute(f"SELECT ivm.refresh('{view}')")

    with ThreadPoolExecutor(6) as pool:
        writers = [pool.submit(write, db.session(), row) for row in range(3)]
        try:
            for refresher in [pool.submit(refresh, db.session(), view) for view in ("top1", "top2")]:
                refresher.result()
        finally:
            done.set()
        for writer in writers:
            writer.result()
    db.execute("SELECT ivm.refresh('top1'), ivm.refresh('top2')")
    db.check()


def test_a_refresh_waits_for_the_rebuild_of_an_immediate_view_beneath(db):
    db.execute("CREATE FUNCTION f(int) RETURNS int IMMUTABLE RETURN $1")
    db.create("beneath", "SELECT f(amount) AS amount FROM sale")
    db.defer("top", "SELECT sum(amount) FROM beneath", None)
    db.execute("BEGIN; CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE RETURN -$1; SELECT ivm.refresh('top')")
    assert db.value("TABLE top") == -5050
    db.execute("COMMIT")
    assert db.value("TABLE top") == -5050
