"""What ivm.changes returns, to whom, and when it refuses."""

import pytest

from deferred.database import GATE, fresh_database
from feed.subscriber import Subscriber
from operations.database import BY_REGION, TRADE, fails, wait_until

FLOOD = "INSERT INTO sale SELECT max(id) + g, 1, g FROM sale, generate_series(1, 3000) g GROUP BY g"
STATE = "SELECT name, view::text, owner::text, state, last_read IS NOT NULL, backlog FROM ivm.subscriptions"


@pytest.fixture(params=["immediate", "deferred"])
def create(db, request):
    """Creates the view v. A deferred one is left to settle()."""
    return lambda query: db.create("v", query) if request.param == "immediate" else db.defer("v", query, lag=None)


def settle(db, sql):
    db.execute(sql)
    db.execute("SELECT ivm.refresh('v')")


def test_the_whole_view_and_then_net_changes_with_counts(db, create):
    create("SELECT customer % 2 AS odd, note FROM sale")
    feed = Subscriber(db.session())
    settle(db, "DELETE FROM sale WHERE id = 1")
    assert db.execute("SELECT (tuple).*, count FROM ivm.changes(NULL::v, 'feed') ORDER BY 1") == [
        (0, "n", 49), (1, "n", 50)]
    assert feed.changes() == {}
    settle(db, "UPDATE sale SET note = NULL WHERE id IN (2, 4, 6)")
    settle(db, "UPDATE sale SET note = 'x' WHERE id = 3")
    settle(db, "UPDATE sale SET note = 'n' WHERE id IN (2, 3)")
    assert feed.changes() == {"(1,n)": -2, "(1,)": 2}
    assert db.log_entries() == 0


def test_a_rollback_returns_the_same_changes_again(db, create):
    create(BY_REGION)
    feed = Subscriber(db.session())
    for _ in range(2):
        feed.session.execute("BEGIN")
        first = feed.changes()
        assert first and feed.changes() == {}
        feed.session.execute("ROLLBACK; BEGIN; SAVEPOINT s")
        assert feed.changes() == first
        feed.session.execute("ROLLBACK TO s")
        assert feed.follow() == db.bag("TABLE v")
        feed.session.execute("COMMIT")
        settle(db, TRADE)


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_a_consumer_may_write_too(db, create, isolation):
    create(BY_REGION)
    db.execute(f"BEGIN ISOLATION LEVEL {isolation}; {TRADE}")
    feed = Subscriber(db)
    for _ in range(3):
        settle(db, TRADE)
        feed.follow()
        db.execute(f"{TRADE} COMMIT; BEGIN ISOLATION LEVEL {isolation}")
    db.execute("COMMIT; SELECT ivm.refresh('v')")
    assert feed.follow() == db.bag(BY_REGION)


def test_two_sessions_take_turns_on_one_subscription(db, create):
    create(BY_REGION)
    feed = Subscriber(db.session())
    feed.session.execute("BEGIN")
    assert feed.changes()
    second = db.start_blocked(db.session(), "SELECT * FROM ivm.changes(NULL::v, 'feed')")
    feed.session.execute("COMMIT")
    assert second.result() == []


def test_one_subscriber_does_not_trim_what_another_is_about_to_need(db, create):
    create(BY_REGION)
    fast, slow = Subscriber(db.session(), "fast"), Subscriber(db.session(), "slow")
    fast.follow()
    slow.session.execute("BEGIN")
    slow.follow()
    settle(db, TRADE)
    fast.follow()
    slow.session.execute("COMMIT")
    assert slow.follow() == fast.copy == db.bag(BY_REGION)


def test_a_writer_that_began_before_the_subscription_is_not_missed(db, create):
    create(BY_REGION)
    writer = db.session()
    writer.execute(TRADE)
    writer.execute(f"BEGIN; {TRADE}")
    feed = Subscriber(db.session())
    feed.follow()
    writer.execute("PREPARE TRANSACTION 'late'")
    feed.follow()
    settle(db, "COMMIT PREPARED 'late'")
    assert feed.follow() == db.bag(BY_REGION)


