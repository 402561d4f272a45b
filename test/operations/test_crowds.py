"""Rows that are much alike cost no more than others: in stored rows read, in comparisons, and in memory."""

import os
from pathlib import Path

import pytest

from operations.database import rows_read
from operations.tag import TAG

ROWS = 500
PARTS = """SELECT objid::regclass::text FROM pg_depend JOIN pg_class c ON c.oid = objid
           WHERE refobjid = 'v'::regclass AND classid = c.tableoid AND deptype = 'a' AND relkind = 'm'"""


def only_part(db):
    [(part,)] = db.execute(PARTS)
    return part


def wide_table(db, width):
    db.execute(f"CREATE TABLE t ({', '.join(f'c{i} int DEFAULT 0' for i in range(width))}, last int)")
    db.execute(f"INSERT INTO t (last) SELECT generate_series(1, {ROWS})")


@pytest.mark.parametrize("width", [16, 99, 100, 1200])
def test_rows_that_differ_in_their_last_column(db, width):
    wide_table(db, width)
    db.create("v", "TABLE t")
    assert rows_read(db, "v", f"DELETE FROM t WHERE last = {ROWS}") == 1
    db.execute("UPDATE t SET c1 = 1 WHERE last < 20")
    db.check()
    assert db.status("v", "rebuilds") == 0


@pytest.mark.parametrize("width", [20, 120])
def test_stored_steps(db, width):
    wide_table(db, width)
    db.execute("CREATE INDEX ON t (last)")
    db.create("v", "SELECT *, rank() OVER (PARTITION BY last) FROM t")
    assert rows_read(db, only_part(db), f"DELETE FROM t WHERE last = {ROWS}") < 5
    db.check()


def test_rows_of_a_recursion_that_differ_in_their_path(db):
    db.execute(f"CREATE TABLE edge AS SELECT generate_series(1, {ROWS}) AS a, 0 AS b; CREATE INDEX ON edge (a)")
    db.create("v", """WITH RECURSIVE r (n) AS (SELECT a FROM edge UNION ALL SELECT 0 FROM r WHERE n > 0)
                      CYCLE n SET looped USING path SELECT n, path::text FROM r""")
    assert rows_read(db, only_part(db), f"DELETE FROM edge WHERE a = {ROWS}") < 5
    db.check()
    assert db.status("v", "rebuilds") == 0


def test_a_locator_of_release_0_1_works_and_is_renewed(db):
    wide_table(db, 20)
    db.create("v", "TABLE t")
    columns = ", ".join(f"c{i}" for i in range(16))
    db.execute(f"CREATE INDEX old ON v (ivm.row_hash({columns})); DROP INDEX v_ivm_rows")
    assert rows_read(db, "v", f"DELETE FROM t WHERE last = {ROWS}") == ROWS
    db.execute("SET work_mem = '64kB'; UPDATE t SET c19 = last % 2, c0 = last % 3")
    db.check()
    assert db.status("v", "rebuilds") == 0
    db.execute("REFRESH MATERIALIZED VIEW v")
    assert rows_read(db, "v", f"DELETE FROM t WHERE last = {ROWS - 1}") == 1
    assert db.value("SELECT count(*) FROM pg_index WHERE indrelid = 'v'::regclass") == 1


@pytest.mark.parametrize("work_mem", ["64kB", "4MB"])
def test_groups_of_a_type_without_a_hash_function(db, work_mem):
    db.execute(TAG + f"CREATE TABLE t (k tag); SET work_mem = '{work_mem}'")
    db.create("v", "SELECT k, count(*) FROM t GROUP BY k")
    db.execute(f"INSERT INTO t SELECT i::text::tag FROM generate_series(1, {ROWS}) i")
    assert ROWS < db.value("SELECT last_value FROM comparisons") < ROWS * ROWS / 4
    assert rows_read(db, only_part(db), f"INSERT INTO t VALUES ('{ROWS}')") == 1
    long_key = "(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 200) i)::tag"
    for _ in range(2):
        db.execute(f"INSERT INTO t VALUES (NULL), ({long_key})")
    db.execute("DELETE FROM t WHERE k < '2'")
    db.check()
    assert db.status("v", "rebuilds") == 0


LONG = "repeat(md5(i::text), 1250)"  # 40 kB
EXTREMES = "SELECT g, max(s || '') FROM t GROUP BY g"  # of values that are not compressed


@pytest.mark.parametrize("query, rows", [
    (EXTREMES, f"SELECT i, {LONG} FROM generate_series(1, 2500) i"),
    # The groups exist before they grow.
    (EXTREMES,
     f"SELECT i, s FROM generate_series(1, 2500) i, LATERAL (VALUES (1, ''), (2, {LONG})) x (n, s) ORDER BY n"),
    ("SELECT g, sum(s::numeric) FROM t GROUP BY g", "SELECT i, repeat('7', 80000) FROM generate_series(1, 2500) i"),
    ("SELECT s FROM t, generate_series(1, g)", f"SELECT 2500, {LONG} FROM generate_series(1, 1) i"),
], ids=["extremes", "growing extremes", "numerics", "copies"])
def test_long_values_follow_work_mem(db, query, rows):
    """Each case has 100 MB of values, which compress well."""
    db.execute("CREATE TABLE t (g int, s text); CREATE INDEX ON t (g)")
    db.create("v", query)
    writer = db.session()

    def peak_megabytes():
        lines = Path(f"/proc/{writer.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) // 1024 for line in lines if line.startswith("VmHWM"))

    writer.execute("SET work_mem = '2MB'; INSERT INTO t VALUES (1, '1')")
    before = peak_megabytes()
    writer.execute(f"INSERT INTO t {rows}")
    assert db.value("SELECT count(*) FROM v") >= 2500
    writer.execute("DELETE FROM t")
    # AddressSanitizer holds freed memory back.
    if "IVM_SANITIZE" not in os.environ:
        assert peak_megabytes() - before < 60
    db.check()
