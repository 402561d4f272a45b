"""Reads of a view that overlap another session's work."""

import io
from concurrent.futures import ThreadPoolExecutor

import pytest

from operations.database import SHOP, fails, wait_until


@pytest.fixture(autouse=True)
def tables(db):
    db.execute(SHOP)


def copy_out(session, source):
    output = io.StringIO()
    with session.connection.cursor() as cursor:
        cursor.copy_expert(f"COPY {source} TO STDOUT", output)
    return output.getvalue()


def require_copy_of_views(db):
    if db.value("SELECT current_setting('server_version_num')::int") < 180000:
        pytest.skip("not applicable: COPY of a materialized view came with PostgreSQL 18")


@pytest.mark.parametrize("source", ["(TABLE v)", "v"])
@pytest.mark.parametrize("first", ["SELECT 1", "TABLE v"], ids=["library not loaded", "library loaded"])
def test_copy_behind_a_refresh(db, source, first):
    if source == "v":
        require_copy_of_views(db)
    db.create("v", "SELECT count(*) FROM sale")
    reader = db.session()
    reader.execute(first)
    db.execute("BEGIN; REFRESH MATERIALIZED VIEW v")
    with ThreadPoolExecutor(1) as thread, db.session() as observer:
        copied = thread.submit(copy_out, reader, source)
        wait_until(lambda: copied.done() or observer.value("SELECT pg_blocking_pids(%s)", [reader.pid]))
        db.execute("COMMIT")
    assert copied.result() == "100\n"


def test_copy_that_loads_the_library_too_late_for_an_old_snapshot(db):
    require_copy_of_views(db)
    db.create("v", "SELECT count(*) FROM sale")
    reader = db.session()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; SAVEPOINT s")
    db.execute("DELETE FROM sale WHERE id = 1; REFRESH MATERIALIZED VIEW v")
    with fails("40001", "Retry the transaction"):
        copy_out(reader, "v")
    reader.execute("ROLLBACK TO s")
    assert copy_out(reader, "v") == "100\n"


@pytest.mark.parametrize("source, condition", [
    ("v", "v.xmin = pg_current_xact_id()::xid"),
    ("v", "v.ctid IS NOT NULL AND v.amount = 500"),
    ("v TABLESAMPLE BERNOULLI (100)", "v.amount = 500")])
def test_a_rechecked_row_keeps_its_system_columns(db, source, condition):
    """The update waits for another, and then the server checks its joined rows again."""
    db.create("v", "SELECT customer, amount FROM sale")
    writer = db.session()
    writer.execute("BEGIN; INSERT INTO sale VALUES (500, 3, 500)")
    db.execute("CREATE TABLE score AS SELECT id, 0 AS points FROM customer")
    other = db.session()
    other.execute("BEGIN; UPDATE score SET points = 1")
    update = db.start_blocked(writer, f"""UPDATE score SET points = points + v.amount FROM {source}
                                          WHERE v.customer = id AND {condition} RETURNING id, points""")
    other.execute("COMMIT")
    assert update.result() == [(3, 501)]
