"""The worker moves the stored clocks, for the sake of cheap reads, deferred views and subscribers."""

import time

import pytest

from clock.views import LAST_DAY, LAST_WEEK, check_all, create_all, differences
from deferred.database import Database
from feed.subscriber import Subscriber
from operations.database import rows_read, wait_until
from support.cluster import Cluster

DECAY = "SELECT id, page / (1 + abs(extract(epoch FROM now() - at))) AS score FROM hit ORDER BY 2 DESC, id LIMIT 3"


def runs(db, view="v"):
    return db.value("SELECT runs FROM ivm.counters(%s)", [view])


def follows(db, subscriber, query):
    return subscriber.follow() == db.bag(query)


def let_the_worker_look(db, clock):
    """Waits until the worker has ticked another view twice. It has then looked at every view that is older."""
    db.execute("CREATE TABLE IF NOT EXISTS witness AS SELECT now() AS at")
    db.execute("CREATE MATERIALIZED VIEW witnessed USING incremental AS SELECT at > now() AS ahead FROM witness")
    for _ in range(2):
        db.execute("UPDATE witness SET at = now() + interval '1 s'")
        before = runs(db, "witnessed")
        clock.step(seconds=2)
        wait_until(lambda: runs(db, "witnessed") > before)
    db.execute("DROP MATERIALIZED VIEW witnessed")


def test_current_date_costs_nothing_until_midnight(db, clock):
    db.create("v", LAST_WEEK)
    clock.set("2030-03-29 22:50:00")
    let_the_worker_look(db, clock)
    assert runs(db) == 1
    clock.set("2030-03-29 23:00:00")
    wait_until(lambda: runs(db) == 2)
    # A run is counted before it commits.
    wait_until(lambda: rows_read(db, "hit", "TABLE v") == 0)
    assert differences(db, "v") == []


def test_nothing_is_written_while_no_row_crosses(db, clock):
    db.create("v", LAST_DAY)
    let_the_worker_look(db, clock)
    assert runs(db) == 1
    clock.step(minutes=6)
    wait_until(lambda: runs(db) == 2)


def test_subscribers_and_views_above_follow(db, clock):
    db.create("v", LAST_DAY)
    db.create("above", "SELECT min(min) FROM v")
    db.execute("CREATE MATERIALIZED VIEW later USING incremental_deferred AS SELECT max(min) FROM v")
    subscriber = Subscriber(db.session(), view="above")
    for step in {"hours": 5}, {"days": -3}, {"minutes": 20}:
        before = dict(subscriber.follow())
        clock.step(**step)
        wait_until(lambda: follows(db, subscriber, "TABLE above"))
        assert subscriber.copy != before
        db.wait_for("later")


def test_a_deferred_view_keeps_its_lag_without_writes(db, clock):
    db.execute(f"CREATE MATERIALIZED VIEW v USING incremental_deferred AS {LAST_DAY}")
    db.defer("by_hand", LAST_DAY, lag=None)
    first = db.bag("TABLE by_hand")
    for step in {"hours": 5}, {"hours": -9}:
        clock.step(**step)
        wait_until(lambda: differences(db, "v") == [])
    # It equals its query at one past moment, which is all that ivm.verify asks of it.
    assert db.bag("TABLE by_hand") == first != db.bag("TABLE v")
    assert db.execute("SELECT ivm.verify('by_hand')") == []
    db.execute("SELECT ivm.refresh('by_hand')")
    assert differences(db, "by_hand") == []


def test_a_deferred_view_over_an_immediate_one_has_one_clock(without_worker, clock):
    db = without_worker
    db.create("v", LAST_WEEK)
    db.defer("later", "SELECT current_date, sum(count) FROM v", lag=None)
    db.execute("INSERT INTO hit VALUES (0, 9, NULL, NULL, '2030-03-30')")
    clock.step(days=1)
    db.execute("SELECT ivm.refresh('later')")
    assert differences(db, "later") == []


def test_a_restart_after_a_week(db, clock):
    create_all(db)
    db.cluster.stop()
    clock.step(days=7)
    db.cluster.start()
    with Database(db.cluster) as again:
        check_all(again)
        wait_until(lambda: rows_read(again, "hit", "TABLE last_week") == 0)
        check_all(again)
        assert again.value("SELECT sum(rebuilds) FROM ivm.views") == 0


def test_a_view_that_changes_at_every_instant_is_rewritten_only_for_a_follower(db, clock):
    db.create("v", "SELECT page, current_timestamp(0) AS as_of FROM hit WHERE id < 3")
    let_the_worker_look(db, clock)
    assert runs(db) == 1
    subscriber = Subscriber(db.session())
    clock.set("2030-06-01 12:00:00")
    wait_until(lambda: all("2030-06-01" in row for row in subscriber.follow()))


