"""How the time of each operation on deltas grows with the number of atoms."""

import argparse
from collections import defaultdict
from statistics import median

from .measure import ratio, rounds
from .options import add_common, at_least
from .report import Report, ms
from .server import Database, Failure, Server

# `changed` has the keys of `original`, which come in no order, and other values.
SETUP = """
    CREATE TABLE t (id int PRIMARY KEY, amount int, note text);
    CREATE TABLE atoms AS SELECT ivm.plus(ROW(id, 0, md5(id::text))::t) AS original,
        ivm.plus(ROW(id, 1, md5(id::text))::t) AS changed FROM generate_series(1, {atoms}) id ORDER BY random();
    CREATE TABLE deltas AS SELECT ivm.merge_agg(original) AS original, ivm.merge_agg(changed) AS changed FROM atoms"""
COMBINATIONS = {
    "smash": "SELECT pg_column_size(original ! changed) FROM deltas",
    "merge": "SELECT pg_column_size(original & changed) FROM deltas",
    "smash_agg": "SELECT pg_column_size(ivm.smash_agg(original)) FROM atoms",
    "merge_agg": "SELECT pg_column_size(ivm.merge_agg(original)) FROM atoms",
}
# Each with the table's rows and sum afterwards, per atom.
APPLICATIONS = {
    "apply: insert": ("SELECT ivm.apply(original) FROM deltas", (1, 0)),
    "apply: update": ("SELECT ivm.apply(ivm.invert(original) & changed) FROM deltas", (1, 1)),
    "apply: delete": ("SELECT ivm.apply(ivm.invert(changed)) FROM deltas", (0, 0)),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--atoms", type=at_least(10), default=1_000_000, help="in the larger deltas")
    add_common(parser, seconds=20)


def measure(database: Database, atoms: int, options: argparse.Namespace) -> dict[str, float]:
    database.execute(f"CREATE EXTENSION ivm; SELECT setseed(1.0 / {abs(options.seed) + 1})")
    database.execute(SETUP.format(atoms=atoms))
    times: dict[str, list[float]] = defaultdict(list)
    for name, sql in COMBINATIONS.items():
        database.execute(sql)  # The first reading sets hint bits.
        times[name] = [database.time(sql) for _ in rounds(9, options.seconds / 4)]
    for _ in rounds(5, options.seconds, least=1):
        database.execute("TRUNCATE t")
        for name, (sql, shares) in APPLICATIONS.items():
            times[name].append(database.time(sql))
            [found] = database.execute("SELECT count(*), coalesce(sum(amount), 0) FROM t")
            if found != tuple(atoms * share for share in shares):
                raise Failure(f"the table is wrong after {name}")
    return {name: median(samples) for name, samples in times.items()}


def run(server: Server, options: argparse.Namespace, report: Report) -> None:
    sizes = (options.atoms // 10, options.atoms)
    report.section("Operations on deltas", """Median times. Smash, merge and the update take two deltas of the size.
        The aggregates take that many deltas of one atom, in random order.""")
    report.table("operation", *(f"{size:,} atoms, ms" for size in sizes), "ratio")
    with report.case("deltas"):
        results = []
        for size in sizes:
            with server.database() as database:
                results.append(measure(database, size, options))
        small, large = results
        for name in small:
            report.row(name, ms(small[name]), ms(large[name]), ratio(large[name], small[name]))
