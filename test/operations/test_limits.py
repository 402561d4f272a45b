"""What fits within the stated limits works, and what exceeds them is refused."""

import re
from pathlib import Path

import pytest

from operations.database import TRADE, fails


def chain(db, length):
    db.execute("".join(f"CREATE TABLE t{i} (id int PRIMARY KEY, next int);"
                       f"INSERT INTO t{i} SELECT g, g % 5 + 1 FROM generate_series(1, 5) g;" for i in range(length)))
    joins = " ".join(f"JOIN t{i} ON t{i}.id = t{i - 1}.next" for i in range(1, length))
    return f"SELECT t0.id, t{length - 1}.next FROM t0 {joins}"


def test_a_hundred_views_on_one_table(shop):
    for number in range(100):
        shop.create(f"v{number}", f"SELECT region, sum(amount + {number}) FROM sale s, customer c "
                                  "WHERE c.id = s.customer GROUP BY region")
    shop.execute(TRADE)
    shop.check()


def test_views_per_table(shop):
    assert shop.value("SHOW ivm.max_views_per_table") == "250"
    shop.execute("SET ivm.max_views_per_table = 2")
    shop.create("second", "TABLE sale")
    with fails("53400", '"sale" cannot have more than 2 incremental views.*ivm.max_views_per_table'):
        shop.create("third", "TABLE sale")


def test_a_join_of_twenty_tables(db):
    db.create("v", chain(db, 20))
    for tables in [0], [10], [19], range(20):
        db.execute("".join(f"UPDATE t{i} SET next = next % 5 + 1 WHERE id = {i % 5 + 1};" for i in tables))
        db.check()
    assert db.status("v", "rebuilds") == 0


def test_tables_per_join(db):
    with fails("0A000", "more than 60"):
        db.create("v", chain(db, 61))


def test_nesting(shop):
    def nested(depth):
        return "SELECT id FROM (" * depth + "SELECT id FROM sale" + ") s" * depth

    shop.create("deep", nested(99))
    shop.execute(TRADE)
    shop.check()
    with fails("0A000", "nested more than 100 deep"):
        shop.create("deeper", nested(101))


def test_stacked_views(db):
    db.execute("CREATE TABLE v0 (x int)")
    for depth in range(101):
        db.create(f"v{depth + 1}", f"SELECT x + 1 AS x FROM v{depth}")
    db.execute("INSERT INTO v0 VALUES (0)")
    assert db.execute("TABLE v101") == [(101,)]
    with fails("0A000", "a stack of more than 100 views"):
        db.create("v102", "TABLE v101")


def test_a_large_write_takes_few_locks(db):
    db.execute("CREATE TABLE a (k int); CREATE TABLE b (k int); SET ivm.rebuild_threshold = 0")
    for number in range(10):
        db.create(f"v{number}", "SELECT k FROM a JOIN b USING (k)")
    for rows in 30, 10_000:
        db.execute(f"BEGIN; INSERT INTO a SELECT generate_series(1, {rows}); PREPARE TRANSACTION 'large'")
        locks = db.value("SELECT count(*) FROM pg_locks WHERE pid IS NULL AND locktype = 'advisory'")
        db.execute("COMMIT PREPARED 'large'")
        assert 0 < locks <= 2 * 64 + 3 * 10


def test_memory_follows_work_mem(db):
    status = Path(f"/proc/{db.value('SELECT pg_backend_pid()')}/status")
    if not status.exists() or "asan" in status.with_name("maps").read_text():
        pytest.skip("needs /proc, and a server without a sanitizer")

    def peak_kilobytes():
        return int(re.search(r"VmPeak:\s+(\d+)", status.read_text())[1])

    db.execute("SET work_mem = '1MB'; CREATE TABLE t (k int, filler text)")
    db.create("v", "SELECT k, filler, count(*) FROM t GROUP BY 1, 2")
    db.execute("INSERT INTO t VALUES (0, '')")
    before = peak_kilobytes()
    db.execute("INSERT INTO t SELECT g, repeat('x', 500) FROM generate_series(1, 100000) g")  # 50 MB
    assert peak_kilobytes() - before < 16 * 1024
    assert db.value("SELECT count(*) FROM v") == 100_001
