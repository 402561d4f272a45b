"""Users can neither read the extension's own relations nor put theirs among them."""

import pytest

from operations.database import fails

FORGED = "CREATE MATERIALIZED VIEW forged USING ivm_part AS SELECT 1 AS a {} WITH NO DATA"


@pytest.fixture
def bob(db):
    session = db.session("bob")
    session.execute("CREATE TABLE t (a int, b bytea); INSERT INTO t VALUES (1)")
    db.create("v", "SELECT a, count(*) FROM t GROUP BY a", session)
    return session


@pytest.mark.parametrize("rest", [
    "FROM t WHERE ivm.part_of('v', 'step 9')",
    "WHERE ivm.part_of('v', 'step of my own')",
    "WHERE ivm.backs('v', 'step 9')",
])
def test_a_backing_table_that_ivm_would_not_make(bob, rest):
    with fails("0A000", "backing table"):
        bob.execute(FORGED.format(rest))


@pytest.mark.parametrize("read", [
    "EXPLAIN ANALYZE CREATE TABLE x AS WITH w AS (INSERT INTO t SELECT 1, payload FROM ivm.log) SELECT WITH NO DATA",
    "CREATE FUNCTION f() RETURNS SETOF bytea IMMUTABLE LANGUAGE plpgsql "
    "AS 'BEGIN RETURN QUERY EXECUTE ''SELECT payload FROM ivm.log''; END'; "
    "CREATE MATERIALIZED VIEW copied USING incremental AS SELECT f FROM t, f() f",
])
def test_a_role_that_may_read_all_data_cannot_read_the_log(db, bob, read):
    db.execute("GRANT pg_read_all_data TO bob")
    with fails("42501", "extension's own state"):
        bob.execute(read)


def test_an_index_on_whole_rows_ignores_quote_all_identifiers(db):
    db.execute("CREATE EXTENSION seg; CREATE TABLE s AS SELECT k, '1..2' AS x FROM generate_series(1, 2) k")
    db.create("w", """SELECT k, g, r::text, count(*) OVER (PARTITION BY k)
                      FROM (SELECT k, x::seg AS g, row(k, x) AS r FROM s ORDER BY k LIMIT 10) q""")
    db.execute("SET quote_all_identifiers = on")
    db.execute("REINDEX SCHEMA ivm")
    db.execute("RESET quote_all_identifiers; DELETE FROM s WHERE k = 1")
    assert db.status("w", "rebuilds") == 0
    db.check()
