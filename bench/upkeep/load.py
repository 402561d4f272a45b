"""Sustained load: concurrent writers, and one group that changes over and over."""

import math
import re
from statistics import median

from support.cluster import ClusterError

from ..measure import ratio, rounds
from ..report import us
from ..server import Database, Failure
from .contest import IVM, NONE, Contest
from .tables import AGGREGATE, JOIN_AGGREGATE

WINDOWS = 10
SIZE = """SELECT sum(pg_total_relation_size(c.oid))::bigint / 1024 FROM pg_class c JOIN pg_am a ON a.oid = c.relam
    WHERE amname IN ('incremental', 'ivm_part')"""


def throughput(contest: Contest, database: Database, script: str, *limits: str) -> float:
    try:
        output = contest.server.cluster.run("pgbench", "--no-vacuum", "--protocol=prepared", "--file=-", *limits,
                                            database=database.name, input=script).stdout
    except ClusterError as error:
        raise Failure(" ".join(str(error).split())) from error
    [rate] = re.findall(r"^tps = ([\d.]+)", output, re.MULTILINE)
    return float(rate)


def writers(contest: Contest) -> None:
    report, contenders = contest.report, contest.everyone()
    report.section("Concurrent writers", f"""Transactions a second from {contest.clients} pgbench clients that each
        update a random row: medians of three turns. Where a transaction goes on, it stays open for 1 ms after its
        write. A ratio is to the rate with no view.""")
    report.table("view", *contenders, *(f"{name} / no view" for name in contenders[1:]))
    choose = f"\\set id random(0, {contest.rows - 1})\n"
    update = "UPDATE fact SET val = val + 1 WHERE id = :id;\n"
    scripts = {"": choose + update, ", transaction goes on": f"{choose}BEGIN;\n{update}\\sleep 1 ms\nCOMMIT;\n"}
    limits = [f"--client={contest.clients}", f"--random-seed={abs(contest.seed)}",
              f"--time={math.ceil(contest.seconds / 3)}" if contest.seconds else "--transactions=20"]
    for name, query in {"aggregate": AGGREGATE, "join aggregate": JOIN_AGGREGATE}.items():
        with report.case(name), contest.databases(query, contenders) as databases:
            for variant, script in scripts.items():
                turns = [[throughput(contest, database, script, *limits) for database in databases]
                         for _ in rounds(3, contest.seconds)]
                rates = [median(column) for column in zip(*turns)]
                report.row(name + variant, *rates, *(ratio(rate, rates[0]) for rate in rates[1:]))


def one_group(contest: Contest) -> None:
    report = contest.report
    report.section("Many updates of one group", """Each is a transaction, with autovacuum on. Times are mean µs since
        the row before. The size includes backing tables and indexes.""")
    report.table("updates", NONE, IVM, "ivm / no view", "size of the view, kB")
    script = f"\\set id {contest.groups} * random(0, 99)\nUPDATE fact SET val = val + 1 WHERE id = :id;\n"
    count = contest.updates // WINDOWS
    with report.case("one group"), contest.databases(AGGREGATE) as databases, contest.server.autovacuum():
        report.row(0, "", "", "", databases[1].value(SIZE))
        for window in range(1, WINDOWS + 1):
            bare, viewed = (1 / throughput(contest, database, script, f"--transactions={count}")
                            for database in databases)
            report.row(window * count, us(bare), us(viewed), viewed / bare, databases[1].value(SIZE))
