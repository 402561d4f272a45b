"""Frozen views with other sessions, dumps and changes of type."""

from collections import Counter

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


def test_a_replacement_keeps_the_time_zone(db):
    query = "SELECT date_trunc('day', at) AS day, sum(bytes){} FROM hit GROUP BY 1"
    db.execute(SETUP)
    db.create("daily", query.format(""))
    rows = db.bag("TABLE daily")
    freeze(db, 3)
    other = db.session()
    other.execute("SET TimeZone = 'Europe/Athens'")
    other.execute("CALL ivm.replace('daily', %s)", [query.format(", count(*)")])
    assert db.bag("SELECT day, sum FROM daily") == rows


@pytest.mark.parametrize("zone, using", [("Etc/UTC", ""), ("Asia/Tokyo", "USING at AT TIME ZONE 'UTC'")])
def test_any_column_gains_its_time_zone_in_that_of_the_views(db, zone, using):
    db.execute("""CREATE TABLE t (at timestamp, n int);
                  INSERT INTO t VALUES ('2026-01-02 23:00', 1), ('2026-01-03 01:00', 10)""")
    db.create("days", "SELECT at::date AS day, n FROM t")
    db.create("v", "SELECT day, sum(n) FROM days GROUP BY 1")
    db.create("w", "TABLE t")
    db.execute("SELECT ivm.freeze('v', 'day', '2026-01-03'); SET TimeZone = 'America/New_York'")
    for wrong in "", "USING at AT TIME ZONE 'Europe/Athens'":
        with fails("0A000", "\"v\" cannot follow.*Run SET TimeZone = 'UTC'"):
            db.execute(f"ALTER TABLE t ALTER at TYPE timestamptz {wrong}")
    db.execute(f"SELECT ivm.freeze('w', 'at', '2026-01-03'); SET TimeZone = '{zone}'")
    db.execute(f"ALTER TABLE t ALTER n TYPE bigint, ALTER at TYPE timestamptz {using}")
    assert db.execute("SELECT sum FROM v ORDER BY day") == [(1,), (10,)]
    assert db.bag("TABLE w") == db.bag("TABLE t")


def test_a_snapshot_misses_no_frozen_row_after_a_freeze_of_its_own(db):
    rows = create(db)
    freeze(db, 2)
    old = db.session()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    freeze(db, 4)
    freeze(old, 5)
    assert Counter(row for (row,) in old.execute("SELECT daily::text FROM daily")) == rows


@pytest.mark.parametrize("method", METHODS)
def test_a_row_that_was_moved_above_the_bound_is_frozen_once(db, method):
    create(db, method)
    freeze(db, 3)
    db.execute("UPDATE daily_frozen SET day = '2026-01-04 UTC' WHERE day = '2026-01-02 UTC'")
    db.execute("SELECT ivm.refresh('daily')")
    rows = db.bag("TABLE daily")
    freeze(db, 5)
    db.check()
    assert db.bag("TABLE daily") == rows


def test_triggers_on_the_history(db):
    rows = create(db)
    freeze(db, 2)
    function = "CREATE OR REPLACE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {}; END'"
    db.execute(function.format("RETURN NULL"))
    db.execute("CREATE TRIGGER guard BEFORE INSERT ON daily_frozen FOR EACH ROW EXECUTE FUNCTION guard()")
    with fails("09000", "has not taken exactly the rows"):
        freeze(db, 3)
    assert db.bag("TABLE daily") == rows
    db.execute(function.format("new.page = NULL; RETURN new"))
    freeze(db, 3)
    db.check()


def test_an_enum_is_exchanged_beneath_a_frozen_view(db):
    db.execute("""CREATE TYPE state AS ENUM ('new', 'paid'); CREATE DOMAIN stage AS state;
                  CREATE TABLE t (k int, s state, g stage, b bool);
                  INSERT INTO t VALUES (1, 'paid', 'new', true), (2, 'new', 'paid', false)""")
    db.create("v", "SELECT k, s, b FROM t")
    db.create("by_stage", "SELECT g, count(*) FROM t GROUP BY g")
    db.execute("SELECT ivm.freeze('v', 'k', 2), ivm.freeze('by_stage', 'g', 'paid'); DELETE FROM t WHERE k = 1")
    db.execute("""ALTER TYPE state RENAME TO old_state; CREATE TYPE state AS ENUM ('draft', 'new', 'paid');
                  ALTER TABLE t ALTER s TYPE state USING s::text::state""")
    assert db.execute("SELECT k, s FROM v ORDER BY s") == [(2, "new"), (1, "paid")]
    assert db.execute("TABLE by_stage ORDER BY 1") == [("new", 1), ("paid", 1)]
    with fails("0A000", "no cast from boolean to smallint.*in two steps"):
        db.execute("ALTER TABLE t ALTER b TYPE smallint USING b::int")
    with fresh_database(db.cluster, "template0") as copy:
        copy.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", input=db.run("pg_dump").stdout)
        assert copy.status("by_stage", "frozen_before") == "paid"


@pytest.mark.parametrize("method", METHODS)
def test_the_bound_may_be_read_from_the_table(db, method):
    rows = create(db, method)
    with fails("55006", "this freeze rebuilds it.*statement of its own"):
        db.execute("SELECT ivm.freeze('daily', 'day', min(day)) FROM daily")
    for days in 1, 4:
        db.execute(f"SELECT ivm.freeze('daily', 'day', min(at) + '{days} days') FROM hit")
    db.execute("DROP TABLE hit_old; SELECT ivm.refresh('daily')")
    assert db.bag("TABLE daily") == rows


def test_the_history_finds_a_name_follows_its_view_and_can_be_published(db):
    db.execute("CREATE TYPE daily_frozen AS ENUM (); CREATE PUBLICATION everything FOR ALL TABLES")
    create(db)
    freeze(db, 3)
    db.execute("CREATE SCHEMA reports; ALTER MATERIALIZED VIEW daily SET SCHEMA reports")
    db.execute("DELETE FROM reports.daily_frozen1 WHERE page = 'p0'")
    db.check()
