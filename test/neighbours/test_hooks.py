"""Maintenance and reads enter the planner and the executor through the hooks of other extensions."""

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


def test_maintenance_is_no_statement_of_its_own_in_the_statistics(db):
    db.create("v", BY_REGION)
    db.execute("CREATE EXTENSION pg_stat_statements; SELECT pg_stat_statements_reset()")
    db.execute(BATCH)
    [(statement,)] = db.execute("SELECT query FROM pg_stat_statements WHERE query ~ 'sale|customer' AND calls > 0")
    assert statement.startswith("INSERT INTO sale")
