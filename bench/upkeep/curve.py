"""Maintenance as a write grows from one row to the whole table, and the cost of the first build."""

from statistics import median

from ..chart import Point, line_chart
from ..measure import MAINTENANCE, Writes, refresh_time, rounds
from ..report import ms, us
from ..server import Database
from .contest import Contest
from .tables import AGGREGATE, JOIN, JOIN_AGGREGATE


def _update(contest: Contest, plain: Database, viewed: Database, rows: int) -> Writes:
    writes = Writes(plain, viewed)
    for _ in rounds(21, contest.seconds):
        writes.run(f"UPDATE fact SET val = val + 1 WHERE id < {rows}")
        if rows >= contest.rows // 10:
            for database in (plain, viewed):
                database.execute("VACUUM")
    return writes


def curve(contest: Contest) -> None:
    report = contest.report
    report.section("From one row to the whole table", f"""An UPDATE of a column that the view reads. {MAINTENANCE}
        "Rebuilt" counts the writes for which ivm chose to rebuild, and "rebuild" is the maintenance when it is made to.
        "Reload" is REFRESH of the incremental view, which blocks readers, and REFRESH is that of a plain materialized
        view. Times are medians, in ms.""")
    report.table("view", "rows", "groups", "write", "maintenance", "maintenance a row, µs", "rebuilt", "rebuild",
                 "reload", "REFRESH", "maintenance / rebuild", "maintenance / reload")
    powers = [10 ** power for power in range(10) if 10 ** power < contest.rows // 2]
    series: dict[str, tuple[list[Point], float]] = {}
    for name, query in {"aggregate": AGGREGATE, "join aggregate": JOIN_AGGREGATE, "join": JOIN}.items():
        with report.case(name), contest.databases(query) as (plain, viewed):
            refresh = refresh_time(plain, query, contest.seconds)
            reload = median(viewed.time("REFRESH MATERIALIZED VIEW v") for _ in rounds(7, contest.seconds))
            series[name] = [], 1e3 * refresh
            for rows in [*powers, contest.rows // 2, contest.rows]:
                before = viewed.counters().rebuilds
                writes = _update(contest, plain, viewed, rows)
                rebuilt = f"{viewed.counters().rebuilds - before} of {len(writes.added)}"
                viewed.verify(query)
                viewed.execute("SET ivm.rebuild_threshold = 1e-9")
                rebuild = _update(contest, plain, viewed, rows).maintenance
                viewed.execute("RESET ivm.rebuild_threshold")
                series[name][0].append((rows, 1e3 * writes.maintenance))
                groups = {AGGREGATE: min(rows, contest.groups), JOIN_AGGREGATE: min(rows, contest.groups, 100)}
                report.row(name, rows, groups.get(query, "-"), ms(writes.write), ms(writes.maintenance),
                           us(writes.maintenance / rows), rebuilt, ms(rebuild), ms(reload), ms(refresh),
                           writes.maintenance / rebuild, writes.maintenance / reload)
    if contest.chart and series:
        contest.chart.write_text(line_chart(series, "REFRESH", "rows updated", "maintenance, ms"))


def create(contest: Contest) -> None:
    report = contest.report
    report.section("Creating a view", "Median ms. The size includes backing tables and indexes.")
    report.table("view", "plain materialized view", "ivm", "ivm / plain", "plain, kB", "ivm, kB")
    size = "SELECT sum(pg_total_relation_size(oid))::bigint / 1024 FROM pg_class WHERE relkind = 'm' AND relname ~ '^v'"
    with contest.server.database(contest.template) as database:
        for name, query in {"aggregate": AGGREGATE, "join aggregate": JOIN_AGGREGATE, "join": JOIN}.items():
            times: dict[str, list[float]] = {"heap": [], "incremental": []}
            sizes = {}
            for _ in rounds(9, contest.seconds):
                for method, own in times.items():
                    own.append(database.time(f"CREATE MATERIALIZED VIEW v USING {method} AS {query}"))
                    sizes[method] = database.value(size)
                    database.execute("DROP MATERIALIZED VIEW v")
            plain, viewed = median(times["heap"]), median(times["incremental"])
            report.row(name, ms(plain), ms(viewed), viewed / plain, *sizes.values())
