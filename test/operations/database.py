"""A database with incremental views, and the checks that the tests of operations share."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg2
import pytest

from support.cluster import PATIENCE_SECONDS, SUPERUSER

SHOP = """
CREATE TABLE customer (id int PRIMARY KEY, region text, spare int);
CREATE TABLE sale (id int PRIMARY KEY, customer int, amount int, note text);
CREATE INDEX ON sale (customer);
INSERT INTO customer SELECT g, 'r' || g % 3, g FROM generate_series(1, 10) g;
INSERT INTO sale SELECT g, g % 10 + 1, g, 'n' FROM generate_series(1, 100) g;
"""
BY_REGION = """SELECT region, count(*) AS n, sum(amount) AS total, max(amount) AS top
               FROM sale s JOIN customer c ON c.id = s.customer GROUP BY region"""
# Changes both tables, and takes the largest sale from its group.
TRADE = """
INSERT INTO sale (id, customer, amount) SELECT max(id) + 1, 2, 7 FROM sale;
DELETE FROM sale WHERE amount = (SELECT max(amount) FROM sale);
UPDATE customer SET region = region || '+' WHERE id = 3;
"""

LEFTOVERS = """
SELECT relname::text FROM pg_class WHERE relnamespace <> 'pg_catalog'::regnamespace AND relname LIKE '%ivm%'
UNION ALL SELECT relname FROM pg_class WHERE relkind = 'm' AND relnamespace::regnamespace::text <> 'ivm'
UNION ALL SELECT tgname || ' on ' || tgrelid::regclass FROM pg_trigger WHERE tgname LIKE 'ivm%'
UNION ALL SELECT 'label of ' || objoid FROM pg_seclabel
"""


class Database:
    """Runs SQL in a session of the superuser, and opens further sessions."""

    def __init__(self, cluster, name="postgres"):
        self.cluster, self.name = cluster, name
        self._sessions = []
        self._threads = ThreadPoolExecutor(8)
        self._own = self.session()
        self.execute, self.value = self._own.execute, self._own.value

    def session(self, user=SUPERUSER):
        session = self.cluster.session(self.name, user)
        self._sessions.append(session)
        session.pid = session.value("SET lock_timeout = '20s'; SELECT pg_backend_pid()")
        return session

    def run(self, program, *arguments, **options):
        return self.cluster.run(program, *arguments, database=self.name, **options)

    def create(self, name, query, session=None):
        (session or self).execute(f"CREATE MATERIALIZED VIEW {name} USING incremental AS {query}")

    def check(self, *views, session=None):
        """Each view, by default every one, must return the rows of its query."""
        session = session or self
        views = views or [name for (name,) in session.execute("SELECT view::text FROM ivm.views")]
        assert views
        for view in views:
            query = session.value("SELECT pg_get_viewdef(%s::regclass)", [view]).rstrip(";")
            stored, wanted = (Counter(session.execute(f"SELECT whole_row::text FROM ({source}) whole_row"))
                              for source in (f"TABLE {view}", query))
            assert stored == wanted, view

    def status(self, view, column):
        return self.value(f"SELECT {column} FROM ivm.views WHERE view = %s::regclass", [view])

    def leftovers(self):
        return [name for (name,) in self.execute(LEFTOVERS)]

    def start(self, session, sql):
        """Run SQL in the background. Returns its future."""
        return self._threads.submit(session.execute, sql)

    def start_blocked(self, session, sql, wait="Lock"):
        """The same, but return only when it waits."""
        future = self.start(session, sql)
        self.wait_until_blocked_or_done(session, future, wait)
        assert not future.done(), future.exception()
        return future

    def backing_table(self, view):
        """The name of the view's only backing table."""
        return self.value("SELECT objid::regclass::text FROM pg_depend JOIN pg_class c ON c.oid = objid "
                          "WHERE refobjid = %s::regclass AND classid = c.tableoid AND relkind = 'm'", [view])

    def wait_until_blocked_or_done(self, session, future, wait="Lock"):
        wait_until(lambda: future.done() or self.execute(
            "SELECT FROM pg_stat_activity WHERE pid = %s AND wait_event_type = %s", [session.pid, wait]))

    def close(self):
        for session in self._sessions:
            if not session.connection.closed and self.cluster.running:
                session.connection.cancel()
            session.close()
        self._threads.shutdown()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


@contextmanager
def fails(sqlstate, pattern):
    """The block must raise this error. The pattern may match the message or the hint."""
    with pytest.raises(psycopg2.Error, match="(?s)" + pattern) as caught:
        yield caught
    assert caught.value.pgcode == sqlstate


def rows_read(session, table, sql):
    """How many rows of the table and its partitions the SQL reads, with the maintenance at its commit."""
    def total():
        session.execute("SELECT pg_stat_force_next_flush()")
        return session.value("""
            SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_user_tables
            WHERE relid = %(t)s::regclass OR relid IN (SELECT relid FROM pg_partition_tree(%(t)s))""", {"t": table})

    before = total()
    session.execute(sql)
    return total() - before
