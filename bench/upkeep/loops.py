"""One transaction that writes and reads in turns."""

from statistics import median

from ..measure import rounds
from ..report import ms
from ..server import Database
from .contest import IVM, TRIGGER, Contest
from .tables import AGGREGATE, MIN_MAX

GROUPS = 1000
# Each is read by its column k. Those that read v stand on the aggregate.
ABOVE = {"stack": "SELECT region AS k, sum(total) AS total FROM v JOIN dim ON dim.id = v.grp GROUP BY region",
         "top 10 of a stack": "SELECT grp AS k, total FROM v ORDER BY total DESC, grp LIMIT 10",
         "top 10": "SELECT id, grp AS k, val FROM fact ORDER BY val DESC, id LIMIT 10"}


def _loop_time(contest: Contest, database: Database, count: int, read: str) -> float:
    loop = f"""DO $$ DECLARE g int; found_row record; BEGIN FOR i IN 1..{count} LOOP
        g := i * 31 % {min(GROUPS, contest.groups)};
        INSERT INTO fact VALUES (-i, g, hashint4(i) & 1048575);
        SELECT * INTO found_row FROM {read};
        END LOOP; END $$"""
    times = []
    for _ in rounds(3, contest.seconds):
        times.append(database.time(loop))
        database.execute("DELETE FROM fact WHERE id < 0")
        database.execute("VACUUM")
    return median(times)


def loops(contest: Contest) -> None:
    report, counts = contest.report, (max(contest.updates // 500, 1), contest.updates // 10)
    report.section("Loops of writes and reads", f"""A PL/pgSQL loop inserts a row into one of {GROUPS:,} groups, and
        reads one row of the view. Times are median ms for the loop and its commit. The last three views have no trigger
        of their own, and are compared with the aggregate's.""")
    report.table("view", *(f"{count:,}: {column}" for count in counts for column in (TRIGGER, IVM, "ivm / trigger")))

    def show(name: str, database: Database, read: str, triggers: list[float]) -> None:
        cells: list[str | float] = []
        for count, trigger in zip(counts, triggers):
            own = _loop_time(contest, database, count, read)
            cells += [ms(trigger), ms(own), own / trigger]
        report.row(name, *cells)

    point = "v WHERE grp = g"
    for name, query in {"min and max": MIN_MAX, "aggregate": AGGREGATE}.items():
        setup = "CREATE INDEX ON fact (grp, val); CREATE INDEX ON fact (val DESC, id)"
        with report.case(name), contest.databases(query, [TRIGGER, IVM], setup) as (by_hand, viewed):
            viewed.execute("CREATE INDEX ON v (grp)")
            triggers = [_loop_time(contest, by_hand, count, point) for count in counts]
            show(name, viewed, point, triggers)
            for above, upper in ABOVE.items() if query == AGGREGATE else ():
                viewed.create_view(upper, "w")
                viewed.execute("CREATE INDEX ON w (k)")
                show(above, viewed, "w WHERE k = g % 100", triggers)
                viewed.verify(upper, "w")
                viewed.execute("DROP MATERIALIZED VIEW w")