def test_the_first_read_waits_for_a_change_that_was_not_logged(db, create):
    create(BY_REGION)
    writer = db.session()
    writer.execute(f"BEGIN; {TRADE} SELECT ivm.refresh('v'); PREPARE TRANSACTION 'early'")
    feed = Subscriber(db.session())
    first = db.start_blocked(feed.session, "SELECT tuple::text, count FROM ivm.changes(NULL::v, 'feed')")
    writer.execute("COMMIT PREPARED 'early'")
    feed.apply(dict(first.result()))
    assert feed.copy == db.bag(BY_REGION)
    settle(writer, TRADE)
    assert feed.follow() == db.bag(BY_REGION)


def test_a_subscription_that_commits_while_a_deferred_view_catches_up(db):
    db.execute(GATE)
    db.defer("below", "SELECT gate(amount) AS amount FROM sale", lag=None)
    db.defer("v", "SELECT sum(amount) FROM below", lag=None)
    db.execute(f"{TRADE} SELECT pg_advisory_lock(1)")
    refresher = db.session()
    refresh = db.start_blocked(refresher, "SELECT ivm.refresh('v')", wait="Timeout")
    feed = Subscriber(db.session())
    db.execute("SELECT pg_advisory_unlock(1)")
    refresh.result()
    feed.follow()
    settle(refresher, TRADE)
    assert feed.follow() == db.bag("SELECT sum(amount) FROM sale")


def test_a_mere_reader_cannot_stall_writers(db, create):
    create(BY_REGION)
    db.execute("GRANT SELECT ON v TO alice; SET lock_timeout = '1s'")
    alice = db.session("alice")
    alice.execute("BEGIN")
    feed = Subscriber(alice)
    settle(db, TRADE)
    with fails("55000", "not committed yet.*TRIGGER"):
        alice.execute("SAVEPOINT s; SELECT ivm.changes(NULL::v, 'feed')")
    alice.execute("ROLLBACK TO s; COMMIT; BEGIN")
    feed.follow()
    settle(db, TRADE)
    alice.execute("COMMIT")
    assert feed.follow() == db.bag(BY_REGION)
    db.execute("GRANT TRIGGER ON v TO alice")
    alice.execute("BEGIN")
    other = Subscriber(alice, "other")
    other.follow()
    write = db.start_blocked(db.session(), f"{TRADE} SELECT ivm.refresh('v')")
    alice.execute("COMMIT")
    write.result()
    assert other.follow() == db.bag(BY_REGION)


def test_commands_that_replace_the_rows_give_their_difference(db, create):
    create(BY_REGION)
    db.execute("CREATE UNIQUE INDEX ON v (region); CREATE TABLE saved AS TABLE sale")
    feed = Subscriber(db.session())
    feed.follow()
    settle(db, "REFRESH MATERIALIZED VIEW v")
    assert feed.changes() == {}
    for command in ["REFRESH MATERIALIZED VIEW v",
                    "REFRESH MATERIALIZED VIEW CONCURRENTLY v",
                    "REFRESH MATERIALIZED VIEW v WITH NO DATA; REFRESH MATERIALIZED VIEW v",
                    "TRUNCATE sale; INSERT INTO sale SELECT * FROM saved WHERE id % 3 = 0",
                    "ALTER TABLE sale DISABLE TRIGGER ALL; UPDATE sale SET amount = amount + 1; "
                    "ALTER TABLE sale ENABLE TRIGGER ALL",
                    "ALTER MATERIALIZED VIEW v SET ACCESS METHOD incremental",
                    "ALTER MATERIALIZED VIEW v SET ACCESS METHOD incremental_deferred"]:
        settle(db, f"{TRADE} {command}; {TRADE}")
        assert feed.follow() == db.bag(BY_REGION), command
        for statement in [TRADE, *command.split("; ")]:
            db.execute(statement)
        settle(db, TRADE)
        assert feed.follow() == db.bag(BY_REGION), command


