"""Frozen views with other sessions, dumps and changes of type."""

import pytest

from deferred.database import fresh_database
from operations.database import fails, rows_read

SETUP = """
CREATE TABLE hit (at timestamptz NOT NULL, page varchar(8), bytes int) PARTITION BY RANGE (at);
CREATE TABLE hit_old PARTITION OF hit FOR VALUES FROM ('2026-01-01 UTC') TO ('2026-01-05 UTC');
CREATE TABLE hit_new PARTITION OF hit FOR VALUES FROM ('2026-01-05 UTC') TO (MAXVALUE);
INSERT INTO hit SELECT timestamptz '2026-01-01 UTC' + g * interval '1 hour', 'p' || g % 2, g
FROM generate_series(0, 199) g"""
DAILY = "SELECT date_trunc('day', at, 'UTC') AS day, page, count(*) AS n, sum(bytes) AS bytes FROM hit GROUP BY 1, 2"
METHODS = ["incremental", "incremental_deferred"]


def create(db, method="incremental"):
    db.execute(f"{SETUP}; CREATE MATERIALIZED VIEW daily USING {method} AS {DAILY}")
    return db.bag("TABLE daily")


def freeze(session, day):
    session.execute(f"SELECT ivm.freeze('daily', 'day', '2026-01-{day} UTC')")


@pytest.mark.parametrize("method", METHODS)
def test_moving_the_bound_reads_no_table_and_reaches_other_sessions(db, method):
    rows = create(db, method)
    other = db.session()
    freeze(db, 2)
    other.execute("INSERT INTO hit VALUES ('2026-01-01 UTC', 'p0', 1); SELECT ivm.refresh('daily')")
    assert rows_read(db, "hit", "SELECT ivm.freeze('daily', 'day', '2026-01-05 UTC')") == 0
    other.execute("DELETE FROM hit WHERE at < '2026-01-05 UTC'; SELECT ivm.refresh('daily')")
    assert db.bag("TABLE daily") == rows
    db.check()


def test_an_older_snapshot_misses_no_frozen_row(db):
    rows = create(db)
    readers = []
    for day in 2, 5:
        readers.append(db.session())
        readers[-1].execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        freeze(db, day)
    db.execute("DROP TABLE hit_old")
    for reader in readers:
        assert {row for (row,) in reader.execute("SELECT daily::text FROM daily")} == set(rows)


def test_it_waits_for_a_writer_without_holding_up_others(db):
    create(db)
    writer, freezer = db.session(), db.session()
    writer.execute("BEGIN; INSERT INTO hit VALUES ('2026-01-01 UTC', 'slow', 1)")
    future = db.start_blocked(freezer, "SELECT ivm.freeze('daily', 'day', '2026-01-02 UTC')")
    db.execute("SET lock_timeout = '2s'; INSERT INTO hit VALUES ('2026-01-01 UTC', 'quick', 1)")
    writer.execute("COMMIT")
    future.result()
    assert db.value("SELECT count(*) FROM daily_frozen") == 4


@pytest.mark.parametrize("method", METHODS)
def test_a_restore_keeps_the_rows_and_the_bound(db, cluster, tmp_path, method):
    rows = create(db, method)
    freeze(db, 5)
    db.execute("DROP TABLE hit_old")
    db.run("pg_dump", "-Fc", "-f", tmp_path / "dump")
    with fresh_database(cluster, "template0") as copy:
        assert copy.run("pg_restore", "--jobs=2", "-d", copy.name, tmp_path / "dump").stderr == ""
        assert copy.bag("TABLE daily") == rows
        assert copy.status("daily", "frozen_before::timestamptz = '2026-01-05 UTC'")
        with fails("22023", "only moves forward"):
            freeze(copy, 4)
        freeze(copy, 6)
        copy.execute("DELETE FROM hit WHERE at < '2026-01-06 UTC'; SELECT ivm.refresh('daily')")
        assert copy.bag("TABLE daily") == rows


