"""Under load, every view shows one past moment, whoever maintains it and whichever mode it has."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from operations.database import wait_until

# Each transaction moves money from one table to the other, so the two sums cancel at every moment and at no other.
BOOKS = """
CREATE TABLE debit (account int, amount int);
CREATE TABLE credit (account int, amount int);
CREATE INDEX ON debit (account);
CREATE INDEX ON credit (account);
INSERT INTO debit VALUES (0, 1);
INSERT INTO credit VALUES (0, 1)"""
BALANCE = """SELECT (SELECT sum(amount) FROM {debit}) AS debit, (SELECT sum(amount) FROM {credit}) AS credit"""


@contextmanager
def transfers(db, writers=3):
    done = threading.Event()

    def write(session, rng):
        while not done.wait(0.002):
            amount = rng.randint(1, 9)
            session.execute(f"BEGIN; INSERT INTO debit VALUES ({rng.randrange(5)}, {amount})")
            session.execute(f"INSERT INTO credit VALUES ({rng.randrange(5)}, {amount}); COMMIT")

    with ThreadPoolExecutor(writers) as pool:
        running = [pool.submit(write, db.session(), random.Random(number)) for number in range(writers)]
        try:
            yield
        finally:
            done.set()
    for writer in running:
        writer.result()


def balanced(db, view):
    [(debit, credit)] = db.execute(f"TABLE {view}")
    assert debit == credit
    return debit


def test_views_and_stacks_show_one_moment(db):
    db.execute(BOOKS)
    db.defer("flat", BALANCE.format(debit="debit", credit="credit"))
    db.defer("debits", "SELECT account, sum(amount) AS amount FROM debit GROUP BY 1")
    db.create("credits", "SELECT account, sum(amount) AS amount FROM credit GROUP BY 1")
    db.defer("stacked", BALANCE.format(debit="debits", credit="credit"))
    db.defer("mixed", BALANCE.format(debit="debits", credit="credits"), lag=None)
    db.create("above", "SELECT * FROM stacked")
    seen = {view: set() for view in ("flat", "stacked", "mixed", "above")}

    def look():
        db.execute("SELECT ivm.refresh('mixed')")
        for view, sums in seen.items():
            sums.add(balanced(db, view))
        assert db.value("SELECT a.debit = s.debit FROM above a, stacked s")
        return min(map(len, seen.values())) > 15

    with transfers(db):
        wait_until(look)
    db.execute("SELECT ivm.refresh('mixed')")
    db.wait_for("flat", "stacked")
    db.check()
    assert db.value("SELECT sum(rebuilds) FROM ivm.views") == 0


def test_switching_modes_and_refreshing_under_load(db):
    db.execute(BOOKS)
    db.defer("v", BALANCE.format(debit="debit", credit="credit"))
    db.execute("CREATE UNIQUE INDEX ON v (debit)")
    db.defer("above", "SELECT * FROM v")
    oid = db.value("SELECT 'v'::regclass::oid")
    with transfers(db):
        for command in ["ALTER MATERIALIZED VIEW v SET ACCESS METHOD incremental",
                        "ALTER MATERIALIZED VIEW v SET ACCESS METHOD incremental_deferred",
                        "REFRESH MATERIALIZED VIEW v", "REFRESH MATERIALIZED VIEW CONCURRENTLY v"] * 3:
            db.execute(command)
            start = balanced(db, "v")
            wait_until(lambda: balanced(db, "above") > start)
    db.wait_for("v", "above")
    assert db.value("SELECT 'v'::regclass::oid") == oid
