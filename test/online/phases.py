"""Holds an online build in each of its phases, and tells what it has left behind."""

from contextlib import contextmanager

from deferred.database import GATE
from operations.database import wait_until

OLD = "SELECT customer, count(*) AS n, sum(amount) AS total FROM sale GROUP BY customer"
# It reads a table that has no triggers yet. Computing it stops at the gate, and catching up at a sale of 777.
NEW = """SELECT customer, count(*) AS n,
           sum(CASE amount WHEN 1 THEN gate(amount) WHEN 777 THEN late_gate(amount) ELSE amount + 1 END::int) AS total,
           max(region) AS region
         FROM sale JOIN customer c ON c.id = customer GROUP BY customer"""
ABOVE = "SELECT sum(n) AS n, sum(total) AS total FROM v"
PHASES = "triggers", "writers", "computing", "catching up", "switch"
SHOWN = {"triggers": "waiting for writers", "writers": "waiting for writers", "computing": "computing",
         "catching up": "catching up", "switch": "waiting to switch"}
LEFT_BEHIND = r"""
SELECT relname::text FROM pg_class WHERE relname LIKE '%ivmtwin%'
UNION ALL SELECT 'position' FROM ivm.positions WHERE view NOT IN (SELECT view FROM ivm.views) OR name LIKE '\000%'"""


def prepare(db, method="incremental", query=OLD):
    db.execute(GATE)
    db.execute(GATE.replace("gate", "late_gate").replace("(1)", "(2)"))
    db.execute(f"CREATE MATERIALIZED VIEW v USING {method} AS {query}")
    db.create("above", ABOVE)


def phase_of(db):
    return [phase for (phase,) in db.execute("SELECT phase FROM ivm.progress WHERE view = 'v'::regclass")]


@contextmanager
def held(db, phase, sql=f"CALL ivm.replace('v', $${NEW}$$)"):
    """Gives the building session and its future. The build goes on when the block ends."""
    builder, holder = db.session(), db.session()
    holder.execute({"triggers": "BEGIN; UPDATE customer SET region = 'held' WHERE id = 10",
                    "writers": "BEGIN; UPDATE sale SET amount = 5 WHERE id = 100",
                    "computing": "SELECT pg_advisory_lock(1)",
                    "catching up": "SELECT pg_advisory_lock(1), pg_advisory_lock(2)",
                    "switch": "BEGIN; TABLE v"}[phase])
    future = db.start_blocked(builder, sql, "Timeout" if phase in ("computing", "catching up") else "Lock")
    if phase == "catching up":
        db.execute("UPDATE sale SET amount = 777 WHERE id = 99")
        holder.execute("SELECT pg_advisory_unlock(1)")
    wait_until(lambda: phase_of(db) == [SHOWN[phase]])
    wait_until(lambda: db.execute("SELECT FROM pg_stat_activity WHERE pid = %s AND wait_event IN ('virtualxid', "
                                  "'PgSleep')", [builder.pid]))
    yield builder, future
    if not holder.connection.closed and db.cluster.running:
        holder.execute("SELECT pg_advisory_unlock_all(); COMMIT")


def write(session, number):
    """It fails if it has to queue."""
    session.execute(f"""SET lock_timeout = '2s'; INSERT INTO sale VALUES ({1000 + number}, {number % 9 + 1}, 8);
                        DELETE FROM sale WHERE id = {number + 2};
                        UPDATE customer SET region = region || '+' WHERE id = {number % 9 + 1}""")


def check(db, query):
    db.execute("SELECT ivm.refresh('v')")
    assert db.bag("TABLE v") == db.bag(query)
    assert db.bag("TABLE above") == db.bag(ABOVE)


def left_behind(db):
    return [name for (name,) in db.execute(LEFT_BEHIND)]
