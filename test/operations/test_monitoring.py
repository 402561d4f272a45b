"""ivm.views and ivm.progress."""

from datetime import timedelta

from operations.database import TRADE


def test_columns(shop):
    shop.execute("INSERT INTO sale VALUES (1000, 1, 5), (1001, 2, 5)")
    shop.execute("DELETE FROM sale WHERE amount = 100")
    assert shop.session("alice").execute("""
        SELECT view::text, mode, state, reason, strategy, bases::text[], runs, rows_in, rescans, rebuilds
        FROM ivm.views""") == [("v", "immediate", "current", None, "counting", ["customer", "sale"], 3, 3, 1, 0)]
    assert shop.status("v", "rows_out") == 6
    assert shop.status("v", "total_time") > timedelta()
    assert shop.status("v", "size") == shop.value(
        "SELECT sum(pg_total_relation_size(oid)) FROM pg_class "
        "WHERE relkind = 'm' AND relname NOT IN ('log', 'positions')")


def test_strategies(shop):
    for strategy, query in {
        "rescope": "SELECT rank() OVER (PARTITION BY customer ORDER BY amount) FROM sale",
        "counting, recompute": "SELECT cume_dist() OVER (ORDER BY sum(amount)) FROM sale GROUP BY customer",
        "dred": "WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT id FROM r JOIN sale ON customer = n) TABLE r",
    }.items():
        shop.create("w", query)
        assert shop.status("w", "strategy") == strategy
        shop.execute("DROP MATERIALIZED VIEW w")


def test_an_unpopulated_view_may_be_unmaintainable(shop):
    shop.execute("REFRESH MATERIALIZED VIEW v WITH NO DATA; ALTER TABLE sale SET UNLOGGED")
    assert shop.execute("SELECT state, strategy FROM ivm.views") == [("unpopulated", None)]


def test_monitoring_waits_for_no_lock(shop):
    admin = shop.session()
    for command in "REFRESH MATERIALIZED VIEW v", "LOCK sale":
        admin.execute("BEGIN;" + command)
        assert shop.session().execute("SELECT state, size FROM ivm.views") == [("current", None)]
        admin.execute("COMMIT")


def test_counters_make_no_writer_wait(shop):
    shop.execute("DROP MATERIALIZED VIEW v")
    shop.create("v", "SELECT id, amount FROM sale")
    shop.session().execute(f"BEGIN; {TRADE} PREPARE TRANSACTION 'counted'")
    shop.execute("INSERT INTO sale VALUES (1000, 1, 1)")
    assert shop.status("v", "runs") == 3
    shop.execute("COMMIT PREPARED 'counted'")


def test_progress(shop):
    shop.execute("""CREATE FUNCTION held(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
                    AS 'BEGIN IF n = 60 THEN PERFORM pg_advisory_xact_lock(1); END IF; RETURN n; END'""")
    shop.create("w", "SELECT held(id) FROM sale")
    shop.execute("SELECT pg_advisory_lock(1)")
    building = shop.start_blocked(shop.session(), "REFRESH MATERIALIZED VIEW w")
    assert shop.execute("SELECT view::text, step, steps, rows FROM ivm.progress") == [("w", 1, 1, 59)]
    shop.execute("SELECT pg_advisory_unlock(1)")
    building.result()
    assert shop.execute("TABLE ivm.progress") == []
