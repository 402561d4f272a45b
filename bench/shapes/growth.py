"""The upkeep of one row under each shape of query, at two sizes."""

import argparse
from collections.abc import Callable
from contextlib import ExitStack
from statistics import mean, median

from ..measure import ratio, rounds
from ..report import Report, us
from ..server import Database, Server
from .tables import Change, at_the_end, in_the_middle, setup, to_a_branch

Changes = Callable[[int, int], list[Change]]


def _join(kind: str, condition: str) -> tuple[str, Changes]:
    return f"SELECT e.id, e.amount, a.name FROM entry e {kind} JOIN account a ON {condition}", in_the_middle


def _window(call: str, changes: Changes = in_the_middle) -> tuple[str, Changes]:
    return f"SELECT id, {call} AS value FROM entry", changes


def _top(call: str, condition: str) -> tuple[str, Changes]:
    return f"""SELECT *
               FROM (SELECT id, amount, {call} OVER (PARTITION BY branch ORDER BY at DESC) AS place FROM entry) e
               WHERE {condition}""", at_the_end


def _grouped(call: str) -> tuple[str, Changes]:
    return f"SELECT branch, {call} AS value FROM entry GROUP BY branch", in_the_middle


SHAPES: dict[str, tuple[str, Changes]] = {
    "outer-residual": _join("LEFT", "a.id = e.account AND e.at > a.opens"),
    "anti-residual": ("""SELECT id, name FROM account a
        WHERE NOT EXISTS (SELECT FROM entry e WHERE e.account = a.id AND e.at > a.closes - 15)""", in_the_middle),
    "band": _join("", "e.at BETWEEN a.opens - 20 AND a.opens + 20"),
    "interval": _join("LEFT", "e.at >= a.opens AND e.at < a.closes"),
    "gist": _join("LEFT", "a.span @> e.at"),
    "or": _join("LEFT", "e.account = a.id OR e.mail = a.mail"),
    "any": _join("", "e.id = ANY (a.entries)"),
    "not-distinct": _join("", "e.code IS NOT DISTINCT FROM a.code"),
    "stable-key": _join("", "to_char(e.stamp, 'YYYY-MM-DD HH24') = a.hour"),
    "as-of": ("""SELECT e.id, a.name FROM entry e LEFT JOIN LATERAL
        (SELECT name FROM account WHERE opens <= e.at ORDER BY opens DESC LIMIT 1) a ON true""", in_the_middle),
    "not-in": ("SELECT id FROM entry WHERE (account, at) NOT IN (SELECT id, opens FROM account)", in_the_middle),
    "lag": _window("amount - lag(amount) OVER (PARTITION BY branch ORDER BY at)"),
    "moving-average": _window("avg(amount) OVER (PARTITION BY branch ORDER BY at ROWS 9 PRECEDING)"),
    "range-frame": _window("sum(amount) OVER (ORDER BY stamp RANGE '12 hours' PRECEDING)"),
    "running-total": _window("sum(amount) OVER (PARTITION BY branch ORDER BY at)", at_the_end),
    "rank": _window("rank() OVER (ORDER BY at)", at_the_end),
    "latest-row": _top("row_number()", "place = 1"),
    "top-3": _top("dense_rank()", "place <= 3"),
    "median": _grouped("percentile_cont(0.5) WITHIN GROUP (ORDER BY at)"),
    "mode": _grouped("mode() WITHIN GROUP (ORDER BY amount)"),
    "last-element": (_grouped("(array_agg(amount ORDER BY at DESC))[1]")[0], at_the_end),
    "distinct-list": _grouped("string_agg(DISTINCT kind, ',' ORDER BY kind)"),
    "extreme": (_grouped("max(at)")[0], at_the_end),
    "fan-out": ("""SELECT region, name, kind, sum(amount) FROM entry JOIN branch ON branch.id = branch
        GROUP BY 1, 2, 3""", to_a_branch),
}


def create_with_advised_indexes(database: Database, query: str) -> None:
    """The indexes come first, because without them some of the queries are quadratic."""
    for (statement,) in database.execute("SELECT remedy FROM ivm.assess(%s) WHERE kind = 'index'", [query]):
        database.execute(statement)
    database.create_view(query)
    database.execute("ANALYZE")


def _upkeep(database: Database, changes: list[Change]) -> float:
    """The mean over those of the changes that reach the view."""
    times = []
    for change in changes:
        before = database.counters().seconds
        database.execute(change.sql)
        times.append(database.counters().seconds - before)
    return mean(time for time in times if time > 0)


def run(server: Server, options: argparse.Namespace, report: Report) -> None:
    sizes = (options.rows // 10, options.rows)
    report.section("Upkeep of one row at two sizes", """The time that `ivm.counters` reports for an insert, an update or
        a delete of one row, with the advised indexes: the mean over those changes and both tables, and the median of
        the rounds. The two sizes take turns, and each round changes other rows.""")
    report.table("shape", *(f"{rows:,} rows µs" for rows in sizes), "growth")
    with server.template(setup(sizes[0])) as small, server.template(setup(sizes[1])) as large:
        for name in options.cases:
            query, changes = SHAPES[name]
            with report.case(name), ExitStack() as stack:
                databases = [stack.enter_context(server.database(template)) for template in (small, large)]
                samples: list[list[float]] = [[], []]
                for database in databases:
                    create_with_advised_indexes(database, query)
                for number in rounds(min(200, sizes[0] // 10), options.seconds):
                    for database, rows, own in zip(databases, sizes, samples):
                        own.append(_upkeep(database, changes(rows, number)))
                # Some of the queries are quadratic for the server, so only the smaller copy is compared with its own.
                if sizes[0] <= options.verified_rows:
                    databases[0].verify(query)
                first, second = (median(own) for own in samples)
                report.row(name, us(first), us(second), ratio(second, first))
