"""Upkeep as a write grows from one row to the whole table."""

from statistics import median

from ..measure import UPKEEP, Writes, refresh_time, rounds
from ..report import ms, us
from .contest import Contest
from .tables import AGGREGATE, JOIN, JOIN_AGGREGATE


def curve(contest: Contest) -> None:
    report = contest.report
    report.section("From one row to the whole table", f"""An UPDATE of a column that the view reads. {UPKEEP} A rebuild
        is REFRESH of the incremental view itself, and REFRESH is that of a plain materialized view. Times are medians,
        in ms. The last column counts the writes for which the maintainer chose to rebuild.""")
    report.table("view", "rows", "groups", "write", "upkeep", "upkeep a row, µs", "rebuild", "REFRESH",
                 "upkeep / rebuild", "rebuilt")
    powers = [10 ** power for power in range(10) if 10 ** power < contest.rows // 2]
    for name, query in {"aggregate": AGGREGATE, "join aggregate": JOIN_AGGREGATE, "join": JOIN}.items():
        with report.case(name), contest.databases(query) as (plain, viewed):
            refresh = refresh_time(plain, query, contest.seconds)
            rebuild = median(viewed.time("REFRESH MATERIALIZED VIEW v") for _ in rounds(7, contest.seconds))
            for rows in [*powers, contest.rows // 2, contest.rows]:
                writes, before = Writes(plain, viewed), viewed.counters()
                for _ in rounds(21, contest.seconds):
                    writes.run(f"UPDATE fact SET val = val + 1 WHERE id < {rows}")
                    if rows >= contest.rows // 10:
                        for database in (plain, viewed):
                            database.execute("VACUUM")
                viewed.verify(query)
                groups = {AGGREGATE: min(rows, contest.groups), JOIN_AGGREGATE: min(rows, contest.groups, 100)}
                report.row(name, rows, groups.get(query, "-"), ms(writes.write), ms(writes.upkeep),
                           us(writes.upkeep / rows), ms(rebuild), ms(refresh), writes.upkeep / rebuild,
                           f"{viewed.counters().rebuilds - before.rebuilds} of {len(writes.upkeeps)}")
