"""What views add to one session's small writes."""

import random
from collections.abc import Callable

from ..measure import ratio
from ..report import us
from .contest import IVM, NONE, TRIGGER, Contest
from .tables import AGGREGATE, JOIN, JOIN_AGGREGATE, MIN_MAX

PER_ROUND = 50


def _updates(contest: Contest, assignment: str, rows: int = 1) -> Callable[[int], list[str]]:
    rng = random.Random(contest.seed)

    def statement() -> str:
        first = rng.randrange(contest.rows - rows + 1)
        where = f"id = {first}" if rows == 1 else f"id BETWEEN {first} AND {first + rows - 1}"
        return f"UPDATE fact SET {assignment} WHERE {where}"

    return lambda _: [statement() for _ in range(PER_ROUND if rows == 1 else 3)]


def _times_of_writes(contest: Contest, query: str, contenders: list[str]) -> dict[str, list[float]]:
    """For each kind of write, each contender's time."""
    def ids(number: int) -> range:
        return range(contest.rows + number * PER_ROUND, contest.rows + (number + 1) * PER_ROUND)

    def inserts(number: int) -> list[str]:
        return [f"INSERT INTO fact VALUES ({key}, {key * 7919 % contest.groups}, {key % 1000})" for key in ids(number)]

    def deletes(number: int) -> list[str]:
        victims = databases[0].execute(
            "SELECT DISTINCT ON (grp) id FROM fact WHERE grp = ANY (%s) ORDER BY grp, val"
            if query == MIN_MAX else "SELECT id FROM fact WHERE id = ANY (%s)",
            [[key % (contest.groups if query == MIN_MAX else contest.rows) for key in ids(number)]])
        return [f"DELETE FROM fact WHERE id = {key}" for key, in victims]

    updates = _updates(contest, "val = val + 1")
    kinds = {"insert": inserts, "update": updates, "delete": deletes,
             f"{PER_ROUND} updates at once": lambda number: [";".join(updates(number))]}
    setup = "CREATE INDEX ON fact (grp, val)" if query == MIN_MAX else ""
    with contest.databases(query, contenders, setup) as databases:
        return {kind: contest.take_turns(databases, work) for kind, work in kinds.items()}


def one_row(contest: Contest) -> None:
    report, contenders = contest.report, contest.everyone()
    report.section("One-row writes", """Median µs for a transaction of one-row statements, COMMIT included. A ratio is
        of what each adds to the time with no view. The trigger is PL/pgSQL written for that view. For min and max, fact
        has an index on (grp, val), and each delete takes a group's minimum.""")
    report.table("view, write", *contenders, *(f"{name} / trigger" for name in contenders[2:]))
    views = {"aggregate": AGGREGATE, "join aggregate": JOIN_AGGREGATE, "join": JOIN, "min and max": MIN_MAX}
    # pg_ivm runs afterwards. Its turns are so long that the others would get too few to tell them apart.
    heats = [heat for heat in (contenders[:3], contenders[3:]) if heat]
    for name, query in views.items():
        with report.case(name):
            results = [_times_of_writes(contest, query, heat) for heat in heats]
            for kind in results[0]:
                times = dict(zip(contenders, (time for result in results for time in result[kind])))
                report.row(f"{name}, {kind}", *map(us, times.values()),
                           *(ratio(times[other] - times[NONE], times[TRIGGER] - times[NONE])
                             for other in contenders[2:]))


def unread_columns(contest: Contest) -> None:
    report = contest.report
    report.section("An UPDATE of a column that no view reads", "Median µs, COMMIT included.")
    report.table("rows", NONE, IVM, "added, %")
    with report.case("unread"), contest.databases(JOIN_AGGREGATE) as databases:
        for rows in (1, 1000):
            bare, viewed = contest.take_turns(databases, _updates(contest, "unread = unread + 1", rows))
            report.row(rows, us(bare), us(viewed), 100 * (viewed / bare - 1))


def ten_views(contest: Contest) -> None:
    report = contest.report
    report.section("Ten views on a table", """Median µs for an UPDATE that changes every view. Rolled back, it pays for
        capture alone, which the views share. The ratio is of what they add to the time with no view.""")
    report.table("write", NONE, "one view", "ten views", "ten / one")
    others = {f"v{n}": f"SELECT grp, count(*) AS n, sum(val + {n}) AS total FROM fact GROUP BY grp" for n in range(9)}
    with report.case("ten views"), contest.databases(AGGREGATE, [NONE, IVM, IVM]) as databases:
        for name, query in others.items():
            databases[-1].create_view(query, name)
        for rows in (1, 1000):
            updates = _updates(contest, "val = val + 1", rows)
            for end in ("COMMIT", "ROLLBACK"):
                bare, one, ten = contest.take_turns(
                    databases, lambda number: [f"BEGIN; {sql}; {end}" for sql in updates(number)])
                report.row(f"{rows:,} row{'s' * (rows > 1)}, {end}", us(bare), us(one), us(ten),
                           ratio(ten - bare, one - bare))
        for name, query in others.items():
            databases[-1].verify(query, name)
