"""An immediate view equals its query at the reader's own now(), whatever the worker has or has not done."""

import pytest

from clock.views import LAST_DAY, LAST_WEEK, QUERIES, check_all, create_all, differences
from deferred.database import Database
from operations.database import rows_read, wait_until
from support.cluster import Cluster

MOMENTS = {
    "the next minutes": "2030-03-29 12:31:00",
    "the last minute of the day": "2030-03-29 22:59:00",
    "midnight in Berlin": "2030-03-29 23:00:00",
    "the hour before summer time": "2030-03-31 00:30:00",
    "the hour after": "2030-03-31 01:30:00",
    "a day of 23 hours later": "2030-04-01 00:30:00",
    "a clock that stepped back": "2030-03-20 08:00:00",
}


@pytest.mark.parametrize("ticks", [False, True])
def test_at_any_moment(without_worker, clock, ticks):
    db = without_worker
    create_all(db)
    seen = set()
    for number, moment in enumerate(MOMENTS.values()):
        clock.set(moment)
        check_all(db)
        db.execute(f"INSERT INTO hit VALUES (-{number}, 7, now(), localtimestamp, current_date)")
        if ticks:
            db.execute("SELECT ivm.refresh(view) FROM ivm.views")
        check_all(db)
        assert db.execute("SELECT view FROM ivm.views, LATERAL ivm.verify(view)") == []
        seen.add(db.value("SELECT min(min) FROM last_day"))
    assert len(seen) >= len(MOMENTS) - 1


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_a_transaction_keeps_its_time_and_writes_nothing(without_worker, clock, level):
    db = without_worker
    create_all(db)
    clock.step(hours=1)
    reader = db.session()
    reader.execute(f"BEGIN ISOLATION LEVEL {level} READ ONLY")
    before = reader.execute("TABLE last_day ORDER BY page")
    clock.step(days=1)
    db.execute("SELECT ivm.refresh(view) FROM ivm.views")
    assert db.execute("TABLE last_day ORDER BY page") != before
    assert reader.execute("TABLE last_day ORDER BY page") == before
    check_all(reader)
    assert reader.value("SELECT pg_current_xact_id_if_assigned()") is None


def test_the_views_time_zone_decides_when_the_day_ends(without_worker, clock):
    db = without_worker
    db.create("v", LAST_WEEK)
    db.execute("INSERT INTO hit VALUES (0, 9, NULL, NULL, '2030-03-30')")
    reader = db.session()
    reader.execute("SET TimeZone = 'Asia/Tokyo'")
    clock.set("2030-03-29 22:59:00")
    assert rows_read(reader, "hit", "TABLE v") == 0
    assert reader.execute("SELECT * FROM v WHERE page = 9") == []
    clock.set("2030-03-29 23:00:00")
    assert reader.execute("SELECT * FROM v WHERE page = 9") == [(9, 1)]
    # One day of 144 rows leaves, and one enters.
    assert 288 < rows_read(reader, "hit", "TABLE v") < 300


def test_a_read_costs_the_rows_that_have_crossed(without_worker, clock):
    db = without_worker
    db.create("v", "SELECT page, count(*) FROM hit WHERE at > now() - interval '14 days' GROUP BY page")
    db.create("top", "SELECT * FROM v ORDER BY count DESC, page LIMIT 1")
    db.execute("PREPARE point AS SELECT count FROM v WHERE page = 1")
    clock.step(minutes=30)
    for read in "EXECUTE point", "TABLE top", "COPY (TABLE v) TO '/dev/null'":
        assert 3 <= rows_read(db, "hit", read) < 10


def test_a_cursor_outlives_the_table_that_its_new_rows_came_from(without_worker, clock):
    db = without_worker
    db.execute("""CREATE TABLE post (at timestamptz, body text); ALTER TABLE post ALTER body SET STORAGE external;
                  INSERT INTO post VALUES (now() + interval '1 hour', repeat('x', 50000))""")
    db.create("v", "SELECT body FROM post WHERE at < now()")
    clock.step(hours=2)
    db.execute("TABLE v")  # Loading the view may lock the table until the transaction ends.
    db.execute("BEGIN; DECLARE c CURSOR FOR TABLE v")
    truncation = db.start(db.session(), "TRUNCATE post")
    wait_until(truncation.done)
    assert db.value("FETCH c") == "x" * 50000


def test_a_function_in_a_parallel_query(db, clock):
    db.create("v", LAST_DAY)
    db.execute("""CREATE FUNCTION oldest(int) RETURNS timestamptz STABLE PARALLEL SAFE LANGUAGE plpgsql
                  AS 'BEGIN RETURN (SELECT min FROM v WHERE page = $1); END';
                  SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
                  BEGIN""")
    assert "Gather" in str(db.execute("EXPLAIN SELECT oldest(page) FROM hit WHERE id % 800 = 1"))
    wanted = db.value("SELECT min FROM v WHERE page = 1")
    clock.step(hours=5)
    db.session().execute("SELECT ivm.refresh('v')")
    assert set(db.execute("SELECT oldest(page) FROM hit WHERE id % 800 = 1")) == {(wanted,)}


def test_on_a_standby(without_worker, clock):
    db = without_worker
    create_all(db)
    with Cluster(standby_of=db.cluster, clock=clock) as copy, Database(copy) as standby:
        clock.step(hours=13)
        check_all(standby)
        db.execute("INSERT INTO hit VALUES (0, 7, now(), localtimestamp, current_date); SELECT ivm.refresh('last_day')")
        wait_until(lambda: standby.execute("SELECT FROM hit WHERE id = 0"))
        clock.step(minutes=30)
        check_all(standby)
        assert rows_read(standby, "hit", "SELECT count FROM last_day") < 100


def test_a_dump_is_restored_at_another_time(db, clock):
    create_all(db)
    dump = db.run("pg_dump").stdout
    clock.step(days=3)
    db.execute("CREATE DATABASE restored")
    db.cluster.run("psql", "-X", "-v", "ON_ERROR_STOP=1", database="restored", input=dump)
    with Database(db.cluster, "restored") as restored:
        restored.execute("SET TimeZone = 'Europe/Berlin'")
        clock.step(days=1)
        assert {name: differences(restored, name) for name in QUERIES} == {name: [] for name in QUERIES}
        wait_until(lambda: restored.value("SELECT runs FROM ivm.counters('last_week')") > 1)


@pytest.mark.parametrize("condition", ["local > now()", "now() - local >= interval '30 minutes'"])
def test_local_times_that_summer_time_skips(without_worker, clock, condition):
    """02:30 in Berlin does not exist on that day, and converts to a later instant than 03:00."""
    db = without_worker
    db.execute("""CREATE TABLE m AS SELECT timestamp '2030-03-30 20:00' + i * interval '10 s' AS local
                  FROM generate_series(1, 5000) i; CREATE INDEX ON m (local); ANALYZE m""")
    clock.set("2030-03-31 00:50:05")
    db.create("v", f"SELECT count(*), min(local), max(local) FROM m WHERE {condition}")
    # The server's own index scan is wrong for these rows.
    db.execute("SET enable_indexscan = off; SET enable_indexonlyscan = off; SET enable_bitmapscan = off")
    for _ in range(12):
        clock.step(minutes=10)
        assert differences(db, "v") == []
        db.execute("SELECT ivm.refresh('v')")
    clock.step(hours=5)
    db.execute("SELECT ivm.refresh('v')")
    clock.step(minutes=1)
    assert rows_read(db, "m", "TABLE v") < 20
