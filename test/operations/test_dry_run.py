"""ivm.dry_run does what COMMIT would do to the views, reports it, and leaves nothing behind."""

from datetime import timedelta

import pytest

from operations.database import TRADE, fails

DRY_RUN = "SELECT view::text, rows_in, rows_out FROM ivm.dry_run()"
LOCKS = """SELECT locktype, relation, classid, objid, objsubid, transactionid::text, mode FROM pg_locks
           WHERE pid = %s ORDER BY 1, 2, 3, 4, 5, 6, 7"""
LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
SHAPES = [
    "SELECT s.id, c.region FROM sale s LEFT JOIN customer c ON c.id = s.customer",
    "SELECT id, rank() OVER (PARTITION BY customer ORDER BY amount) FROM sale",
    "SELECT id FROM sale ORDER BY amount DESC, id LIMIT 3",
    """WITH RECURSIVE r(id) AS (SELECT 2 UNION SELECT s.id FROM r JOIN sale s ON s.customer = r.id) TABLE r""",
    "SELECT sum(total) FROM v",
]


def test_it_reports_what_the_commit_then_counts(shop):
    shop.create("above", "SELECT sum(n) FROM v")
    shop.create("apart", "SELECT count(*) FROM customer")
    counters = "SELECT view::text, rows_in, rows_out FROM ivm.views ORDER BY view::oid"
    before = shop.execute(counters)
    shop.execute("BEGIN; INSERT INTO sale VALUES (1000, 1, 1), (1001, 1, 2), (1002, 2, 3)")
    assert shop.execute(DRY_RUN) == [("v", 3, 4), ("above", 4, 2)]
    assert all(time > timedelta(0) for (time,) in shop.execute("SELECT time FROM ivm.dry_run()"))
    assert shop.execute(counters) == before
    shop.execute("COMMIT")
    grown = [(view, rows_in - old[1], rows_out - old[2])
             for (view, rows_in, rows_out), old in zip(shop.execute(counters), before)]
    assert grown == [("v", 3, 4), ("above", 4, 2), ("apart", 0, 0)]


def test_without_writes_it_returns_nothing_and_takes_no_transaction_id(shop):
    shop.execute("BEGIN READ ONLY")
    assert shop.execute(DRY_RUN) == []
    assert shop.value("SELECT pg_current_xact_id_if_assigned()") is None
    shop.execute("ROLLBACK; BEGIN; SAVEPOINT s; DELETE FROM sale; ROLLBACK TO s")
    assert shop.execute(DRY_RUN) == []


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("write", [TRADE, "TRUNCATE sale; INSERT INTO sale VALUES (1, 2, 3)",
                                   "INSERT INTO sale SELECT g, g % 10, g FROM generate_series(1000, 13000) g"],
                         ids=["small", "truncate", "large"])
def test_the_transaction_goes_on_as_if_it_had_not_run(shop, level, write):
    for number, query in enumerate(SHAPES):
        shop.create(f"w{number}", query)
    shop.execute(f"SET work_mem = '64kB'; BEGIN ISOLATION LEVEL {level}; {write}")
    first = shop.execute(DRY_RUN)
    assert len(first) == len(SHAPES) + 1
    assert shop.execute(DRY_RUN) == first
    shop.check()
    shop.execute(f"SAVEPOINT s; DELETE FROM sale WHERE id < 50; {DRY_RUN}; ROLLBACK TO s")
    shop.execute(f"UPDATE sale SET amount = -amount WHERE id = 1; {DRY_RUN}; COMMIT")
    shop.check()


def test_it_keeps_no_lock(shop, other):
    shop.create("ranked", SHAPES[1])
    writer = shop.session()
    writer.execute("BEGIN; INSERT INTO sale VALUES (1000, 1, 1); UPDATE customer SET region = 'r1' WHERE id = 2")
    before = shop.execute(LOCKS, [writer.pid])
    assert len(writer.execute(DRY_RUN)) == 2
    assert shop.execute(LOCKS, [writer.pid]) == before
    other.execute("SET lock_timeout = '1s'; INSERT INTO sale VALUES (1001, 1, 1), (1002, 2, 1)")
    writer.execute("COMMIT")
    shop.check()


