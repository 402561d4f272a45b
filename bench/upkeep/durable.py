"""Concurrent writers whose commits wait for the disk, on many groups and on one."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from ..measure import ratio, rounds
from ..report import us
from ..server import Database
from .contest import IVM, NONE, TRIGGER, Contest
from .load import SIZE, WINDOWS, throughput
from .tables import AGGREGATE, JOIN

ONE_GROUP = "UPDATE fact SET grp = 0"
PLAIN = f"CREATE MATERIALIZED VIEW plain AS {AGGREGATE}"


def _script(contest: Contest, pause: str = "") -> str:
    return (f"\\set id random(0, {contest.rows - 1})\n"
            f"BEGIN;\nUPDATE fact SET val = val + 1 WHERE id = :id;\n{pause}COMMIT;\n")


def _limits(contest: Contest, seconds: float) -> list[str]:
    return [f"--client={2 * contest.clients}", "--jobs=2", f"--random-seed={abs(contest.seed)}",
            f"--time={math.ceil(seconds)}" if contest.seconds else "--transactions=5"]


def writers(contest: Contest) -> None:
    report, contenders = contest.report, [NONE, TRIGGER, IVM]
    report.section("Durable commits", f"""Transactions a second from {2 * contest.clients} pgbench clients that each
        update a random row, with fsync and synchronous_commit on. With many groups, a transaction stays open for 1 ms
        after its write. A share is the median, over seven turns, of the ratio to the same turn's rate with no view.""")
    report.table("view", *contenders, *(f"{name} / no view" for name in contenders[1:]))
    for name, query, setup, pause in [("one group", AGGREGATE, ONE_GROUP, ""),
                                      ("many groups", AGGREGATE, "", "\\sleep 1 ms\n"),
                                      ("join", JOIN, "CREATE INDEX ON fact (grp)", "\\sleep 1 ms\n")]:
        with report.case(name), contest.databases(query, contenders, setup) as databases, contest.server.durable():
            turns = [[throughput(contest, database, _script(contest, pause), *_limits(contest, 1))
                      for database in databases] for _ in rounds(7, contest.seconds, least=7)]
            columns = list(zip(*turns))
            shares = [median(map(ratio, own, columns[0])) for own in columns[1:]]
            report.row(name, *(median(column) for column in columns), *shares)


def _read_under_load(contest: Contest, database: Database, transactions: int) -> list[float]:
    """The median times of a prepared point read of a plain view and of v, while the writers run."""
    samples: dict[str, list[float]] = {"plain": [], "v": []}
    limits = [*_limits(contest, 0)[:-1], f"--transactions={transactions}"]
    with ThreadPoolExecutor() as pool:
        load = pool.submit(throughput, contest, database, _script(contest), *limits)
        while not samples["v"] or not load.done():
            for name, times in samples.items():
                time.sleep(0.005)
                times.append(database.time(f"EXECUTE read_{name}"))
    load.result()
    return [median(times) for times in samples.values()]


def hot_group(contest: Contest) -> None:
    report = contest.report
    report.section("Reading a hot group", """The same writers on one group, with autovacuum off. Times are median µs
        for a prepared point read since the row before. The size includes backing tables and indexes.""")
    report.table("commits", "plain materialized view", IVM, "ivm / plain", "size of the view, kB")
    each = max(contest.updates // WINDOWS // (2 * contest.clients), 1)
    with report.case("hot group"), contest.databases(AGGREGATE, [IVM], f"{ONE_GROUP}; {PLAIN}") as (database,):
        for name in "plain", "v":
            database.execute(f"PREPARE read_{name} AS SELECT * FROM {name} WHERE grp = 0")
        with contest.server.durable():
            for window in range(1, WINDOWS + 1):
                plain, viewed = _read_under_load(contest, database, each)
                report.row(window * each * 2 * contest.clients, us(plain), us(viewed), viewed / plain,
                           database.value(SIZE))
