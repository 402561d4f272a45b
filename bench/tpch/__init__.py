"""The 22 queries of TPC-H as views: maintenance beside REFRESH. Derived from TPC-H, not an official run."""

import argparse
import math
from dataclasses import dataclass
from statistics import geometric_mean

from ..measure import MAINTENANCE, Writes, ratio, refresh_time, rounds
from ..options import add_cases, add_common, at_least
from ..report import Report, ms
from ..server import Database, Failure, Server
from .batches import METHOD, Batches, charge_capture
from .workload import SINGLE_ORDERS, Workload

KINDS = ("order", "+1%", "-1%")
WARM_UP = 8  # The server settles on a generic plan after five executions.


@dataclass
class Result:
    rows: int
    create: float
    refresh: float
    writes: tuple[Writes, Batches, Batches]  # In the order of KINDS.
    reads_orders: bool


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scale", type=at_least(0.01, float), default=0.1, help="1 is 6 million line items")
    parser.add_argument("--constraints", action="store_true", help="declare the foreign keys, besides indexing them")
    parser.add_argument("--timeout", type=at_least(1, float), default=600, help="seconds allowed for each query")
    add_cases(parser, Workload(1).queries())
    add_common(parser, seconds=2)


def measure(plain: Database, viewed: Database, workload: Workload, query: str, seconds: float) -> Result:
    def write(sql: str) -> None:
        plain.execute(sql)
        viewed.execute(sql)

    create = viewed.create_view(query)
    rows = viewed.value("SELECT count(*) FROM v WHERE NOT v IS NULL")
    if rows == 0:
        raise Failure("the query returns nothing with this scale and seed")
    refresh = refresh_time(plain, query, seconds)
    order, insert, delete = Writes(plain, viewed), Batches(plain, viewed), Batches(plain, viewed)

    for number in rounds(WARM_UP, seconds, least=1):
        write(workload.insert(number, 1))
    for number in rounds(SINGLE_ORDERS, seconds):
        order.run(workload.insert(WARM_UP + number, 1))
    viewed.verify(query)
    write(workload.delete(0, workload.batch))

    write(workload.insert(0, workload.batch))
    viewed.verify(query)
    write(workload.delete(0, workload.batch))
    for _ in rounds(8, seconds, least=4):
        insert.run(workload.insert(0, workload.batch))
        delete.run(workload.delete(0, workload.batch))
    viewed.verify(query)
    return Result(rows, create, refresh, (order, insert, delete), "orders" in query or "lineitem" in query
                  or "FROM revenue" in query)


def tabulate(results: dict[str, Result], report: Report) -> None:
    for name, result in results.items():
        cells: list[str | float] = []
        for writes in result.writes:
            cells += [ms(writes.maintenance), writes.speed_up(result.refresh),
                      ratio(result.refresh, writes.maintenance) if result.reads_orders else "-"]
        report.row(f"Q{name}" + "*" * (not result.reads_orders), result.rows, ms(result.create), ms(result.refresh),
                   *cells, ms(max(result.writes[0].added)))


def summarize(affected: list[Result], captures: list[float], report: Report) -> None:
    report.section(f"Geometric means over the {len(affected)} measured queries that read orders or lineitem")
    report.table("write", "without a view, ms", "maintenance, ms", "capture in that", "speed-up",
                 "REFRESH / maintenance", "least REFRESH / maintenance", "least speed-up")
    for index, (kind, capture) in enumerate(zip(KINDS, ["-", *map(ms, captures)])):
        pairs = [(result.writes[index], result.refresh) for result in affected]
        added = [writes.maintenance for writes, _ in pairs]
        maintenance = geometric_mean(added) if min(added) > 0 else math.nan
        report.row(kind, ms(geometric_mean(writes.write for writes, _ in pairs)), ms(maintenance), capture,
                   geometric_mean(writes.speed_up(refresh) for writes, refresh in pairs),
                   ratio(geometric_mean(refresh for _, refresh in pairs), maintenance),
                   min(ratio(refresh, writes.maintenance) for writes, refresh in pairs),
                   min(writes.speed_up(refresh) for writes, refresh in pairs))


def run(server: Server, options: argparse.Namespace, report: Report) -> None:
    workload = Workload(options.scale)
    queries = workload.queries()
    report.section(
        f"TPC-H-derived, scale {options.scale:g}",
        f"""The writes are one new order with its line items, and a batch of {workload.batch:,} orders, inserted (+1%)
        and deleted (-1%). {MAINTENANCE} {METHOD}""",
        """Times are medians, in ms. Speed-up is (write + REFRESH) / (write + maintenance), and R/M is
        REFRESH / maintenance. Each view is compared with its query after each kind of write. Queries marked * read
        neither orders nor lineitem.""")
    results = {}
    with server.template(workload.setup(options.seed, options.constraints)) as template:
        report.table("query", "rows", "create", "REFRESH",
                     *(f"{kind} {column}" for kind in KINDS for column in ("maintenance", "speed-up", "R/M")),
                     "order, slowest maintenance")
        for name in options.cases:
            with report.case(f"Q{name}"):
                with server.database(template) as plain, server.database(template) as viewed:
                    with viewed.deadline(options.timeout):
                        results[name] = measure(plain, viewed, workload, queries[name], options.seconds)
    # Queries that the writes cannot affect would flatter the means, and are left out.
    affected = [result for result in results.values() if result.reads_orders]
    captures = [charge_capture(batches) for batches in zip(*(result.writes[1:] for result in affected))]
    tabulate(results, report)
    if affected:
        summarize(affected, captures, report)
