"""Incremental views over ordinary materialized views. sql/plain_bases.sql has what one session can show."""

import itertools
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from operations.database import SHOP, TRADE, Database, fails, rows_read
from support.cluster import Cluster
from support.upgrade import pg_upgrade

BASES = """
CREATE MATERIALIZED VIEW sales AS TABLE sale;
CREATE MATERIALIZED VIEW customers AS TABLE customer;
CREATE UNIQUE INDEX ON sales (id);
CREATE INDEX ON sales (customer);
CREATE UNIQUE INDEX ON customers (id);
"""
JOIN = "SELECT region, count(*) AS n, sum(amount) AS total FROM {} s JOIN {} c ON c.id = s.customer GROUP BY region"
REFRESHES = "REFRESH MATERIALIZED VIEW", "REFRESH MATERIALIZED VIEW CONCURRENTLY"


def fill(db):
    db.execute(SHOP + BASES)
    db.create("mixed", JOIN.format("sales", "customer"))
    db.create("both_bases", JOIN.format("sales", "customers"))
    db.create("top", "SELECT max(total) FROM mixed")
    db.execute("CREATE MATERIALIZED VIEW later USING incremental_deferred AS " + JOIN.format("sales", "customers"))
    db.execute("SELECT ivm.set_lag('later', NULL)")


def check(db):
    db.execute("SELECT ivm.refresh('later')")
    db.check()


def check_maintained(db):
    check(db)
    for refresh in REFRESHES:
        before = db.execute("TABLE both_bases ORDER BY 1")
        db.execute(f"{TRADE} {refresh} sales; {refresh} customers")
        assert db.execute("TABLE both_bases ORDER BY 1") != before
        check(db)


@pytest.fixture
def bases(db):
    fill(db)
    return db


def test_a_concurrent_refresh_costs_only_the_rows_that_differ(db):
    db.execute(SHOP + """
        INSERT INTO customer SELECT g, 'r' || g FROM generate_series(11, 5000) g;
        INSERT INTO sale SELECT g, g - 100, g FROM generate_series(101, 5000) g;""" + BASES + "ANALYZE")
    db.create("v", JOIN.format("sales", "customer"))
    db.execute("UPDATE sale SET amount = 0 WHERE id = 4000")
    assert rows_read(db.session(), "customer", "REFRESH MATERIALIZED VIEW CONCURRENTLY sales") < 10
    assert db.status("v", "rebuilds") == 0
    db.check()


@pytest.mark.parametrize("refresh", REFRESHES)
def test_as_the_first_statement_of_a_session_and_in_a_function(bases, refresh):
    bases.execute(f"CREATE FUNCTION job() RETURNS void LANGUAGE sql AS '{refresh} sales'")
    for statement in f"{refresh} sales", "SELECT job()":
        bases.execute(TRADE)
        bases.session().execute(statement)
        check(bases)


def test_inside_another_refresh_of_the_same_base(bases):
    bases.execute("""
        CREATE FUNCTION again() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
          DELETE FROM sale WHERE id = 1;
          IF found THEN REFRESH MATERIALIZED VIEW CONCURRENTLY sales; END IF;
        END $$;
        CREATE EVENT TRIGGER again ON ddl_command_end WHEN TAG IN ('REFRESH MATERIALIZED VIEW')
        EXECUTE FUNCTION again()""")
    bases.execute(TRADE + "REFRESH MATERIALIZED VIEW CONCURRENTLY sales")
    check(bases)


@pytest.mark.parametrize("grant", ["ALTER MATERIALIZED VIEW sales OWNER TO alice", "GRANT MAINTAIN ON sales TO alice"])
def test_by_a_role_without_rights_on_the_views(bases, grant):
    if "MAINTAIN" in grant and int(bases.value("SHOW server_version_num")) < 170000:
        pytest.skip("not applicable: MAINTAIN is new in PostgreSQL 17")
    bases.execute(f"GRANT SELECT ON sale TO alice; {grant}")
    alice = bases.session("alice")
    with fails("42501", "permission denied"):
        alice.execute("TABLE mixed")
    for refresh in *REFRESHES, "REFRESH MATERIALIZED VIEW sales WITH NO DATA; REFRESH MATERIALIZED VIEW":
        bases.execute(TRADE)
        alice.execute(f"{refresh} sales")
        check(bases)


@pytest.mark.parametrize("second", REFRESHES)
@pytest.mark.parametrize("first", REFRESHES)
@pytest.mark.parametrize("then", ["SELECT", "REFRESH MATERIALIZED VIEW customers"])
def test_two_bases_are_refreshed_at_once(bases, first, second, then):
    bases.execute(TRADE)
    one, other = bases.session(), bases.session()
    one.execute(f"BEGIN; {first} sales")
    running = bases.start(other, f"{second} customers")
    bases.wait_until_blocked_or_done(other, running)
    one.execute(f"{then}; COMMIT")
    running.result()
    check(bases)