def test_an_idle_view_that_is_expensive_to_tick_rests(db):
    """Each tick takes milliseconds, and so earns a rest of many times the default lag's half second."""
    db.execute("INSERT INTO hit SELECT -i, i % 5, now() FROM generate_series(1, 20000) i")
    db.execute(f"CREATE MATERIALIZED VIEW v USING incremental_deferred AS {DECAY}")
    wait_until(lambda: runs(db) == 3)
    time.sleep(2)
    assert runs(db) == 3
    db.execute("SELECT ivm.set_lag('v', '100 ms')")
    wait_until(lambda: runs(db) >= 6)


def test_an_error_that_time_brings_stops_neither_writers_nor_other_views(db, clock):
    db.create("v", "SELECT 1 / count(*) FILTER (WHERE at > now()) AS share FROM hit")
    db.create("other", LAST_WEEK)
    clock.step(days=30)
    wait_until(lambda: "division by zero" in db.cluster.log() and runs(db, "other") > 1)
    db.execute("INSERT INTO hit VALUES (0, 0, now() + interval '1 day')")
    assert db.value("TABLE v") == 1


@pytest.mark.parametrize("method", ["incremental", "incremental_deferred"])
def test_deferred_views_do_not_keep_each_other_busy(db, clock, method):
    """Each catch-up may move the clock of v, which puts the other view behind."""
    db.execute("CREATE TABLE one AS SELECT 1 AS id")
    db.execute(f"CREATE MATERIALIZED VIEW v USING {method} AS SELECT id, now() AS as_of FROM one")
    for name in "a", "b":
        db.execute(f"CREATE MATERIALIZED VIEW {name} USING incremental_deferred AS TABLE v")
    # A tick of v now takes so long that it earns a rest of many seconds.
    db.execute("INSERT INTO one SELECT generate_series(2, 6000)")
    ticks = []

    def has_settled():
        ticks.append(runs(db))
        time.sleep(0.5)
        return ticks[-5:] == ticks[-1:] * 5
    wait_until(has_settled)
    # The rest may end at any moment, and the next tick puts both views behind for part of their lag.
    wait_until(lambda: not db.value("SELECT EXISTS (SELECT FROM ivm.views, LATERAL ivm.verify(view))"))

    written = db.value("INSERT INTO one VALUES (0) RETURNING now()")
    for name in "a", "b":
        wait_until(lambda: db.execute(f"SELECT FROM {name} WHERE id = 0"))
        assert db.value(f"SELECT min(as_of) FROM {name}") > written


def test_rows_that_are_expensive_to_maintain_do_not_stop_the_ticks(db):
    db.execute("""CREATE TABLE due AS SELECT i, now() + i * interval '10 ms' AS at FROM generate_series(1, 6000) i;
                  CREATE INDEX ON due (at);
                  CREATE FUNCTION slow(x int) RETURNS int IMMUTABLE LANGUAGE plpgsql
                  AS 'BEGIN FOR i IN 1..5000 LOOP x := x + 1; END LOOP; RETURN x; END'""")
    db.create("v", "SELECT slow(i) FROM due WHERE at < now()")
    wait_until(lambda: runs(db) >= 10)


def test_a_deferred_view_is_verified_at_its_stored_clocks(without_worker, clock):
    db = without_worker
    db.create("v", LAST_DAY)
    db.defer("above", "SELECT min(min) FROM v", lag=None)
    db.defer("own", LAST_DAY, lag=None)
    db.execute("BEGIN")
    clock.step(hours=1)
    db.session().execute("SELECT ivm.refresh('own')")
    assert db.execute("SELECT ivm.verify('own')") == []
    db.execute("COMMIT")
    assert db.execute("SELECT ivm.verify('above')") == []


def test_a_tick_gives_way_to_writers():
    """On the real clock, because lock_timeout does not fire under libfaketime."""
    with Cluster({"max_prepared_transactions": "1"}) as cluster, Database(cluster) as db:
        db.execute("CREATE EXTENSION ivm; CREATE TABLE t (g int, at timestamptz)")
        db.create("v", "SELECT g, count(*) FROM t WHERE at > now() GROUP BY g")
        db.execute("INSERT INTO t VALUES (1, now() + interval '0.5 s'), (1, now() + interval '1 day')")
        db.execute("BEGIN; INSERT INTO t VALUES (1, now() + interval '1 day'); PREPARE TRANSACTION 'slow'")
        # The tick needs the group that the prepared commit holds. Each attempt takes the range's locks, and gives up.
        wait_until(lambda: db.execute("TABLE v") == [(1, 1)])
        writer = db.session()
        writer.execute("SET lock_timeout = '5 s'")
        for _ in range(20):
            writer.execute("INSERT INTO t SELECT 2, min(at) FROM t")
            time.sleep(0.02)
        before = runs(db)
        db.execute("COMMIT PREPARED 'slow'")
        wait_until(lambda: runs(db) > before)
        assert db.execute("TABLE v") == [(1, 2)]
