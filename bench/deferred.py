"""Writers of one hot group: their throughput beside no view, and the lag of a deferred view."""

import argparse
import bisect
import math
import re
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from support.cluster import PATIENCE_SECONDS, ClusterError

from .measure import percentile, ratio, rounds
from .options import add_common, at_least
from .report import Report, ms
from .server import Database, Failure, Server

SETUP = """CREATE TABLE hit (id bigserial PRIMARY KEY, page int, amount int, at timestamptz DEFAULT clock_timestamp());
    INSERT INTO hit (page, amount) SELECT 1, 0 FROM generate_series(1, {rows})"""
QUERY = "SELECT page, count(*) AS n, sum(amount) AS total FROM hit GROUP BY page"
WRITE = "\\set amount random(1, 100)\nINSERT INTO hit (page, amount) VALUES (1, :amount);\n"
NONE, DEFERRED = "no view", "deferred"
# The first is a table that never changes, so that the reader costs the same everywhere.
CREATE = {NONE: "CREATE TABLE v AS", DEFERRED: "CREATE MATERIALIZED VIEW v USING incremental_deferred AS",
          "immediate": "CREATE MATERIALIZED VIEW v USING incremental AS"}
READ_EVERY = 0.01


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clients", type=at_least(1), default=16)
    parser.add_argument("--rows", type=at_least(1), default=200_000, help="in the group at the start")
    parser.add_argument("--lag", default="1 second", help="for ivm.set_lag")
    parser.add_argument("--turns", type=at_least(1), default=5, help="of each contender, which share --seconds")
    add_common(parser, seconds=25)


def write(server: Server, database: Database, options: argparse.Namespace) -> float:
    limit = f"--time={math.ceil(options.seconds / options.turns)}" if options.seconds else "--transactions=20"
    try:
        output = server.cluster.run("pgbench", "--no-vacuum", "--protocol=prepared", "--file=-", limit,
                                    f"--client={options.clients}", f"--random-seed={abs(options.seed)}",
                                    database=database.name, input=WRITE).stdout
    except ClusterError as error:
        raise Failure(" ".join(str(error).split())) from error
    [rate] = re.findall(r"^tps = ([\d.]+)", output, re.MULTILINE)
    return float(rate)


def turn(server: Server, database: Database, name: str, options: argparse.Namespace) -> tuple[float, list[float]]:
    """The writers' rate, and for a deferred view each write's lag."""
    database.execute(f"{CREATE[name]} {QUERY}")
    if name == DEFERRED:
        database.execute("SELECT ivm.set_lag('v', %s)", [options.lag])
    readings: list[tuple[int, float]] = []

    def read() -> None:
        time.sleep(READ_EVERY)
        readings.extend(database.execute("SELECT n, extract(epoch FROM clock_timestamp())::float8 FROM v"))

    with ThreadPoolExecutor() as pool:
        writers = pool.submit(write, server, database, options)
        while not writers.done():
            read()
    rate = writers.result()
    if name == NONE:
        return rate, []
    rows, deadline = database.value("SELECT count(*) FROM hit"), time.monotonic() + PATIENCE_SECONDS
    while not readings or readings[-1][0] < rows:
        if time.monotonic() > deadline:
            raise Failure("the view did not catch up")
        read()
    database.verify(QUERY)
    if database.counters().rebuilds:
        raise Failure("the view was rebuilt")
    if name != DEFERRED:
        return rate, []
    counts = [count for count, _ in readings]
    written = database.execute("SELECT extract(epoch FROM at)::float8 FROM hit WHERE amount > 0 ORDER BY at")
    return rate, [readings[bisect.bisect_left(counts, count)][1] - at
                  for count, (at,) in enumerate(written, options.rows + 1)]


def run(server: Server, options: argparse.Namespace, report: Report) -> None:
    report.section("One hot group", f"""{options.clients} pgbench clients insert rows of one group, one to a
        transaction, with autovacuum on. The rate is the median of the turns, and so is its ratio to the same turn's
        rate with no view. Only the worker maintains the deferred view, whose lag is set to {options.lag}. A reader
        looks at the view every {ms(READ_EVERY)} ms; the lag of the n-th write lasts until it finds n more rows.""")
    report.table("view", "transactions/s", "of no view", "median lag ms", "99th percentile ms", "longest ms")
    rates: dict[str, list[float]] = {name: [] for name in CREATE}
    lags: dict[str, list[float]] = {name: [] for name in CREATE}
    with report.case("hot group"), server.template(SETUP.format(rows=options.rows)) as template, server.autovacuum():
        for _ in rounds(options.turns, options.seconds, least=options.turns):
            for name in CREATE:
                with server.database(template) as database:
                    rate, own = turn(server, database, name, options)
                rates[name].append(rate)
                lags[name] += own
        for name in CREATE:
            report.row(name, median(rates[name]), median(map(ratio, rates[name], rates[NONE])),
                       *(ms(percentile(lags[name], percent)) for percent in (50, 99, 100) if lags[name]))
