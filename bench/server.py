"""The private server of a benchmark, and timed sessions on its databases."""

import itertools
import os
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import psycopg2

from support.cluster import Cluster, Session

# Everything is in memory and nothing waits for the disk, which would hide the cost of a view.
# JIT only slows these queries.
SETTINGS = {"shared_buffers": "1GB", "work_mem": "64MB", "maintenance_work_mem": "256MB", "random_page_cost": "1.1",
            "jit": "off", "synchronous_commit": "off", "full_page_writes": "off", "max_wal_size": "8GB",
            "checkpoint_timeout": "1h", "autovacuum": "off"}


class Failure(Exception):
    """A case has no figures to show: its view is wrong, say."""


@dataclass(frozen=True)
class Counters:
    """Part of ivm.counters()."""

    seconds: float
    rebuilds: int
    overdeleted: int
    rows_out: int


class Database(Session):
    """A database, and the one session that works in it."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        super().__init__(cluster.dsn(name))
        self.name = name

    def time(self, sql: str) -> float:
        """Seconds for one round trip. Outside BEGIN, its statements are one transaction, and COMMIT is included."""
        with self.connection.cursor() as cursor:
            start = time.perf_counter()
            cursor.execute(sql)
            return time.perf_counter() - start

    @contextmanager
    def deadline(self, seconds: float) -> Iterator[None]:
        """Cancels whatever runs when the time is up. statement_timeout does not cover COMMIT."""
        done = threading.Event()

        def watch() -> None:
            done.wait(seconds)
            while not done.wait(0.1):
                self.connection.cancel()

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield
        except psycopg2.errors.QueryCanceled as error:
            raise Failure(f"not finished after {seconds:g} s") from error
        finally:
            done.set()
            watcher.join()

    def create_view(self, query: str, name: str = "v") -> float:
        return self.time(f"CREATE MATERIALIZED VIEW {name} USING incremental AS {query}")

    def verify(self, query: str, name: str = "v") -> None:
        """Compares a relation with a query as bags, without the help of the extension."""
        wrong = self.value(f"""WITH actual AS MATERIALIZED (TABLE {name}), expected AS MATERIALIZED ({query})
            SELECT count(*) FROM ((TABLE actual EXCEPT ALL TABLE expected)
                UNION ALL (TABLE expected EXCEPT ALL TABLE actual)) difference""")
        if wrong:
            raise Failure(f"{name} differs from its query in {wrong} rows")

    def counters(self, name: str = "v") -> Counters:
        [row] = self.execute("SELECT extract(epoch FROM total_time)::float8, rebuilds, overdeleted, rows_out "
                             "FROM ivm.counters(%s)", [name])
        return Counters(*row)


class Server:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._numbers = itertools.count()

    def value(self, sql: str) -> object:
        with self.cluster.session() as session:
            return session.value(sql)

    @contextmanager
    def _turned_on(self, *settings: str) -> Iterator[None]:
        before = {name: self.value(f"SHOW {name}") for name in settings}
        self.cluster.configure(dict.fromkeys(settings, "on"))
        try:
            yield
        finally:
            self.cluster.configure(before)

    def autovacuum(self) -> AbstractContextManager[None]:
        return self._turned_on("autovacuum")

    def durable(self) -> AbstractContextManager[None]:
        os.sync()  # Otherwise the kernel writes the fresh databases out during the measurement.
        return self._turned_on("fsync", "synchronous_commit")

    @contextmanager
    def database(self, template: str = "template0") -> Iterator[Database]:
        """A new database, dropped afterwards."""
        name = f"bench{next(self._numbers)}"
        with self.cluster.session() as admin:
            admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
            try:
                with Database(self.cluster, name) as database:
                    yield database
            finally:
                # DROP DATABASE would nap for 100 ms if the session's backend had yet to exit.
                time.sleep(0.01)
                admin.execute(f"DROP DATABASE {name} WITH (FORCE)")

    @contextmanager
    def template(self, setup: str) -> Iterator[str]:
        """Loads a database once, and gives its name, for database() to copy."""
        with self.database() as database:
            database.execute("CREATE EXTENSION ivm")
            database.execute(setup)
            database.execute("VACUUM (FREEZE, ANALYZE)")
            database.close()
            yield database.name
