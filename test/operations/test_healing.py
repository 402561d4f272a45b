"""A view whose stored rows do not match its tables is rebuilt with a warning, and blocks no writer."""

import pytest

from operations.database import wait_until

# Declared IMMUTABLE but not so, which is how these tests damage a view.
SCALED = """
CREATE TABLE rate AS SELECT 2 AS factor;
CREATE FUNCTION scaled(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
  AS 'BEGIN RETURN $1 * (SELECT factor FROM public.rate); END';
CREATE TABLE t (id int PRIMARY KEY, n int);
INSERT INTO t SELECT g, g FROM generate_series(1, 5) g;
"""
QUERIES = [
    "SELECT id, scaled(n) AS s FROM t",
    "SELECT scaled(n) AS s, count(*) FROM t GROUP BY 1",
    "SELECT DISTINCT scaled(n) AS s FROM t",
    "SELECT ivm.approx_percentile(scaled(n), 0.5) AS s FROM t",
    "SELECT sum(round(n, scaled(n))) AS s FROM t",
    "WITH RECURSIVE r (s) AS (SELECT scaled(n) FROM t UNION SELECT s / 2 FROM r) TABLE r",
    "WITH RECURSIVE r (s) AS (SELECT scaled(n) FROM t UNION ALL SELECT s / 2 FROM r WHERE s > 0) TABLE r",
]


@pytest.fixture
def rated(db):
    db.execute(SCALED)
    db.writer = db.session()
    return db


def warnings(session):
    return [notice for notice in session.connection.notices if "stored rows do not match" in notice]


@pytest.mark.parametrize("query", QUERIES)
def test_the_commit_that_notices_rebuilds_the_view_and_passes_the_change_on(rated, query):
    rated.create("v", query)
    rated.create("above", "SELECT sum(s), count(*) FROM v")
    rated.execute("UPDATE rate SET factor = 7")
    rated.writer.execute("UPDATE t SET n = 9 WHERE id = 1")
    assert len(warnings(rated.writer)) == 1
    rated.check()
    assert (rated.status("v", "rebuilds"), rated.status("above", "rebuilds")) == (1, 0)


def test_a_unique_index_on_the_view_is_no_obstacle(rated):
    rated.create("v", QUERIES[0])
    rated.execute("CREATE UNIQUE INDEX ON v (id); UPDATE rate SET factor = 7")
    rated.writer.execute("UPDATE t SET n = 9 WHERE id = 1")
    rated.check()


def test_beside_another_commit_reads_are_right_until_the_next_one_rebuilds(rated):
    rated.create("v", QUERIES[0])
    rated.execute("UPDATE rate SET factor = 7")
    rated.execute("BEGIN; INSERT INTO t VALUES (6, 6); PREPARE TRANSACTION 'other'")
    rated.writer.execute("DELETE FROM t WHERE id = 1")
    rated.execute("COMMIT PREPARED 'other'")
    assert "will be rebuilt" in warnings(rated.writer)[0]
    assert rated.status("v", "rebuilds") == 0
    rated.check()
    rated.writer.execute("INSERT INTO t VALUES (7, 7)")
    assert rated.status("v", "rebuilds") == 1
    assert rated.execute("SELECT FROM ivm.verify('v')") == []
    assert "Custom Scan" not in str(rated.execute("EXPLAIN TABLE v"))


def test_a_deferred_view_heals_in_the_worker(rated):
    rated.execute(f"CREATE MATERIALIZED VIEW v USING incremental_deferred AS {QUERIES[0]}")
    rated.execute("SELECT ivm.set_lag('v', '0'); UPDATE rate SET factor = 7; DELETE FROM t WHERE id = 1")
    wait_until(lambda: rated.value("SELECT sum(s) FROM v") == 7 * 14)
    assert "stored rows do not match" in rated.cluster.log()


def test_rows_that_the_index_has_lost_are_found_and_indexed_again(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, x int); INSERT INTO t SELECT i, -i FROM generate_series(1, 50) i")
    db.create("v", "TABLE t")
    db.create("above", "SELECT sum(x) FROM v")
    # This leaves an index that claims to hash id, and has hashed x.
    db.execute("""
        CREATE UNIQUE INDEX ON v (x);
        CREATE INDEX lost ON v (ivm.row_hash(x));
        UPDATE pg_index SET indexprs = (SELECT indexprs FROM pg_index WHERE indexrelid = 'v_ivm_rows'::regclass)
        WHERE indexrelid = 'lost'::regclass;
        DROP INDEX v_ivm_rows""")
    writer = db.session()
    for change in "UPDATE t SET id = 100 WHERE id = 7", "DELETE FROM t WHERE id < 20":
        writer.execute(change)
        db.check()
        assert len(writer.connection.notices) == 1 and "do not match" in writer.connection.notices[0]
    assert (db.status("v", "rebuilds"), db.status("above", "rebuilds")) == (1, 0)


def test_a_locked_partition_puts_the_rebuild_off(rated):
    rated.execute("""CREATE TABLE p (n int) PARTITION BY LIST (n); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
                     CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2); INSERT INTO p VALUES (1), (2)""")
    rated.create("v", "SELECT scaled(n) FROM p")
    rated.execute("UPDATE rate SET factor = 7")
    rated.execute("BEGIN; LOCK p2; INSERT INTO p2 VALUES (2)")
    rated.writer.execute("DELETE FROM p1")
    rated.execute("COMMIT")
    assert rated.execute("TABLE v") == [(14,), (14,)]
