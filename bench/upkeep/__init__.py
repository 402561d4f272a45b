"""Simple views: maintenance beside a hand-written trigger, under load and by size of write, and the cost of reading."""

import argparse
from pathlib import Path

from ..options import add_cases, add_common, at_least
from ..report import Report
from ..server import Server
from . import connections, curve, durable, load, loops, reads, writes
from .contest import Contest
from .tables import tables

CASES = {"one-row": writes.one_row, "writers": load.writers, "curve": curve.curve, "unread": writes.unread_columns,
         "ten-views": writes.ten_views, "reads": reads.clean_reads, "own-writes": reads.own_writes,
         "one-group": load.one_group, "create": curve.create, "durable": durable.writers,
         "hot-group": durable.hot_group, "loops": loops.loops, "connections": connections.connections}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=at_least(5000), default=1_000_000, help="of the table, 100 to a group")
    parser.add_argument("--clients", type=at_least(1), default=8,
                        help="for writers; durable and hot-group have twice that")
    parser.add_argument("--updates", type=at_least(load.WINDOWS), default=1_000_000,
                        help="for one-group and hot-group; the longer loop has a tenth of that")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="where curve draws its chart")
    add_cases(parser, CASES)
    add_common(parser, seconds=3)


def run(server: Server, options: argparse.Namespace, report: Report) -> None:
    with server.template(tables(options.rows, options.seed)) as template:
        contest = Contest(server, report, template, options.rows, options.seed, options.seconds, options.clients,
                          options.updates, options.chart)
        report.section("Tables", f"fact has {contest.rows:,} rows in {contest.groups:,} groups; dim has a row a group.")
        for name in options.cases:
            CASES[name](contest)
