"""A database with deferred views, and what their tests share with those of the change feed."""

import itertools
import re
import shutil
from collections import Counter
from contextlib import contextmanager

from operations import database
from operations.database import wait_until
from support.cluster import PATIENCE_SECONDS, Cluster

WORKERS = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'ivm worker' AND datname = current_database()"
# gate(x) is x, but not while a session holds advisory lock 1.
GATE = """
CREATE FUNCTION gate(x bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  WHILE NOT pg_try_advisory_lock_shared(1) LOOP PERFORM pg_sleep(0.01); END LOOP;
  PERFORM pg_advisory_unlock_shared(1);
  RETURN x;
END $$"""
TROUBLE = re.compile(r".*(?:leak|was not closed|still active|own a lock|deadlock|Segmentation fault|Aborted).*")
numbers = itertools.count()


class Database(database.Database):
    def defer(self, name, query, lag="0", session=None):
        (session or self).execute(f"CREATE MATERIALIZED VIEW {name} USING incremental_deferred AS "
                                  f"{query.replace('%', '%%')}; SELECT ivm.set_lag(%s, %s)", [name, lag])

    def bag(self, query):
        return Counter(row for (row,) in self.execute(f"SELECT x::text FROM ({query}) x"))

    def is_current(self, view):
        return self.bag(f"TABLE {view}") == self.bag(self.value("SELECT rtrim(pg_get_viewdef(%s), ';')", [view]))

    def wait_for(self, *views):
        """Leaves the work to the worker. A stack is listed from the bottom."""
        for view in views:
            wait_until(lambda: self.is_current(view))

    def workers(self):
        return [pid for (pid,) in self.execute(WORKERS)]

    def worker_at_gate(self):
        asleep = WORKERS + " AND wait_event = 'PgSleep'"
        found = []
        wait_until(lambda: found.extend(self.execute(asleep)) or found)
        return found[0][0]

    def dump_without_waiting(self):
        """pg_dump turns lock_timeout off, so `timeout` ends it instead."""
        return self.run(shutil.which("timeout"), PATIENCE_SECONDS, self.cluster.bindir / "pg_dump").stdout

    def log_entries(self):
        self.execute("ANALYZE ivm.log")
        return self.value("SELECT reltuples FROM pg_class WHERE oid = 'ivm.log'::regclass")

    @contextmanager
    def cap(self, size):
        self.cluster.configure({"ivm.max_backlog": size})
        try:
            wait_until(lambda: self.value("SHOW ivm.max_backlog") == size)
            yield
        finally:
            self.cluster.configure({"ivm.max_backlog": "1GB"})


@contextmanager
def server():
    """Every new database has the extension."""
    with Cluster({"autovacuum": "off", "jit": "off"}) as cluster:
        cluster.run("psql", "-Xc", "CREATE EXTENSION ivm; GRANT CREATE ON SCHEMA public TO PUBLIC",
                    "-c", "CREATE ROLE alice LOGIN CREATEDB; CREATE ROLE bob LOGIN", database="template1")
        yield cluster


@contextmanager
def fresh_database(cluster, template="template1"):
    name, logged = f"test{next(numbers)}", len(cluster.log())
    with cluster.session() as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    with Database(cluster, name) as db:
        yield db
    with cluster.session() as admin:
        admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
    trouble = TROUBLE.findall(cluster.log()[logged:])
    assert not trouble, trouble
