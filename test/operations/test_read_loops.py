"""In a loop of writes and reads, each read handles only what was written since the last one."""

import pytest

from support.rows import rows_touched

TABLES = """
CREATE TABLE account (id int PRIMARY KEY, region int);
CREATE TABLE line (id serial PRIMARY KEY, account int, amount int);
INSERT INTO account SELECT g, g % 7 FROM generate_series(0, 499) g;
INSERT INTO line (account, amount) SELECT g % 500, g * 7919 % 10007 FROM generate_series(1, 20000) g;
CREATE INDEX ON line (account, amount);
CREATE INDEX ON line (amount, id);
CREATE MATERIALIZED VIEW balance USING incremental AS SELECT account, sum(amount) AS total FROM line GROUP BY account;
CREATE INDEX ON balance (account);
CREATE INDEX ON balance (total, account);
"""
# Each has a column k, by which the loop reads it.
VIEWS = {
    "sums": "SELECT account AS k, count(*), sum(amount) FROM line GROUP BY account",
    "extremes": "SELECT account AS k, min(amount), max(amount) FROM line GROUP BY account",
    "join": "SELECT l.id AS k, a.region FROM line l JOIN account a ON a.id = l.account",
    "stack": "SELECT region AS k, sum(total) FROM balance b JOIN account a ON a.id = b.account GROUP BY region",
    "top": "SELECT id, account AS k, amount FROM line ORDER BY amount DESC, id DESC LIMIT 3",
    "top of a stack": "SELECT account AS k, total FROM balance ORDER BY total DESC, account DESC LIMIT 3",
    "ranked top": """SELECT * FROM (SELECT account AS k, amount,
                       rank() OVER (PARTITION BY account ORDER BY amount DESC) r FROM line) s WHERE r <= 2""",
}
POST = """INSERT INTO line (account, amount) VALUES (i * 31 % 500, i * 104729::bigint % 12007) RETURNING id INTO posted;
          IF i % 5 = 0 THEN DELETE FROM line WHERE id = posted - 3; END IF;"""
DIFFERS = "SELECT EXISTS ((TABLE v EXCEPT ALL TABLE truth) UNION ALL (TABLE truth EXCEPT ALL TABLE v))"


def loop(count, body):
    return f"DO $$ DECLARE posted int; BEGIN FOR i IN 1..{count} LOOP {body} END LOOP; END $$"


def create(db, query):
    db.execute(TABLES)
    db.create("v", query)
    db.execute(f"CREATE INDEX ON v (k); CREATE VIEW truth AS {query}; ANALYZE")


@pytest.fixture
def sums(db):
    create(db, VIEWS["sums"])
    return db


def cost(db, sql):
    before = rows_touched(db)
    db.execute(f"BEGIN; {sql}; ROLLBACK")
    return rows_touched(db) - before


@pytest.mark.parametrize("name", VIEWS)
def test_a_loop_reads_rows_in_proportion_to_its_length(db, name):
    create(db, VIEWS[name])
    short, long = (cost(db, loop(count, f"{POST} PERFORM FROM v WHERE k = i * 31 % 500;")) for count in (500, 2500))
    assert long < 6 * short and long < 2500 * 40


@pytest.mark.parametrize("name", VIEWS)
def test_every_read_of_a_loop_is_right(db, name):
    create(db, VIEWS[name])
    db.execute("DELETE FROM line WHERE id > 1000")
    db.execute(loop(40, f"""
        BEGIN
          {POST}
          IF i % 4 = 0 THEN DELETE FROM line WHERE amount = (SELECT max(amount) FROM line); END IF;
          IF i % 6 = 0 THEN UPDATE account SET region = i WHERE id = i * 31 % 500; END IF;
          IF i % 7 = 0 THEN DELETE FROM line WHERE account = i % 3; END IF;
          ASSERT NOT ({DIFFERS});
          ASSERT (SELECT count(*) FROM v WHERE k = i * 31 % 500) = (SELECT count(*) FROM truth WHERE k = i * 31 % 500);
          PERFORM 1 / (i % 3);
        EXCEPTION WHEN division_by_zero THEN
          ASSERT i % 2 = 0 OR NOT ({DIFFERS});
        END;"""))
    db.check()


def test_a_loop_that_takes_back_some_of_its_writes_stays_linear(sums):
    body = f"BEGIN {POST} PERFORM 1 / (i % 2) FROM v WHERE k = i * 31 % 500; EXCEPTION WHEN division_by_zero THEN END;"
    assert cost(sums, loop(2500, body)) < 2500 * 10


def test_a_loop_of_inserts_that_read_the_view_stays_linear(sums):
    body = "INSERT INTO line (account, amount) SELECT k, count FROM v WHERE k = i % 2;"
    assert cost(sums, loop(2500, body)) < 2500 * 10


def test_a_loop_after_a_large_write_becomes_linear(sums):
    large = "INSERT INTO line (account, amount) SELECT 1, g FROM generate_series(1, 5000) g;"
    extra = cost(sums, large + loop(1000, f"{POST} PERFORM FROM v WHERE k = 1;")) - cost(sums, large)
    assert extra < 10 * 5000


def test_only_a_commit_to_the_views_tables_makes_a_read_start_again(sums):
    other = sums.session()
    other.execute("CREATE TABLE unrelated (x int)")
    sums.execute(f"BEGIN; {loop(400, POST)}; TABLE v")

    def lookups(sql):
        count = "SELECT sum(pg_stat_get_xact_numscans(indexrelid)) FROM pg_index WHERE indrelid = 'v'::regclass"
        other.execute(sql)
        before = sums.value(count)
        assert not sums.value(DIFFERS)
        return sums.value(count) - before

    assert lookups("INSERT INTO unrelated VALUES (1)") == 0
    assert lookups("INSERT INTO line (account, amount) VALUES (31, 1)") > 300


def test_an_open_cursor_keeps_the_rows_that_it_started_with(sums):
    sums.execute(f"BEGIN; {loop(50, POST)}; DECLARE c CURSOR FOR SELECT * FROM v ORDER BY k")
    before = sums.execute("SELECT * FROM truth ORDER BY k")
    first = sums.execute("FETCH 10 FROM c")
    sums.execute(loop(50, f"{POST} PERFORM FROM v;"))
    assert first + sums.execute("FETCH ALL FROM c") == before
    assert not sums.value(DIFFERS)


def test_pending_rows_beyond_work_mem_give_way_to_the_query(db):
    create(db, VIEWS["join"])
    body = f"{POST} ASSERT (SELECT region FROM v WHERE k = posted) = i * 31 % 500 % 7;"
    db.execute(f"SET work_mem = '64kB'; BEGIN; {loop(2500, body)}")
    assert db.value("SELECT coalesce(sum(total_bytes), 0) FROM pg_backend_memory_contexts WHERE name = 'ivm'") < 1e6
    db.check()
