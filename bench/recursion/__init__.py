"""Reachability in four graphs: maintenance of one edge beside REFRESH, and over-deletion with and without ranks."""

import argparse
import random

from ..measure import MAINTENANCE, Writes, percentile, ratio, refresh_time, rounds
from ..options import add_cases, add_common, at_least
from ..report import Report, ms
from ..server import Database, Server
from .graphs import GRAPHS, Edge

QUERY = """WITH RECURSIVE reach(root, node) AS (
    SELECT r.node, e.dst FROM root r JOIN edge e ON e.src = r.node
    UNION SELECT r.root, e.dst FROM reach r JOIN edge e ON e.src = r.node) SELECT root, node FROM reach"""
REACHED_EDGES = f"""SELECT src, dst FROM edge
    WHERE src IN (SELECT node FROM root UNION SELECT node FROM ({QUERY}) reached) ORDER BY src, dst"""
DELETE = "DELETE FROM edge WHERE src = {} AND dst = {}"
INSERT = "INSERT INTO edge VALUES ({}, {})"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--edges", type=at_least(100), default=100_000, help="of each generated graph")
    parser.add_argument("--samples", type=at_least(1), default=500, help="the most edges to delete and insert")
    add_cases(parser, GRAPHS)
    add_common(parser, seconds=20)


def measure(plain: Database, viewed: Database, edges: list[Edge], refresh: float, seconds: float) -> list[str | float]:
    viewed.create_view(QUERY)
    for number in rounds(min(len(edges), 8), seconds / 10, least=1):
        for database in (plain, viewed):
            database.execute(DELETE.format(*edges[-1 - number]))
            database.execute(INSERT.format(*edges[-1 - number]))

    rows, before = viewed.value("SELECT count(*) FROM v"), viewed.counters()
    delete, insert = Writes(plain, viewed), Writes(plain, viewed)
    for number in rounds(len(edges), seconds):
        delete.run(DELETE.format(*edges[number]))
    removed = rows - viewed.value("SELECT count(*) FROM v")
    overdeleted = viewed.counters().overdeleted - before.overdeleted
    viewed.verify(QUERY)
    for edge in edges[:len(delete.added)]:
        insert.run(INSERT.format(*edge))
    viewed.verify(QUERY)

    cells: list[str | float] = [rows, ms(refresh), len(delete.added)]
    for writes in (insert, delete):
        cells += [ms(writes.maintenance), ms(percentile(writes.added, 99)), writes.speed_up(refresh)]
    return cells + [overdeleted, removed, ratio(overdeleted, removed)]


def measure_changing(plain: Database, viewed: Database, edges: list[Edge], refresh: float,
                     options: argparse.Namespace) -> list[str | float]:
    """Most edges of a dense graph have a way around them. This tries edges, and times only the deletes that do not."""
    viewed.create_view(QUERY)
    tried, changing, removed = Writes(plain, viewed), Writes(plain, viewed), 0
    for number in rounds(len(edges), options.seconds * 10):
        before = viewed.counters().rows_out
        tried.run(DELETE.format(*edges[number]))
        if rows := viewed.counters().rows_out - before:
            changing.bare.append(tried.bare[-1])
            changing.added.append(tried.added[-1])
            removed += rows
        for database in (plain, viewed):
            database.execute(INSERT.format(*edges[number]))
        if len(changing.added) == options.samples:
            break
    viewed.verify(QUERY)
    if not changing.added:
        return [len(tried.added), 0]
    return [len(tried.added), len(changing.added), removed / len(changing.added), ms(changing.write),
            ms(changing.maintenance), ms(percentile(changing.added, 99)), ms(refresh), changing.speed_up(refresh)]


def run(server: Server, options: argparse.Namespace, report: Report) -> None:
    report.section(
        "Recursive views",
        f"""The view pairs each root with the nodes that it reaches. The roots are every node of the tree, one node of
        the DAG and of the cyclic graph, and Debian's task-* packages. Random edges that a root reaches are deleted, one
        to a transaction, and then inserted again; the view is compared with its query after both. {MAINTENANCE}
        Times are in ms. Speed-up is (write + REFRESH) / (write + maintenance), of medians. A slow case gets through
        fewer of the same edges, and below 100 samples the 99th percentile is the maximum.""")
    report.table("graph", "edges", "ranks", "view rows", "REFRESH", "samples",
                 *(f"{kind} {column}" for kind in ("insert", "delete") for column in ("median", "p99", "speed-up")),
                 "over-deleted", "removed", "over-deleted / removed")
    changing = {}
    for name in options.cases:
        with report.case(name):
            rng = random.Random(options.seed)
            graph = GRAPHS[name](options.edges, rng)
            with server.template(graph.setup()) as template:
                with server.database(template) as plain:
                    refresh = refresh_time(plain, QUERY, options.seconds / 10)
                    reached = plain.execute(REACHED_EDGES)
                edges = rng.sample(reached, min(options.samples, len(reached)))
                for ranks in ("on", "off"):
                    with server.database(template) as plain, server.database(template) as viewed:
                        viewed.execute(f"SET ivm.recursion_ranks = {ranks}")
                        cells = measure(plain, viewed, edges, refresh, options.seconds)
                    report.row(name, len(graph.edges), ranks, *cells)
                with server.database(template) as plain, server.database(template) as viewed:
                    shuffled = rng.sample(reached, len(reached))
                    changing[name] = measure_changing(plain, viewed, shuffled, refresh, options)
    report.section("Deletes that change the view",
                   "Random edges are deleted and at once inserted again. Only a delete that removes a row is timed.")
    report.table("graph", "tried", "changed the view", "rows removed, mean", "write alone", "median", "p99", "REFRESH",
                 "speed-up")
    for name, cells in changing.items():
        report.row(name, *cells)
