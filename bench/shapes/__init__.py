"""Whether the upkeep of one row grows with the tables, for joins, windows, aggregates and fan-out."""

import argparse

from ..options import add_cases, add_common, at_least
from ..report import Report
from ..server import Server
from . import appends, growth


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=at_least(1000), default=1_000_000, help="the larger size; the other is a tenth")
    parser.add_argument("--verified-rows", type=at_least(0), default=20_000,
                        help="compare a view with its query if the smaller size is at most this")
    add_cases(parser, growth.SHAPES)
    add_common(parser, seconds=2)


def run(server: Server, options: argparse.Namespace, report: Report) -> None:
    growth.run(server, options, report)
    appends.run(server, options, report)
