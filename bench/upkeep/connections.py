"""What a session pays to load views: at its first write, and again after a command that invalidates them."""

from statistics import median

from ..measure import rounds
from ..report import ms
from ..server import Database
from .contest import NONE, Contest
from .tables import JOIN_AGGREGATE

WRITE = "UPDATE fact SET val = val + 1 WHERE id = 1"
COMMANDS = {"nothing": "SELECT",
            "ANALYZE": "INSERT INTO dim SELECT max(id) + 1, 0, '' FROM dim; ANALYZE dim",
            "GRANT": "GRANT SELECT ON fact TO PUBLIC",
            "CREATE ROLE": "CREATE ROLE passing; DROP ROLE passing"}


def _side_by_side(count: int) -> list[str]:
    return [JOIN_AGGREGATE.replace("sum(val)", f"sum(val + {number})") for number in range(count)]


def _stack(height: int) -> list[str]:
    return [JOIN_AGGREGATE, *(f"SELECT region, n, total + 1 AS total FROM v{below}" for below in range(height - 1))]


def _first_write(contest: Contest, database: Database) -> float:
    with Database(contest.server.cluster, database.name) as fresh:
        return fresh.time(WRITE)


def _write_after(database: Database, command: str) -> float:
    database.execute(command)
    return database.time(WRITE)


def connections(contest: Contest) -> None:
    report = contest.report
    report.section("New connections, and invalidations", """Median ms for a one-row update: as the first statement of a
        connection, which also loads the library, and in a warm session after each command.""")
    report.table("views", "first write", "first write / no view", *(f"after {name}" for name in COMMANDS))
    most = 65 if contest.seconds else 2
    for name, queries in {"10": _side_by_side(min(10, most)), "50": _side_by_side(min(50, most)),
                          "a stack of 65": _stack(most)}.items():
        with report.case(name), contest.databases("", [NONE, NONE]) as (plain, viewed):
            for number, query in enumerate(queries):
                viewed.create_view(query, f"v{number}")
            turns = [(_first_write(contest, plain), _first_write(contest, viewed)) for _ in rounds(21, contest.seconds)]
            bare, first = (median(column) for column in zip(*turns))
            viewed.execute(WRITE)
            warm = [median(_write_after(viewed, sql) for _ in rounds(9, contest.seconds)) for sql in COMMANDS.values()]
            viewed.verify(queries[-1], f"v{len(queries) - 1}")
            report.row(name, ms(first), first / bare, *map(ms, warm))
