"""A view of the last 24 hours beside the same view with a fixed window: reads, writes, and the worker when idle."""

import argparse
import math
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from support.cluster import ClusterError

from .measure import ratio, rounds
from .options import add_common, at_least
from .report import Report, us
from .server import Database, Failure, Server

DAYS = 2
SETUP = """CREATE TABLE hit (id bigserial PRIMARY KEY, page int, amount int, at timestamptz NOT NULL DEFAULT now());
    INSERT INTO hit (page, amount, at)
    SELECT i % {pages}, i % 100, now() - interval '{days} days' * (1 - i::float8 / {rows})
    FROM generate_series(1, {rows}) i;
    CREATE INDEX ON hit (at)"""
QUERY = "SELECT page, count(*) AS n, sum(amount) AS total FROM hit WHERE at > {start} GROUP BY page"
PAGE = "\\set page random(0, {pages} - 1)\n"
READ = PAGE + "SELECT n, total FROM v WHERE page = :page;\n"
WRITE = PAGE + "INSERT INTO hit (page, amount) VALUES (:page, 1);\n"
WINDOWS = ("1 hour", "24 hours")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=at_least(1), default=10_000_000, help=f"spread evenly over {DAYS} days")
    parser.add_argument("--pages", type=at_least(1), default=1000, help="the number of groups")
    parser.add_argument("--turns", type=at_least(1), default=5, help="of each contender")
    add_common(parser, seconds=2)


class Contest:
    def __init__(self, server: Server, database: Database, options: argparse.Namespace) -> None:
        self.server, self.database, self.options = server, database, options

    def pgbench(self, script: str, *arguments: str) -> float:
        """Seconds for one transaction of one client."""
        seconds = self.options.seconds
        limit = f"--time={math.ceil(seconds)}" if seconds else "--transactions=3"
        try:
            output = self.server.cluster.run("pgbench", "--no-vacuum", "--file=-", limit, *arguments,
                                             f"--random-seed={abs(self.options.seed)}", database=self.database.name,
                                             input=script.format(pages=self.options.pages)).stdout
        except ClusterError as error:
            raise Failure(" ".join(str(error).split())) from error
        [rate] = re.findall(r"^tps = ([\d.]+)", output, re.MULTILINE)
        return 1 / float(rate)

    def read_beside_inserts(self, protocol: str) -> float:
        """Rows arrive as fast as the oldest leave the window."""
        rate = max(self.options.rows / (DAYS * 86400), 20)
        with ThreadPoolExecutor() as pool:
            inserts = pool.submit(self.pgbench, WRITE, f"--rate={rate}")
            seconds = self.pgbench(READ, f"--protocol={protocol}")
        inserts.result()
        return seconds

    def worker_seconds(self) -> float:
        """The processor time that the worker has used."""
        total = 0
        for (pid,) in self.database.execute("SELECT pid FROM pg_stat_activity WHERE backend_type = 'ivm worker'"):
            total += int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])
        return total / 1e9

    def idle_share(self) -> float:
        before, start = self.worker_seconds(), time.monotonic()
        time.sleep(self.options.seconds)
        return ratio(self.worker_seconds() - before, time.monotonic() - start)

    def turn(self, start: str, moving: bool) -> list[float]:
        query = QUERY.format(start=start)
        self.database.create_view(query)
        self.database.execute("CREATE INDEX ON v (page); ANALYZE v")
        # The worker starts, and plans its queries.
        time.sleep(self.options.seconds)
        figures = [self.read_beside_inserts("prepared"), self.read_beside_inserts("simple"),
                   self.idle_share() if moving else 0, self.pgbench(WRITE, "--protocol=prepared")]
        self.database.verify(query)
        self.database.execute("DROP MATERIALIZED VIEW v")
        return figures


def run(server: Server, options: argparse.Namespace, report: Report) -> None:
    report.section("A window that ends now", f"""{options.rows:,} rows in {options.pages:,} groups cover {DAYS} days.
        The moving view counts those after now() minus the window, and the fixed one those after a constant. Times are
        of one pgbench client, with the round trip, and reads run beside steady inserts. Each figure is the median of
        the turns. The last column is the worker's share of one of the {os.cpu_count()} cores while nobody reads or
        writes, and rows keep leaving the window.""")
    report.table("window", "operation", "fixed µs", "moving µs", "ratio", "idle worker %")
    with server.database() as database:
        database.execute("CREATE EXTENSION ivm")
        database.execute(SETUP.format(rows=options.rows, pages=options.pages, days=DAYS))
        database.execute("VACUUM (FREEZE, ANALYZE)")
        contest = Contest(server, database, options)
        for window in WINDOWS:
            with report.case(window):
                turns = []
                for _ in rounds(options.turns, options.seconds, least=options.turns):
                    constant = database.value("SELECT quote_literal(now() - %s::interval)", [window])
                    turns.append((contest.turn(constant, False), contest.turn(f"now() - interval '{window}'", True)))
                idle = 100 * median(moving[2] for _, moving in turns)
                for name, i in (("point read, prepared", 0), ("point read, as text", 1), ("insert", 3)):
                    report.row(window, name, us(median(fixed[i] for fixed, _ in turns)),
                               us(median(moving[i] for _, moving in turns)),
                               median(ratio(moving[i], fixed[i]) for fixed, moving in turns), idle if i == 0 else "")
