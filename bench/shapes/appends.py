"""Appends under a window, beside a trigger that handles nothing but appends."""

import argparse
from contextlib import ExitStack
from statistics import median

from ..measure import ratio, rounds
from ..report import Report, us
from ..server import Server
from .growth import SHAPES, create_with_advised_indexes
from .tables import append, setup

_SERIES = "CREATE INDEX ON entry (branch, at)"
# The query, how the trigger's table is indexed, and the trigger's statement.
CONTESTS = {
    "running total": (
        "SELECT id, branch, at, sum(amount) OVER (PARTITION BY branch ORDER BY at) AS value FROM entry",
        "CREATE INDEX ON v (branch, at)",
        """INSERT INTO v VALUES (NEW.id, NEW.branch, NEW.at,
           NEW.amount + coalesce((SELECT value FROM v WHERE branch = NEW.branch ORDER BY at DESC LIMIT 1), 0))"""),
    "moving average": (
        SHAPES["moving-average"][0],
        "CREATE INDEX ON v (id)",
        """INSERT INTO v SELECT NEW.id, avg(amount)
           FROM (SELECT amount FROM entry WHERE branch = NEW.branch ORDER BY at DESC LIMIT 10) recent"""),
    "latest row": (
        """SELECT branch, id, at, amount
           FROM (SELECT *, row_number() OVER (PARTITION BY branch ORDER BY at DESC) AS place FROM entry) e
           WHERE place = 1""",
        "CREATE UNIQUE INDEX ON v (branch)",
        """INSERT INTO v VALUES (NEW.branch, NEW.id, NEW.at, NEW.amount) ON CONFLICT (branch)
           DO UPDATE SET id = NEW.id, at = NEW.at, amount = NEW.amount WHERE v.at < NEW.at"""),
}


def _by_trigger(query: str, index: str, statement: str) -> str:
    return f"""CREATE TABLE v AS {query}; {index}; ANALYZE v;
        CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {statement}; RETURN NULL; END $$;
        CREATE TRIGGER keep AFTER INSERT ON entry FOR EACH ROW EXECUTE FUNCTION keep()"""


def run(server: Server, options: argparse.Namespace, report: Report) -> None:
    rows = options.rows // 10
    report.section("Appends beside a hand-written trigger", f"""The median time of a prepared one-row INSERT into
        {rows:,} rows, with its COMMIT and the round trip. The three contenders take turns. The trigger is right only
        for one writer that appends, and never updates or deletes. The last column compares what each adds.""")
    report.table("view", "no view µs", "trigger µs", "ivm µs", "ivm / trigger", "added time")
    with server.template(f"{setup(rows)}; {_SERIES}") as template:
        for name, (query, index, statement) in CONTESTS.items():
            with report.case(name), ExitStack() as stack:
                databases = [stack.enter_context(server.database(template)) for _ in range(3)]
                _, by_hand, viewed = databases
                by_hand.execute(_by_trigger(query, index, statement))
                create_with_advised_indexes(viewed, query)
                samples: list[list[float]] = [[], [], []]
                for database in databases:
                    database.execute(f"PREPARE append(int) AS {append('$1')}")
                for number in rounds(400, options.seconds):
                    # The trigger does not handle the branch NULL.
                    ids = [i for i in range(rows + 4 + 25 * number, rows + 29 + 25 * number) if i % 5]
                    for database, own in zip(databases, samples):
                        own.extend(database.time(f"EXECUTE append({i})") for i in ids)
                by_hand.verify(query)
                viewed.verify(query)
                alone, trigger, view = (median(own) for own in samples)
                report.row(name, us(alone), us(trigger), us(view), ratio(view, trigger),
                           ratio(view - alone, trigger - alone))