def test_a_view_above_follows_a_refresh_beneath(db, create):
    create(BY_REGION)
    db.create("above", "SELECT sum(total) FROM v")
    feeds = Subscriber(db.session()), Subscriber(db.session(), "second", "above")
    for _ in range(2):
        assert [feed.follow() for feed in feeds] == [db.bag("TABLE v"), db.bag("TABLE above")]
        db.check()
        db.execute(f"{TRADE} REFRESH MATERIALIZED VIEW v")


def test_the_worker_notifies(db, create):
    create(BY_REGION)
    feed = Subscriber(db.session())
    feed.session.execute("LISTEN ivm_changes")
    feed.follow()
    heard = feed.session.connection.notifies
    for _ in range(2):
        db.execute(f"BEGIN; {TRADE} PREPARE TRANSACTION 'write'")
        settle(db, "COMMIT PREPARED 'write'")
        wait_until(lambda: feed.session.connection.poll() or heard)
        assert [(note.channel, note.payload, note.pid) for note in heard] == [("ivm_changes", "feed", *db.workers())]
        assert feed.follow() == db.bag(BY_REGION)
        heard.clear()


def test_a_view_without_a_subscriber_logs_nothing(db):
    db.create("v", BY_REGION)
    db.execute(TRADE)
    db.check()
    assert db.value("SELECT pg_relation_size('ivm.log')") == 0 and not db.workers()
    Subscriber(db.session()).follow()
    db.execute(TRADE)
    assert db.log_entries() == 1
    db.execute("SELECT ivm.unsubscribe('feed')")
    db.execute(TRADE)
    assert db.log_entries() == 0


@pytest.mark.parametrize("read", [True, False])
def test_an_abandoned_subscription_shows_and_is_capped(db, read):
    db.create("v", "SELECT id, amount FROM sale")
    feed = Subscriber(db.session())
    if read:
        feed.follow()
    db.execute("DELETE FROM sale WHERE id < 4")
    assert db.execute(STATE) == [("feed", "v", "postgres", "active" if read else "new", read, 3)]
    with db.cap("32kB"):
        db.execute(FLOOD)
        wait_until(lambda: db.log_entries() == 0)
    db.execute(TRADE)
    assert db.log_entries() == 0
    assert db.value("SELECT state FROM ivm.subscriptions") == "lost"
    with fails("55000", "ivm.max_backlog.*Start again"):
        feed.changes()
    db.execute("SELECT ivm.unsubscribe('feed')")
    assert Subscriber(feed.session).follow() == db.bag("TABLE v")


@pytest.mark.parametrize("change", ["pair ADD ATTRIBUTE c int", "pair DROP ATTRIBUTE a",
                                    "mood RENAME VALUE 'low' TO 'x'"])
def test_altering_the_type_of_a_column_tells_the_consumer_to_start_again(db, create, change):
    db.execute("CREATE TYPE mood AS ENUM ('low'); CREATE TYPE pair AS (a text, b mood); CREATE TABLE t (p pair)")
    create("SELECT p FROM t")
    db.create("counted", "SELECT count(p) FROM t")
    feed, unaffected = Subscriber(db.session()), Subscriber(db.session(), "other", "counted")
    feed.follow()
    settle(db, "INSERT INTO t VALUES (ROW('a', 'low')); ALTER TABLE t ADD spare int")
    feed.follow()
    settle(db, "INSERT INTO t VALUES (ROW('b', 'low'))")
    db.execute("INSERT INTO t VALUES (ROW('c', 'low'))")
    settle(db, f"ALTER TYPE {change}")
    with fails("55000", "type of a column was altered.*Start again"):
        feed.changes()
    assert unaffected.follow() == {"(3)": 1}
    db.execute("SELECT ivm.unsubscribe('feed')")
    assert Subscriber(feed.session).follow() == db.bag("SELECT p FROM t")