@pytest.mark.parametrize("setup, write, sqlstate, message", [
    ("CREATE MATERIALIZED VIEW w USING incremental AS SELECT 100 / amount FROM sale",
     "INSERT INTO sale VALUES (1000, 1, 0)", "22012", 'incremental view "w".*division by zero'),
    ("CREATE MATERIALIZED VIEW w USING incremental AS SELECT amount FROM sale; CREATE UNIQUE INDEX ON w (amount)",
     "INSERT INTO sale VALUES (1000, 1, 5)", "23505", 'incremental view "w".*duplicate key'),
    ("ALTER TABLE sale ADD FOREIGN KEY (customer) REFERENCES customer DEFERRABLE INITIALLY DEFERRED",
     "INSERT INTO sale VALUES (1000, 99, 5)", "23503", "violates foreign key"),
    ("""CREATE FUNCTION f(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN n; END';
        CREATE MATERIALIZED VIEW w USING incremental AS SELECT f(amount) FROM sale""",
     "CREATE OR REPLACE FUNCTION f(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1 / (n - 5); END'",
     "22012", "division by zero"),
], ids=["expression", "unique index", "deferred constraint", "rebuild"])
def test_it_raises_what_commit_raises(shop, setup, write, sqlstate, message):
    shop.execute(setup)
    shop.execute(f"BEGIN; {write}; SAVEPOINT s")
    with fails(sqlstate, message):
        shop.execute(DRY_RUN)
    shop.execute("ROLLBACK TO s")
    with fails(sqlstate, message):
        shop.execute("COMMIT")
    shop.check()


def test_the_transaction_can_correct_the_error(shop):
    shop.create("w", "SELECT 100 / amount FROM sale")
    shop.execute("BEGIN; INSERT INTO sale VALUES (1000, 1, 0); SAVEPOINT s")
    with fails("22012", "division by zero"):
        shop.execute(DRY_RUN)
    shop.execute("ROLLBACK TO s; UPDATE sale SET amount = 1 WHERE id = 1000; COMMIT")
    shop.check()


def test_a_failed_run_leaves_no_temporary_file(shop):
    shop.create("w", "SELECT s.id, 100 / amount, repeat(region, 50) FROM sale s JOIN customer c ON c.id = s.customer")
    shop.execute("""SET work_mem = '64kB'; SET ivm.rebuild_threshold = 0; BEGIN;
                    INSERT INTO sale SELECT g, 1, 9000 - g FROM generate_series(1000, 9000) g; SAVEPOINT s""")
    files = []
    for _ in range(3):
        with fails("22012", "division by zero"):
            shop.execute(DRY_RUN)
        files.append(shop.value("ROLLBACK TO s; SELECT count(*) FROM pg_ls_tmpdir()"))
    assert files[2] == files[1] > 0
    shop.execute("DELETE FROM sale WHERE amount = 0; COMMIT")
    shop.check()


def test_a_writer_that_waited_for_it_goes_on_though_a_partition_was_busy(shop):
    """With a busy partition, maintenance runs in a subtransaction of its own. The log is written after that."""
    shop.execute("""
        CREATE TABLE rate (customer int, percent int) PARTITION BY LIST (customer);
        CREATE TABLE rate_1 PARTITION OF rate FOR VALUES IN (1);
        CREATE TABLE event (id int);
        CREATE MATERIALIZED VIEW events USING incremental_deferred AS SELECT count(id) FROM event;
        CREATE FUNCTION held(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN IF n = 777 THEN PERFORM pg_sleep(0.5); END IF; RETURN n; END'""")
    shop.create("refunds", """SELECT n, percent FROM rate
        JOIN (SELECT customer, count(*) AS n FROM sale WHERE amount < 0 GROUP BY customer) s USING (customer)""")
    shop.create("slow", "SELECT held(amount) FROM sale")
    tester, writer, holder = shop.session(), shop.session(), shop.session()
    for session, sale in (tester, 1000), (writer, 1001):
        session.execute(f"INSERT INTO sale VALUES ({sale}, 1, 1)")
    holder.execute("BEGIN; LOCK rate_1")
    tester.execute("""BEGIN; INSERT INTO sale VALUES (1002, 1, 777);
                      INSERT INTO event SELECT generate_series(1, 100000)""")
    rehearsing = shop.start_blocked(tester, DRY_RUN, wait="Timeout")
    writer.execute("SET lock_timeout = '10s'; INSERT INTO sale VALUES (1003, 1, 1)")
    assert "v" in [view for view, _, _ in rehearsing.result()]
    holder.execute("ROLLBACK")
    tester.execute("COMMIT")
    shop.check("v", "refunds")


