"""What it costs to read a view."""

import random
from statistics import median

from ..measure import rounds
from ..report import us
from ..server import Failure
from .contest import IVM, NONE, Contest
from .tables import AGGREGATE, JOIN, JOIN_AGGREGATE


def clean_reads(contest: Contest) -> None:
    report = contest.report
    report.section("Reading a view", "Median µs. Both views have an index for the point read.")
    report.table("view, read", "plain materialized view", IVM, "ivm / plain")
    rng = random.Random(contest.seed)
    for name, query, key, keys, column in [("aggregate", AGGREGATE, "grp", contest.groups, "total"),
                                           ("join", JOIN, "id", contest.rows, "val")]:
        with report.case(name), contest.databases(query, [NONE, IVM]) as databases:
            databases[0].execute(f"CREATE MATERIALIZED VIEW v AS {query}")
            for database in databases:
                database.execute(f"CREATE INDEX ON v ({key})")
                database.execute("VACUUM ANALYZE v")
                database.execute(f"PREPARE point (int) AS SELECT * FROM v WHERE {key} = $1")
            reads = {"point": lambda _: [f"SELECT * FROM v WHERE {key} = {rng.randrange(keys)}" for _ in range(50)],
                     "prepared point": lambda _: [f"EXECUTE point ({rng.randrange(keys)})" for _ in range(50)],
                     "scan": lambda _: [f"SELECT sum({column}) FROM v"] * 3}
            for kind, statements in reads.items():
                plain, viewed = contest.take_turns(databases, statements)
                report.row(f"{name}, {kind}", us(plain), us(viewed), viewed / plain)


def own_writes(contest: Contest) -> None:
    report = contest.report
    report.section("Reading one's own write", """Median µs for a point read of the view, before and after the same
        transaction updates a row of that group. fact has no index on the group.""")
    report.table("view", "clean", "after a write", "after / clean")
    rng = random.Random(contest.seed)
    for name, query, key, keys in [("aggregate", AGGREGATE, "grp", contest.groups),
                                   ("join aggregate", JOIN_AGGREGATE, "region", min(contest.groups, 100))]:
        with report.case(name), contest.databases(query, [IVM]) as (database,):
            database.execute(f"CREATE INDEX ON v ({key})")
            clean, dirty = [], []
            for _ in rounds(500, contest.seconds):
                row = rng.randrange(keys)  # The first rows' ids are also their groups and regions.
                read = f"SELECT total FROM v WHERE {key} = {row}"
                before = database.value(read)
                database.execute("BEGIN")
                clean.append(database.time(read))
                database.execute(f"UPDATE fact SET val = val + 1 WHERE id = {row}")
                dirty.append(database.time(read))
                if database.value(read) != before + 1:
                    raise Failure("the transaction did not see its own write")
                database.execute("COMMIT")
            report.row(name, us(median(clean)), us(median(dirty)), median(dirty) / median(clean))