@pytest.mark.parametrize("method", METHODS)
def test_the_history_follows_a_change_of_type(db, method):
    rows = create(db, method)
    freeze(db, 5)
    db.execute("DROP TABLE hit_old; SELECT ivm.refresh('daily')")
    rebuilds = db.status("daily", "rebuilds")
    db.execute("ALTER TABLE hit ALTER page TYPE varchar(20)")
    assert db.status("daily", "rebuilds") == rebuilds
    db.execute("ALTER TABLE hit ALTER bytes TYPE bigint")
    assert db.bag("TABLE daily") == rows
    db.execute("INSERT INTO hit VALUES ('2026-01-05 UTC', 'a much longer name', 9e18), "
               "('2026-01-05 UTC', 'a much longer name', 9e18)")
    freeze(db, 6)
    assert db.value("SELECT bytes FROM daily_frozen WHERE page LIKE 'a%'") == 18 * 10 ** 18
    db.execute("DELETE FROM hit WHERE page LIKE 'a%'")
    with fails("22001", 'incremental view "daily" cannot follow'):
        db.execute("ALTER TABLE hit ALTER page TYPE varchar(5)")
    with fails("0A000", 'history of incremental view "daily"'):
        db.execute("ALTER TABLE daily_frozen ALTER n TYPE int")
    db.check()


def test_the_bound_follows_a_change_of_type(db):
    db.execute("CREATE TABLE t (k int); INSERT INTO t VALUES (9), (10), (11)")
    db.create("v", "SELECT k, count(*) FROM t GROUP BY k")
    db.execute("SELECT ivm.freeze('v', 'k', 11); DELETE FROM t WHERE k < 11; ALTER TABLE t ALTER k TYPE bigint")
    assert db.execute("SELECT k, pg_typeof(k)::text FROM v ORDER BY k") == [(k, "bigint") for k in (9, 10, 11)]
    for change, reason in ("text", "ordered differently"), ("numeric USING k / 10", "cannot be computed by USING"):
        with fails("0A000", f'"v" cannot follow the change of type: .*{reason}'):
            db.execute(f"ALTER TABLE t ALTER k TYPE {change}")
    db.execute("ALTER TABLE t ALTER k TYPE numeric(5, 1) USING k::numeric; INSERT INTO t VALUES (11.9)")
    db.execute("SELECT ivm.freeze('v', 'k', 12)")
    with fails("0A000", "would no longer all be below its bound"):
        db.execute("ALTER TABLE t ALTER k TYPE numeric(5)")


def test_a_date_bound_is_cast_in_the_views_zone(db):
    db.execute("SET TimeZone = 'UTC'; CREATE TABLE t (d date, s varchar(5)); "
               "INSERT INTO t VALUES ('2026-01-01', '1'), ('2026-01-02', '2')")
    db.create("v", "TABLE t")
    db.execute("SELECT ivm.freeze('v', 'd', '2026-01-02'); SET TimeZone = 'Europe/Berlin'")
    with fails("0A000", 'in the time zone "UTC"'):
        db.execute("ALTER TABLE t ALTER d TYPE timestamptz")
    db.execute("SET TimeZone = 'UTC'; ALTER TABLE t ALTER d TYPE timestamptz")
    db.execute("ALTER TABLE t ALTER s TYPE int USING s::int")
    assert db.execute("SELECT s FROM v ORDER BY d") == [(1,), (2,)]


def test_a_copy_of_the_definition_gets_a_history_of_its_own(db):
    rows = create(db)
    freeze(db, 2)
    db.create("copy", db.value("SELECT pg_get_viewdef('daily')"))
    db.execute("SELECT ivm.freeze('copy', 'day', '2026-01-04 UTC')")
    freeze(db, 3)
    assert db.bag("TABLE daily") == db.bag("TABLE copy") == rows


def test_a_row_that_a_restore_could_not_load_is_not_frozen(db):
    db.execute("CREATE DOMAIN known AS int NOT NULL; CREATE TABLE t (k int, x known); INSERT INTO t VALUES (1, 1)")
    db.create("v", "SELECT a.k, b.x FROM t a LEFT JOIN t b ON b.k = a.k + 1")
    with fails("23502", "known"):
        db.execute("SELECT ivm.freeze('v', 'k', 2)")


def test_the_backlog_beneath_and_a_name_that_the_history_has(db):
    db.execute("CREATE TABLE t (k int, x int)")
    db.defer("beneath", "TABLE t", None)
    db.create("v", "TABLE beneath")
    db.execute("INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
    db.execute("SELECT ivm.freeze('v', 'k', 1.4); ALTER MATERIALIZED VIEW v RENAME x TO y")
    db.execute("CALL ivm.replace('v', 'SELECT k, x AS y, -x AS x FROM beneath')")
    db.execute("SELECT ivm.freeze('v', 'k', 3); DELETE FROM t; SELECT ivm.refresh('beneath')")
    assert db.execute("TABLE v ORDER BY k") == [(1, 1, None), (2, 2, -2)]