def test_it_includes_the_writes_of_deferred_triggers_and_leaves_them_pending(shop):
    shop.execute("""
        CREATE TABLE audit (sale int);
        CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO audit VALUES (NEW.id); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER audit AFTER INSERT ON sale INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION audit()""")
    shop.create("audited", "SELECT count(*) FROM audit")
    shop.execute("BEGIN; INSERT INTO sale VALUES (1000, 1, 1)")
    assert shop.execute(DRY_RUN) == [("v", 1, 2), ("audited", 1, 2)]
    shop.execute("INSERT INTO sale VALUES (1001, 1, 1)")
    assert shop.execute("TABLE audit") == []
    shop.execute("COMMIT")
    assert shop.execute("TABLE audited") == [(2,)]


def test_a_deferred_view_gets_each_change_once(shop):
    shop.execute("""CREATE MATERIALIZED VIEW late USING incremental_deferred AS SELECT count(*) FROM sale;
                    CREATE MATERIALIZED VIEW later USING incremental_deferred AS SELECT sum(n) FROM v;
                    SELECT ivm.set_lag('late', NULL), ivm.set_lag('later', NULL)""")
    shop.execute("BEGIN; INSERT INTO sale VALUES (1000, 1, 1)")
    assert shop.execute(DRY_RUN) == [("v", 1, 2)]
    # This refresh reads an immediate view that is yet to change, so it waits for the commit.
    shop.execute("SELECT ivm.refresh('later')")
    assert shop.execute(DRY_RUN) == [("v", 1, 2), ("later", 2, 2)]
    shop.execute("COMMIT")
    assert shop.execute("TABLE later") == [(101,)]
    shop.execute("SELECT ivm.refresh('late')")
    shop.check()


def test_a_writer_who_may_not_read_the_view_learns_nothing_of_it(shop):
    shop.create("w", "SELECT region::int FROM sale s JOIN customer c ON c.id = s.customer WHERE amount < 0")
    shop.execute("GRANT INSERT ON sale TO alice; GRANT SELECT ON w TO alice")
    alice = shop.session("alice")
    alice.execute("BEGIN; INSERT INTO sale VALUES (1000, 1, 1)")
    assert alice.execute(DRY_RUN) == [("w", 1, 0)]
    alice.execute("INSERT INTO sale VALUES (1001, 1, -1)")
    with fails("22P02", "the server log has the message") as caught:
        alice.execute(DRY_RUN)
    assert "r1" not in str(caught.value)


def test_it_is_refused_inside_a_write_and_inside_maintenance(shop):
    with fails("55006", 'while a statement is writing "sale"'):
        shop.execute("""INSERT INTO sale VALUES (1000, 1, 1);
                        INSERT INTO sale VALUES (1001, 1, (SELECT count(*) FROM ivm.dry_run()))""")
    shop.execute("""CREATE FUNCTION inner_run(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
                    AS 'BEGIN IF n < 0 THEN PERFORM ivm.dry_run(); END IF; RETURN n; END'""")
    shop.create("w", "SELECT inner_run(amount) FROM sale")
    with fails("42501", "security-restricted"):
        shop.execute("INSERT INTO sale VALUES (1000, 1, -1)")
    shop.check()
