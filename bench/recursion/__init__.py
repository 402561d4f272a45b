"""Reachability in four graphs: upkeep of one edge beside REFRESH, and over-deletion with and without ranks."""

import argparse
import random

from ..measure import UPKEEP, Writes, percentile, ratio, refresh_time, rounds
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
    for edge in edges[:len(delete.upkeeps)]:
        insert.run(INSERT.format(*edge))
    viewed.verify(QUERY)

    cells: list[str | float] = [rows, ms(refresh), len(delete.upkeeps)]
    for writes in (insert, delete):
        cells += [ms(writes.upkeep), ms(percentile(writes.upkeeps, 99)), writes.speed_up(refresh)]
    return cells + [overdeleted, removed, ratio(overdeleted, removed)]


def run(server: Server, options: argparse.Namespace, report: Report) -> None:
    report.section(
        "Recursive views",
        f"""The view pairs each root with the nodes that it reaches. The roots are every node of the tree, one node of
        the DAG and of the cyclic graph, and Debian's task-* packages. Random edges that a root reaches are deleted, one
        to a transaction, and then inserted again; the view is compared with its query after both. {UPKEEP} Times are in
        ms. Speed-up is (write + REFRESH) / (write + upkeep), of medians. A slow case gets through fewer of the same
        edges, and below 100 samples the 99th percentile is the maximum.""")
    report.table("graph", "edges", "ranks", "view rows", "REFRESH", "samples",
                 *(f"{kind} {column}" for kind in ("insert", "delete") for column in ("median", "p99", "speed-up")),
                 "over-deleted", "removed", "over-deleted / removed")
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