@pytest.mark.parametrize("command", [
    "REFRESH MATERIALIZED VIEW sales",
    "REFRESH MATERIALIZED VIEW sales WITH NO DATA; REFRESH MATERIALIZED VIEW sales",
    "ALTER MATERIALIZED VIEW sales SET ACCESS METHOD incremental",
])
def test_a_command_that_must_wait_for_a_writer(bases, command):
    writer = bases.session()
    writer.execute(f"BEGIN; LOCK sale; {TRADE}")
    running = bases.start_blocked(bases.session(), command)
    writer.execute("COMMIT")
    running.result()
    check(bases)


@pytest.mark.parametrize("old, new", [("heap", "incremental"), ("incremental", "heap")])
def test_a_refresh_that_waits_for_a_conversion(bases, old, new):
    bases.execute(f"ALTER MATERIALIZED VIEW sales SET ACCESS METHOD {old}")
    bases.execute(TRADE)
    converter = bases.session()
    converter.execute(f"BEGIN; ALTER MATERIALIZED VIEW sales SET ACCESS METHOD {new}")
    running = bases.start_blocked(bases.session(), "REFRESH MATERIALIZED VIEW sales")
    converter.execute("COMMIT")
    running.result()
    assert bases.execute("TABLE sales ORDER BY id") == bases.execute("TABLE sale ORDER BY id")
    check(bases)


def test_refreshes_beside_writers_and_a_reader(bases):
    def write(dice):
        customer = dice.randint(1, 10)
        return dice.choice([f"UPDATE customer SET region = 'r{dice.randrange(4)}' WHERE id = {customer}",
                            f"UPDATE sale SET customer = {customer} WHERE id = {dice.randint(1, 100)}"])

    def refresh(dice):
        return f"{dice.choice(REFRESHES)} {dice.choice(['sales', 'customers'])}"

    def repeat(session, statement, seed):
        dice = random.Random(seed)
        for _ in range(40):
            session.execute(statement(dice))

    with ThreadPoolExecutor(4) as threads:
        jobs = [threads.submit(repeat, bases.session(), statement, seed)
                for seed, statement in enumerate([write, write, refresh, refresh])]
        while not all(job.done() for job in jobs):
            bases.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
            # Holding the base keeps a plain refresh from coming between the two reads of a comparison.
            bases.execute("SELECT FROM sales")
            bases.check("mixed", "top")
            bases.execute("COMMIT")
        for job in jobs:
            job.result()
    check(bases)


@pytest.mark.parametrize("order", itertools.permutations(["low", "middle", "high"]), ids="-".join)
def test_a_chain_is_converted_in_any_order(db, order):
    db.execute(SHOP + f"""
        CREATE MATERIALIZED VIEW low AS SELECT customer, amount FROM sale;
        CREATE MATERIALIZED VIEW middle AS {JOIN.format("low", "customer")};
        CREATE MATERIALIZED VIEW high AS SELECT region, total FROM middle WHERE n > 1""")
    plain = set(order)
    for method, view in itertools.product(["incremental", "heap"], order):
        db.execute(f"{TRADE} ALTER MATERIALIZED VIEW {view} SET ACCESS METHOD {method}")
        plain ^= {view}
        db.execute(TRADE)
        for name in "low", "middle", "high":
            if name in plain:
                db.execute(f"REFRESH MATERIALIZED VIEW {name}")
        db.check("low", "middle", "high")


@pytest.mark.parametrize("populated", [True, False])
@pytest.mark.parametrize("option", ["--single-transaction", "--jobs=4"])
def test_dump_and_restore(bases, new_database, tmp_path, option, populated):
    if not populated:
        bases.execute("REFRESH MATERIALIZED VIEW sales WITH NO DATA")
    target = new_database("template0")
    bases.run("pg_dump", "-Fc", "--no-sync", "-f", tmp_path / "dump")
    assert target.run("pg_restore", "-d", target.name, option, tmp_path / "dump").stderr == ""
    if not populated:
        assert target.status("mixed", "state") == "suspended"
        target.execute("REFRESH MATERIALIZED VIEW sales")
    check_maintained(target)


@pytest.mark.skipif("IVM_OLD_BINDIR" not in os.environ,
                    reason="not applicable: make test-versions runs it, with an older server in IVM_OLD_BINDIR")
def test_pg_upgrade():
    with Cluster(bindir=os.environ["IVM_OLD_BINDIR"]) as old, Cluster() as new:
        with Database(old) as db:
            db.execute("CREATE EXTENSION ivm")
            fill(db)
            db.execute(TRADE + "REFRESH MATERIALIZED VIEW CONCURRENTLY sales")
        pg_upgrade(old, new, "--link")
        with Database(new) as db:
            check_maintained(db)
