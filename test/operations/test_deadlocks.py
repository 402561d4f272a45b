"""Schedules that end well in plain PostgreSQL must end well with views."""

import pytest

from operations.database import BY_REGION, TRADE, fails

EVENTS = """
CREATE TABLE host (id int PRIMARY KEY, name text);
INSERT INTO host VALUES (1, 'a'), (2, 'b');
CREATE TABLE event (day int, host int) PARTITION BY LIST (day);
CREATE INDEX ON event (host);
DO $$ BEGIN FOR day IN 1..{days} LOOP
  EXECUTE format('CREATE TABLE day%s PARTITION OF event FOR VALUES IN (%s)', day, day);
END LOOP; END $$;
INSERT INTO event VALUES (1, 1), (1, 2), (2, 2);
CREATE TABLE day0 AS SELECT 0 AS day, 2 AS host;
"""
MANY_SALES = "INSERT INTO sale SELECT g, g % 10 + 1, g FROM generate_series(101, 20000) g; ANALYZE"
REWRITE = "UPDATE sale SET amount = amount + 1"
PART = "SELECT min(c.oid)::regclass::text FROM pg_class c JOIN pg_am a ON a.oid = relam WHERE relkind = 'm' " \
       "AND amname = 'ivm_part' AND relname LIKE 'v%'"


def overlap(db, opened, meanwhile, then="SELECT", second=None):
    """One transaction runs `opened`, and later `then`. Another session runs `meanwhile` in between."""
    first, second = db.session(), second or db.session()
    first.execute(f"BEGIN; {opened}")
    running = db.start(second, meanwhile)
    db.wait_until_blocked_or_done(second, running)
    first.execute(f"{then}; COMMIT")
    running.result()


# With 100 partitions a commit does not lock them all beforehand.
@pytest.mark.parametrize("days", [2, 100])
@pytest.mark.parametrize("command", [
    "TRUNCATE day1",
    "LOCK day1; INSERT INTO event VALUES (2, 2)",
    "ALTER TABLE event ATTACH PARTITION day0 FOR VALUES IN (0); LOCK day1",
    "ALTER TABLE event DETACH PARTITION day1",
    "REINDEX TABLE day1; INSERT INTO event VALUES (2, 2)",
])
def test_a_locked_partition_and_a_writer_of_the_joined_table(db, days, command):
    db.execute(EVENTS.format(days=days))
    db.create("v", "SELECT name, day FROM host JOIN event ON event.host = host.id")
    db.create("above", "SELECT name, count(*) FROM v GROUP BY name")
    overlap(db, command, "UPDATE host SET name = 'c' WHERE id = 2")
    db.check()


def test_a_locked_index_and_a_writer_of_the_joined_table(shop):
    overlap(shop, "REINDEX INDEX sale_customer_idx", "UPDATE customer SET region = 'moved' WHERE id = 1",
            then="INSERT INTO sale VALUES (1000, 1, 1)")
    shop.check()


def test_a_locked_partition_stops_no_commit_that_does_not_read_it(db):
    db.execute(EVENTS.format(days=2))
    db.create("latest", "SELECT host, max(day) FROM event GROUP BY host")
    db.create("above", "SELECT sum(max) FROM latest")
    holder = db.session()
    holder.execute("BEGIN; LOCK day1")
    db.execute("INSERT INTO day2 VALUES (2, 1)")
    holder.execute("COMMIT")
    db.check()


@pytest.mark.parametrize("write", [REWRITE, "TRUNCATE sale; INSERT INTO sale VALUES (1, 1, 1)"])
@pytest.mark.parametrize("command", [
    "CREATE INDEX CONCURRENTLY ON v (top)",
    "REINDEX TABLE CONCURRENTLY v",
    "REINDEX TABLE CONCURRENTLY {part}",
])
def test_a_rebuild_at_commit_and_a_concurrent_index_build(shop, write, command):
    shop.execute(MANY_SALES)
    overlap(shop, f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT; {write}",
            command.format(part=shop.value(PART)))
    shop.execute(TRADE)
    shop.check()