def test_after_a_restore_the_consumer_is_told_to_start_again(db, create):
    create(BY_REGION)
    Subscriber(db.session()).follow()
    with fresh_database(db.cluster, "template0") as copy:
        copy.run("psql", "-X", "-v", "ON_ERROR_STOP=1", input=db.run("pg_dump").stdout)
        with fails("42704", "does not exist.*Start again"):
            copy.execute("SELECT * FROM ivm.changes(NULL::v, 'feed')")
        assert Subscriber(copy).follow() == copy.bag(BY_REGION)


@pytest.mark.parametrize("command", ["DROP MATERIALIZED VIEW v", "ALTER MATERIALIZED VIEW v SET ACCESS METHOD heap"])
def test_a_subscription_ends_with_its_view(db, command):
    db.create("v", BY_REGION)
    Subscriber(db.session()).follow()
    db.execute(TRADE)
    db.execute(command)
    assert db.execute(STATE) == [] and db.log_entries() == 0


def test_rights(db):
    db.create("v", BY_REGION)
    alice, bob = db.session("alice"), db.session("bob")
    with fails("42501", "permission denied for materialized view"):
        Subscriber(alice)
    db.execute("GRANT SELECT ON v TO alice, bob")
    feed = Subscriber(alice)
    assert feed.follow() == db.bag(BY_REGION)
    for call in "ivm.changes(NULL::v, 'feed')", "ivm.unsubscribe('feed')":
        with fails("42501", "belongs to another role"):
            bob.execute(f"SELECT {call}")
    db.execute(f"{TRADE} REVOKE SELECT ON v FROM alice")
    with fails("42501", "permission denied for materialized view"):
        feed.changes()
    db.execute("GRANT SELECT ON v TO alice")
    assert feed.follow() == db.bag(BY_REGION)
    db.execute("GRANT SELECT ON sale, customer TO bob; ALTER MATERIALIZED VIEW v OWNER TO bob")
    bob.execute("SELECT ivm.unsubscribe('feed')")
    assert db.execute(STATE) == []


def test_bad_input(db):
    db.create("v", BY_REGION)
    db.create("other", BY_REGION)
    name = "it's; \"odd\" é"
    feed = Subscriber(db.session(), name)
    for call, sqlstate, message in [("subscribe(%(name)s, 'other')", "42710", "already exists"),
                                    ("subscribe('', 'v')", "42602", "1 to 200 bytes"),
                                    ("subscribe(repeat('x', 201), 'v')", "42602", "1 to 200 bytes"),
                                    ("subscribe('x', NULL)", "22004", "must not be null"),
                                    ("subscribe('x', 'sale')", "42809", "not an incremental view"),
                                    ("unsubscribe('x')", "42704", "does not exist"),
                                    ("changes(NULL::v, NULL)", "42602", "1 to 200 bytes"),
                                    ("changes(1, %(name)s)", "42809", "row type"),
                                    ("changes(NULL::other, %(name)s)", "42809", "to another view")]:
        with fails(sqlstate, message):
            db.execute(f"SELECT ivm.{call}", {"name": name})
    assert feed.follow() == db.bag(BY_REGION)


def test_a_subscription_ends_with_its_role(db):
    db.create("v", BY_REGION)
    db.execute("""CREATE ROLE leaver; GRANT SELECT ON v TO leaver; SELECT ivm.subscribe('kept', 'v');
                  SET ROLE leaver; SELECT ivm.subscribe('left', 'v'); RESET ROLE""")
    db.execute("DROP OWNED BY leaver; DROP ROLE leaver")
    db.execute(TRADE)
    wait_until(lambda: db.execute("SELECT name FROM ivm.subscriptions") == [("kept",)])
