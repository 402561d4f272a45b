"""A frozen view under the retention of pg_partman."""

import os

import pytest

from online.test_freeze import DAILY, METHODS


@pytest.mark.parametrize("method", METHODS)
def test_retention_by_pg_partman(db, method):
    if not db.execute("SELECT FROM pg_available_extensions WHERE name = 'pg_partman'"):
        assert not os.environ.get("CI"), "pg_partman is not installed"
        pytest.skip("pg_partman is not installed")
    db.execute("SET TimeZone = UTC; CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman; "
               "CREATE TABLE hit (at timestamptz NOT NULL, page text, bytes int) PARTITION BY RANGE (at)")
    version_4 = db.value("SELECT extversion < '5' FROM pg_extension WHERE extname = 'pg_partman'")
    db.execute("SELECT partman.create_parent('public.hit', 'at', p_type => %s, p_interval => %s, p_premake => 1, "
               "p_start_partition => (current_date - 9)::text)",
               ["native", "daily"] if version_4 else ["range", "1 day"])
    db.execute("INSERT INTO hit SELECT now() - g * interval '1 hour', 'p' || g % 2, g FROM generate_series(0, 199) g")
    db.execute(f"CREATE MATERIALIZED VIEW daily USING {method} AS {DAILY}")
    rows = db.bag("TABLE daily")
    for days in 6, 3:
        db.execute(f"SELECT ivm.freeze('daily', 'day', current_date - {days - 1})")
        db.execute(f"UPDATE partman.part_config SET retention = '{days} days', retention_keep_table = false")
        before = db.value("SELECT count(*) FROM hit")
        db.execute("CALL partman.run_maintenance_proc()")
        db.execute("SELECT ivm.refresh('daily')")
        assert db.value("SELECT count(*) FROM hit") < before
        assert db.bag("TABLE daily") == rows
    db.execute("INSERT INTO hit VALUES (now(), 'p0', 1)")
    db.execute("REFRESH MATERIALIZED VIEW daily")
    assert db.value("SELECT sum(n) FROM daily") == 201
