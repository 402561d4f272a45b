"""Contenders: copies of one database, each keeping the relation v in its own way, which take turns."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from ..measure import rounds
from ..report import Report
from ..server import Database, Server
from .tables import ROWS_PER_GROUP
from .triggers import by_hand

NONE, TRIGGER, IVM, PG_IVM = "no view", "trigger", "ivm", "pg_ivm"
OWN_RELATIONS = "SELECT string_agg(oid::regclass::text, ', ') FROM pg_class WHERE relkind IN ('r', 'm') AND oid > 16383"


def _create(database: Database, contender: str, query: str) -> None:
    if contender == IVM:
        # The default is just the size of our groups, so a random sample would decide on partial aggregates.
        database.execute(f"SET ivm.partial_fan_out = {10 * ROWS_PER_GROUP}")
        database.create_view(query)
    elif contender == TRIGGER:
        database.execute(by_hand(query))
    elif contender == PG_IVM:
        # Its schema depends on its version, and it adds columns of its own.
        database.execute("CREATE EXTENSION pg_ivm; SET search_path = public, pgivm")
        database.execute("SELECT create_immv('immv', %s)", [query])
        columns = database.value("SELECT string_agg(attname, ', ' ORDER BY attnum) FROM pg_attribute WHERE attrelid ="
                                 " 'immv'::regclass AND attnum > 0 AND NOT starts_with(attname, '__ivm')")
        database.execute(f"CREATE VIEW v AS SELECT {columns} FROM immv")


@contextmanager
def _on_one_core(databases: Sequence[Database]) -> Iterator[None]:
    """Whether a backend shares the client's core changes a round trip by more than a view does."""
    cores = os.sched_getaffinity(0)
    processes = [0, *(database.connection.get_backend_pid() for database in databases)]
    for process in processes:
        os.sched_setaffinity(process, {max(cores)})
    try:
        yield
    finally:
        for process in processes:
            with suppress(ProcessLookupError):
                os.sched_setaffinity(process, cores)


@dataclass
class Contest:
    """What every case is given."""

    server: Server
    report: Report
    template: str
    rows: int
    seed: int
    seconds: float
    clients: int
    updates: int
    chart: Path | None

    @property
    def groups(self) -> int:
        return self.rows // ROWS_PER_GROUP

    def everyone(self) -> list[str]:
        has_pg_ivm = self.server.value("SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'pg_ivm')")
        return [NONE, TRIGGER, IVM] + [PG_IVM] * bool(has_pg_ivm)

    @contextmanager
    def databases(self, query: str, contenders: Sequence[str] = (NONE, IVM),
                  setup: str = "") -> Iterator[list[Database]]:
        """A database for each contender. Afterwards, each view must equal its query."""
        with ExitStack() as stack:
            databases = [stack.enter_context(self.server.database(self.template)) for _ in contenders]
            for database, contender in zip(databases, contenders):
                if setup:
                    database.execute(setup)
                _create(database, contender, query)
                database.execute("VACUUM ANALYZE " + database.value(OWN_RELATIONS))
                database.execute("SELECT count(*) FROM fact")
            yield databases
            for database, contender in zip(databases, contenders):
                if contender != NONE:
                    database.verify(query)

    def take_turns(self, databases: Sequence[Database], statements: Callable[[int], list[str]]) -> list[float]:
        """Each database's median time for a statement. All get the same ones, round by round; round 0 only warms."""
        samples: dict[Database, list[float]] = {database: [] for database in databases}
        with _on_one_core(databases):
            for number in rounds(41, self.seconds, least=4):
                work = statements(number)
                first = number % len(databases)
                for database in [*databases[first:], *databases[:first]]:
                    samples[database].append(median(database.time(sql) for sql in work))
        return [median(times[1:] or times) for times in samples.values()]