def test_an_attached_partition_and_a_concurrent_index_build(db):
    db.execute(EVENTS.format(days=2))
    db.create("v", "SELECT host, count(*) FROM event GROUP BY host")
    overlap(db, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT", "CREATE INDEX CONCURRENTLY ON v (count)",
            then="ALTER TABLE event ATTACH PARTITION day0 FOR VALUES IN (0)")
    db.check()


@pytest.mark.parametrize("write", [REWRITE, "TRUNCATE sale"])
def test_a_rebuild_at_commit_and_an_open_grant(shop, write):
    shop.execute(MANY_SALES)
    overlap(shop, f"GRANT SELECT ON v, {shop.value(PART)} TO alice", write)
    shop.check()


def test_a_large_change_is_still_a_rebuild(shop):
    shop.execute(MANY_SALES)
    before = shop.status("v", "rebuilds")
    shop.execute(REWRITE)
    assert shop.status("v", "rebuilds") == before + 1
    shop.check()


@pytest.mark.parametrize("order", [("v", "w"), ("w", "v")])
@pytest.mark.parametrize("warm", [False, True])
def test_two_refreshes_in_one_transaction_and_a_writer(shop, other, order, warm):
    shop.create("w", BY_REGION)
    if warm:
        other.execute(TRADE)
    overlap(shop, f"REFRESH MATERIALIZED VIEW {order[0]}", TRADE, then=f"REFRESH MATERIALIZED VIEW {order[1]}",
            second=other)
    shop.check()


@pytest.mark.parametrize("command", [
    "DROP EXTENSION ivm CASCADE",
    "DROP SCHEMA reports CASCADE",
    "DROP FUNCTION tax CASCADE",
    "DROP DOMAIN cents CASCADE",
    "DROP OWNED BY alice",
    "ALTER TABLE customer DROP region CASCADE",
])
def test_a_drop_by_cascade_and_an_open_writer(shop, command):
    shop.execute("""DROP MATERIALIZED VIEW v; CREATE SCHEMA reports AUTHORIZATION alice; CREATE DOMAIN cents AS int;
                    CREATE FUNCTION tax(int) RETURNS int IMMUTABLE RETURN $1 / 10;
                    GRANT SELECT, TRIGGER ON sale, customer TO alice""")
    shop.create("reports.due", "SELECT region, tax(amount)::cents FROM sale JOIN customer c ON c.id = customer",
                shop.session("alice"))
    overlap(shop, "INSERT INTO sale VALUES (1000, 1, 1)", command)
    assert shop.leftovers() == []


def test_two_concurrent_refreshes_and_a_writer_that_has_read_a_view(shop, other):
    shop.create("w", BY_REGION)
    shop.execute("CREATE UNIQUE INDEX ON v (region); CREATE UNIQUE INDEX ON w (region)")
    other.execute(f"BEGIN; TABLE w; {TRADE}")
    overlap(shop, "REFRESH MATERIALIZED VIEW CONCURRENTLY w", "COMMIT",
            then="REFRESH MATERIALIZED VIEW CONCURRENTLY v", second=other)
    shop.check()


def test_a_replaced_function_and_a_truncated_partition(db):
    db.execute(EVENTS.format(days=2) + "CREATE FUNCTION f(int) RETURNS int IMMUTABLE RETURN $1")
    db.create("v", "SELECT day, f(host) FROM event")
    overlap(db, "TRUNCATE day2", "CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE RETURN $1 + 1")
    db.check()


def test_a_commit_that_may_give_way_waits_once_for_a_gate(db):
    db.execute(EVENTS.format(days=100))
    db.create("v", "SELECT name, day FROM host JOIN event ON event.host = host.id")
    db.execute("BEGIN; INSERT INTO event VALUES (1, 1); PREPARE TRANSACTION 'holder'")
    writer, logged = db.session(), len(db.cluster.log())
    writer.execute("SET log_lock_waits = on; SET deadlock_timeout = '1ms'; SET lock_timeout = '1s'")
    with fails("55P03", "lock timeout"):
        writer.execute("UPDATE host SET name = 'c' WHERE id = 1")
    db.execute("COMMIT PREPARED 'holder'")
    assert db.cluster.log()[logged:].count("still waiting") == 1
