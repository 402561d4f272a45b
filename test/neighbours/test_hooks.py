"""Maintenance and reads enter the planner and the executor through the hooks of other extensions."""

import re

import pytest

from operations.database import BY_REGION, TRADE

BATCH = "INSERT INTO sale SELECT max(id) + g, g % 10 + 1, g FROM sale, generate_series(1, 70) g GROUP BY g"


@pytest.mark.parametrize("wrapped", ["off", "on"])
def test_commits_and_reads(db, wrapped):
    """Another extension's plan node must find the rows of the change, though it hides its scans from ivm."""
    db.execute(f"SET ivm_neighbour.wrap_selects = {wrapped}; SET ivm.rebuild_threshold = 0")
    db.create("v", BY_REGION)
    db.create("above", "SELECT sum(total) FROM v")
    for write in (TRADE, BATCH):
        db.execute(f"BEGIN; {write}")
        db.check()
        db.execute("COMMIT")
        db.check()
    assert db.status("v", "rebuilds") == 0


def test_the_worker(db):
    db.defer("v", BY_REGION)
    for write in (TRADE, BATCH, "TRUNCATE sale; INSERT INTO sale VALUES (1, 1, 1)"):
        db.execute(write)
        db.wait_for("v")
    assert db.status("v", "error") is None


def test_refreshes(db):
    db.create("v", BY_REGION)
    db.execute(f"CREATE UNIQUE INDEX ON v (region); {TRADE}")
    db.execute("REFRESH MATERIALIZED VIEW v; REFRESH MATERIALIZED VIEW CONCURRENTLY v")
    assert db.execute("SELECT * FROM ivm.verify('v')") == []
    db.check()


def statistics(db):
    """The statements that read the tables, with their numbers of calls."""
    return db.execute("""SELECT query, calls FROM pg_stat_statements
                         WHERE query ~ 'sale|customer' AND calls > 0 ORDER BY query COLLATE "C" """)


def test_the_statistics_list_delta_queries_by_view_and_step(db):
    db.execute("CREATE EXTENSION pg_stat_statements; SET ivm.direct_evaluation = off")
    for name in "v", '"w */"':
        db.create(name, "SELECT s.id, region FROM sale s JOIN customer c ON c.id = s.customer")
    db.execute("SELECT pg_stat_statements_reset()")
    for number in 1000, 1001:
        db.execute(f"INSERT INTO sale VALUES ({number}, 1, 1)")
    assert [(re.split("SELECT| VALUES", query)[0], calls) for query, calls in statistics(db)] == [
        ("/* ivm: view v, step 2 */ ", 2), ("/* ivm: view w _/, step 2 */ ", 2), ("INSERT INTO sale", 2)]


def test_the_statistics_of_top_level_statements_leave_them_out(db):
    db.create("v", BY_REGION)
    db.execute("CREATE EXTENSION pg_stat_statements; SET pg_stat_statements.track = top")
    db.execute("SET ivm.direct_evaluation = off; SELECT pg_stat_statements_reset()")
    db.execute(BATCH)
    [(statement, _)] = statistics(db)
    assert statement.startswith("INSERT INTO sale")


def test_auto_explain_shows_a_delta_query_with_its_view(db):
    db.create("v", BY_REGION)
    logged = len(db.cluster.log())
    db.execute(f"SET ivm.direct_evaluation = off; {BATCH}")
    plan = r"Query Text: /\* ivm: view v, step \d+ \*/ SELECT.*\n(\t.*\n)*?\t.*Scan.* on public.customer.*actual"
    assert re.search(plan, db.cluster.log()[logged:])
