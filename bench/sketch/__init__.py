"""A percentile of one large group: a one-row change with a sketch, beside the exact recompute."""

import argparse
import random

from ..measure import MAINTENANCE, Writes, refresh_time, rounds
from ..options import add_cases, add_common, at_least
from ..report import Report, ms, us
from ..server import Database, Failure, Server

APPROXIMATE = "SELECT g, ivm.approx_percentile(x, 0.99) AS p99 FROM sample GROUP BY g"
EXACT = "SELECT g, percentile_disc(0.99) WITHIN GROUP (ORDER BY x) AS p99 FROM sample GROUP BY g"
# Each makes a value of u, which is uniform between 0 and 1.
SHAPES = {"uniform": "1000 * {u}", "heavy-tailed": "(1 - {u}) ^ -1.5", "mixed-sign": "tan(pi() * ({u} - 0.5))"}
WARM_UP = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=at_least(1000), default=1_000_000, help="in the group")
    parser.add_argument("--samples", type=at_least(1), default=500, help="the most rows to delete and insert")
    add_cases(parser, SHAPES)
    add_common(parser, seconds=10)


def measure(plain: Database, viewed: Database, shape: str, options: argparse.Namespace) -> list[str | float]:
    rng = random.Random(options.seed)
    refresh = refresh_time(plain, EXACT, options.seconds / 2)
    viewed.create_view(APPROXIMATE)

    def replace_row(delete: Writes, insert: Writes) -> None:
        key = rng.randint(1, options.rows)
        delete.run(f"DELETE FROM sample WHERE id = {key}")
        insert.run(f"INSERT INTO sample VALUES ({key}, 1, {shape.format(u=f'{rng.random()}::float8')})")

    for _ in range(WARM_UP):
        replace_row(Writes(plain, viewed), Writes(plain, viewed))
    delete, insert = Writes(plain, viewed), Writes(plain, viewed)
    for _ in rounds(options.samples, options.seconds):
        replace_row(delete, insert)

    viewed.verify(APPROXIMATE)
    error = viewed.value(f"SELECT abs(v.p99 / exact.p99 - 1) FROM v, ({EXACT}) exact")
    if error > 0.01:
        raise Failure(f"the estimate is off by {error:.2%}")
    cells: list[str | float] = [viewed.value("SELECT length(ivm.sketch_send(ivm.sketch(x))) FROM sample"), ms(refresh)]
    for writes in (insert, delete):
        cells += [us(writes.write), us(writes.maintenance), writes.speed_up(refresh)]
    return cells + [f"{error:.2%}"]


def run(server: Server, options: argparse.Namespace, report: Report) -> None:
    report.section(
        "Sketches",
        f"""The view has the approximate 99th percentile of one group of {options.rows:,} rows. Random rows are deleted
        and inserted, one to a transaction. REFRESH is that of a plain materialized view with percentile_disc.
        {MAINTENANCE} Speed-up is (write + REFRESH) / (write + maintenance), of medians.""")
    report.table("values", "sketch bytes", "REFRESH ms",
                 *(f"{kind} {column}" for kind in ("insert", "delete")
                   for column in ("µs", "maintenance µs", "speed-up")), "error")
    for name in options.cases:
        setup = f"""
            SELECT setseed({random.Random(options.seed).random()});
            CREATE TABLE sample (id int PRIMARY KEY, g int, x float8);
            INSERT INTO sample
            SELECT id, 1, {SHAPES[name].format(u="random()")} FROM generate_series(1, {options.rows}) id"""
        with report.case(name), server.template(setup) as template:
            with server.database(template) as plain, server.database(template) as viewed:
                report.row(name, *measure(plain, viewed, SHAPES[name], options))
