"""Commands that run while others write. No row may be lost, and no writer may fail."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from operations.database import BY_REGION

COMMANDS = [
    f"CREATE MATERIALIZED VIEW w USING incremental AS {BY_REGION}",
    "REFRESH MATERIALIZED VIEW v",
    "REFRESH MATERIALIZED VIEW CONCURRENTLY v",
    "CREATE OR REPLACE VIEW plain AS SELECT customer, amount + 1 AS amount FROM sale",
    "CREATE OR REPLACE FUNCTION tax(int) RETURNS int IMMUTABLE RETURN $1 / 5",
    "ALTER TABLE customer DISABLE TRIGGER ALL; ALTER TABLE customer ENABLE TRIGGER ALL",
    "REFRESH MATERIALIZED VIEW taxes WITH NO DATA; REFRESH MATERIALIZED VIEW taxes",
    "DROP MATERIALIZED VIEW taxes; CREATE MATERIALIZED VIEW taxes USING incremental AS SELECT sum(amount) FROM plain",
    "DROP VIEW plain CASCADE; DROP MATERIALIZED VIEW v; "
    "CREATE MATERIALIZED VIEW v USING incremental AS SELECT count(*) FROM sale",
]


@pytest.fixture
def live(shop):
    shop.execute("""CREATE UNIQUE INDEX ON v (region); CREATE VIEW plain AS SELECT customer, amount FROM sale;
                    CREATE FUNCTION tax(int) RETURNS int IMMUTABLE RETURN $1 / 10""")
    shop.create("taxes", "SELECT customer, sum(tax(amount)) FROM plain GROUP BY 1")
    return shop


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize("command", COMMANDS)
def test_an_open_writer(live, command, cached):
    writer, admin = live.session(), live.session()
    if cached:
        writer.execute("INSERT INTO sale VALUES (1000, 1, 500)")
    writer.execute("BEGIN; INSERT INTO sale VALUES (1001, 1, 600)")
    running = live.start(admin, command)
    live.wait_until_blocked_or_done(admin, running)
    writer.execute("INSERT INTO sale VALUES (1002, 2, 700); COMMIT")
    running.result()
    live.check()


@pytest.mark.parametrize("first", ["SELECT", "UPDATE sale SET amount = 500 WHERE id = 1"])
def test_a_concurrent_refresh_that_waits_for_a_commit(live, first):
    admin = live.session()
    live.execute("BEGIN; UPDATE sale SET amount = 0 WHERE customer = 1; PREPARE TRANSACTION 'first'")
    refreshing = live.start_blocked(admin, f"BEGIN; {first}; REFRESH MATERIALIZED VIEW CONCURRENTLY v")
    live.execute("COMMIT PREPARED 'first'")
    refreshing.result()
    admin.execute("COMMIT")
    live.check()


def test_a_stream_of_writers(live):
    done = threading.Event()

    def write(session, number):
        for step in range(1_000_000):
            if done.is_set():
                return step
            session.execute(f"INSERT INTO sale VALUES ({number * 1_000_000 + step}, {step % 10 + 1}, {step})"
                            if number < 3 else f"UPDATE customer SET region = 'r{step % 4}' WHERE id = {step % 10}")

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, live.session(), number) for number in (1, 2, 3)]
        try:
            for command in COMMANDS:
                live.execute(command)
                assert live.execute("SELECT view, tuple FROM ivm.views, ivm.verify(view)") == []
        finally:
            done.set()
        assert all(writer.result() > 0 for writer in writers)
    live.check()


def test_a_rebuild_at_commit_with_an_open_writer(shop):
    writer = shop.session()
    shop.execute("DROP INDEX v_ivm_rows")
    writer.execute("BEGIN; INSERT INTO customer VALUES (11, 'new')")
    shop.execute("INSERT INTO sale VALUES (1000, 11, 5)")
    writer.execute("COMMIT")
    shop.check()
    assert shop.status("v", "rebuilds") == 1


def test_creation_under_an_old_snapshot(shop):
    admin = shop.session()
    admin.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    shop.execute("DELETE FROM sale WHERE id < 50")
    shop.create("w", BY_REGION, admin)
    admin.execute("COMMIT")
    shop.check()
