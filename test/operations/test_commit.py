"""A commit that is maintaining views can be cancelled, and does not deadlock with another."""

from concurrent.futures import ThreadPoolExecutor

from operations.database import fails


def test_cancel_while_maintenance_waits_for_a_lock(shop):
    shop.execute("BEGIN; UPDATE customer SET region = 'moved' WHERE id = 1; PREPARE TRANSACTION 'holder'")
    writer = shop.session()
    committing = shop.start_blocked(writer, "INSERT INTO sale VALUES (1000, 1, 1)")
    writer.connection.cancel()
    with fails("57014", "canceling statement"):
        committing.result()
    shop.execute("COMMIT PREPARED 'holder'")
    assert writer.execute("SELECT FROM sale WHERE id = 1000") == []
    shop.check()


def test_cancel_during_maintenance(shop):
    shop.execute("""CREATE FUNCTION slow(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
                    AS 'BEGIN IF n < 0 THEN PERFORM pg_sleep(600); END IF; RETURN n; END'""")
    shop.create("w", "SELECT sum(slow(amount)) FROM sale")
    writer = shop.session()
    writer.execute("BEGIN; INSERT INTO sale VALUES (1000, 1, -1)")
    committing = shop.start_blocked(writer, "COMMIT", wait="Timeout")
    writer.connection.cancel()
    with fails("57014", "canceling statement"):
        committing.result()
    writer.execute("INSERT INTO sale VALUES (1000, 1, 1)")
    shop.check()


def test_groups_that_hash_alike_are_locked_in_one_order(shop):
    shop.execute("CREATE TABLE signed (k numeric); INSERT INTO signed VALUES (5), (-5)")
    shop.create("twins", "SELECT k, count(*) FROM signed GROUP BY k")

    def write(values):
        session = shop.session()
        for _ in range(1000):
            session.execute(f"INSERT INTO signed VALUES {values}")

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, ["(5), (-5)", "(-5), (5)"] * 2))
    shop.check()


def test_a_commit_that_must_load_a_view_again_can_run_its_functions(shop):
    shop.execute("CREATE FUNCTION n() RETURNS int IMMUTABLE AS 'SELECT count(*)::int FROM generate_series(1, 3)' "
                 "LANGUAGE sql")
    shop.create("first", "SELECT id FROM sale ORDER BY id LIMIT n()")
    writer = shop.session()
    writer.execute("BEGIN; DELETE FROM sale WHERE id = 1")
    shop.execute("ALTER ROLE alice NOINHERIT")
    writer.execute("COMMIT")
    shop.check()
