"""Building and replacing a view under writers: how long it takes, and how long the slowest write takes meanwhile."""

import argparse
import itertools
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median

from .measure import rounds
from .options import add_cases, add_common, at_least
from .report import Report, ms
from .server import Database, Server

SETUP = """CREATE TABLE dim (id int PRIMARY KEY, name text);
    CREATE TABLE fact (id int PRIMARY KEY, dim int, amount int);
    INSERT INTO dim SELECT g, 'name ' || g % 100 FROM generate_series(0, 9999) g;
    INSERT INTO fact SELECT g, g % 10000, g % 1000 FROM generate_series(1, {rows}) g;
    CREATE INDEX ON fact (dim)"""
GROUPS = "SELECT dim, count(*) AS n, sum({}) AS total{} FROM fact GROUP BY dim"
JOIN = "SELECT fact.id, name, amount{} FROM fact JOIN dim ON dim.id = fact.dim"
# Each view's query, and the one that replaces it.
CASES = {
    "aggregate": (GROUPS.format("amount", ""), GROUPS.format("amount", ", max(amount) AS top")),
    "join": (JOIN.format(""), JOIN.format(", amount * 2 AS twice")),
    "stack": (GROUPS.format("amount", ""), GROUPS.format("amount + 1", "")),
    "large-stack": (JOIN.format(""), JOIN.format(" + 1 AS amount")),
}
# The query of the immediate view above, in the cases that have one.
ABOVE = {"stack": "SELECT dim % 100 AS bucket, sum(total) AS total FROM v GROUP BY 1",
         "large-stack": "SELECT id, amount FROM v WHERE amount % 2 = 0"}
# So that the writers have met the view's new form before they are stopped.
AFTERMATH_SECONDS = 0.2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=at_least(1), default=5_000_000)
    parser.add_argument("--clients", type=at_least(1), default=8)
    parser.add_argument("--pause", type=at_least(0, float), default=10, help="ms between a client's writes")
    add_cases(parser, CASES)
    add_common(parser, seconds=600)


@contextmanager
def writers(server: Server, database: Database, options: argparse.Namespace) -> Iterator[list[float]]:
    """Clients that each change one row to a transaction. The list gets the time of each write."""
    times: list[float] = []
    started, stop = threading.Barrier(options.clients + 1), threading.Event()
    ids = itertools.count(database.value("SELECT max(id) + 1 FROM fact"))

    def write(number: int) -> None:
        rng = random.Random(options.seed + number)
        with Database(server.cluster, database.name) as session:
            session.execute("UPDATE fact SET amount = amount + 1 WHERE id = 1")
            started.wait()
            while not stop.wait(options.pause / 1000):
                row = rng.randint(1, options.rows)
                times.append(session.time(rng.choice([
                    f"INSERT INTO fact VALUES ({next(ids)}, {row % 10000}, {row % 1000})",
                    f"UPDATE fact SET amount = amount + 1 WHERE id = {row}", f"DELETE FROM fact WHERE id = {row}"])))

    with ThreadPoolExecutor(options.clients) as pool:
        clients = [pool.submit(write, number) for number in range(options.clients)]
        try:
            started.wait()
            yield times
            time.sleep(AFTERMATH_SECONDS)
        finally:
            stop.set()
        for client in clients:
            client.result()


def turn(server: Server, database: Database, name: str, options: argparse.Namespace) -> dict[str, list[float]]:
    """For each command its seconds, the longest write meanwhile, and the writes in a second."""
    first, second = CASES[name]
    results = {}

    def measure(label: str, sql: str, query: str) -> None:
        with writers(server, database, options) as times:
            seconds = database.time(sql)
        results[label] = [seconds, max(times, default=0), len(times) / (seconds + AFTERMATH_SECONDS)]
        database.verify(query)
        if database.value("SELECT to_regclass('above')"):
            database.verify(ABOVE[name], "above")

    def create(query: str) -> None:
        database.execute(f"DROP MATERIALIZED VIEW IF EXISTS v; CREATE MATERIALIZED VIEW v USING incremental AS {query} "
                         "WITH NO DATA")

    if name in ABOVE:
        database.create_view(second, "v")
        database.create_view(ABOVE[name], "above")
        measure("blocking replace", f"BEGIN; CALL ivm.replace('v', '{first}'); COMMIT", first)
    else:
        create(second)
        measure("blocking replace", "REFRESH MATERIALIZED VIEW v", second)
        create(first)
    measure("REFRESH", "REFRESH MATERIALIZED VIEW v", first)
    if name not in ABOVE:
        create(first)
    measure("ivm.build", "CALL ivm.build('v')", first)
    measure("ivm.replace", f"CALL ivm.replace('v', '{second}')", second)
    return results


def run(server: Server, options: argparse.Namespace, report: Report) -> None:
    report.section("Online builds", f"""{options.clients} clients insert, update and delete single rows of a table of
        {options.rows:,}, and pause for {options.pause:g} ms after each. REFRESH is the blocking build of the same
        query. ivm.replace adds a column. In the stacks, the view is populated and has an immediate view above it, and
        ivm.replace changes all of its rows, which is compared with the same call in a transaction block. The
        longest write is that of all turns, and the other figures are medians of up to three.""")
    report.table("view", "command", "seconds", "of blocking", "longest write, ms", "writes/s")
    with server.template(SETUP.format(rows=options.rows)) as template:
        for name in options.cases:
            with report.case(name):
                turns = []
                for _ in rounds(3, options.seconds / len(options.cases), least=1):
                    with server.database(template) as database:
                        turns.append(turn(server, database, name, options))
                for label, blocking in {"REFRESH": "REFRESH", "ivm.build": "REFRESH",
                                        "ivm.replace": "blocking replace"}.items():
                    report.row(name, label, median(own[label][0] for own in turns),
                               median(own[label][0] / own[blocking][0] for own in turns),
                               ms(max(own[label][1] for own in turns)), median(own[label][2] for own in turns))
