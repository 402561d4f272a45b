"""Views that read tables through PL/pgSQL functions, which a session compiles once and then keeps."""

import pytest

from operations.database import SHOP, TRADE, fails
from operations.test_inlining import QUERY, assert_a_read_has_one_snapshot, assert_follows

REGION = "CREATE OR REPLACE FUNCTION region_of(who int) RETURNS {} LANGUAGE plpgsql AS '{}'"
INTO = REGION.format("text", "DECLARE r text; BEGIN SELECT region INTO r FROM customer WHERE id = who; RETURN r; END")
ROWS = REGION.format("SETOF text", "BEGIN RETURN QUERY SELECT region FROM customer WHERE id = who; END")


@pytest.fixture(params=[INTO, ROWS], ids=["into", "rows"])
def wrapped(db, request):
    db.function = request.param
    db.execute(f"{SHOP}; {db.function}")
    db.create("w", QUERY)
    db.writer = db.session()
    db.writer.execute(TRADE)
    return db


def test_a_read_of_the_query_has_one_snapshot(wrapped):
    assert_a_read_has_one_snapshot(wrapped)


def test_the_view_follows_a_rename_and_a_new_body(wrapped):
    with fails("2BP01", "depend"):
        wrapped.execute("DROP TABLE customer")
    wrapped.execute("ALTER TABLE customer RENAME TO client")
    assert wrapped.status("w", "state") == "suspended"
    wrapped.execute(wrapped.function.replace("customer", "client"))
    wrapped.writer.execute("UPDATE client SET region = 'one' WHERE id = 1")
    assert_follows(wrapped, "client")
    with fails("0A000", "volatile function region_of"):
        wrapped.execute(wrapped.function.replace("BEGIN", "BEGIN PERFORM 1;"))


def test_a_variable_has_the_type_that_its_declaration_means_now(db):
    db.execute("""CREATE TABLE model (n numeric(5, 1)); CREATE TABLE t (n numeric); INSERT INTO t VALUES (1.234);
                  CREATE FUNCTION fit(numeric) RETURNS numeric LANGUAGE plpgsql
                  AS 'DECLARE n model.n%TYPE := $1; BEGIN RETURN n; END'""")
    db.create("w", "SELECT fit(n) FROM t")
    writer = db.session()
    writer.execute("SELECT fit(1); INSERT INTO t VALUES (2.345)")
    db.execute("ALTER TABLE model ALTER n TYPE numeric(5, 2)")
    writer.execute("INSERT INTO t VALUES (3.456)")
    assert db.execute("SELECT fit::text FROM w ORDER BY 1") == [("1.23",), ("2.35",), ("3.46",)]


def test_the_session_does_not_decide_a_conflict_of_names(wrapped):
    wrapped.execute("SET plpgsql.variable_conflict = use_variable")
    with fails("0A000", "ambiguous"):
        wrapped.execute(wrapped.function.replace("who", "id").replace("region_of", "other"))
        wrapped.create("v", "SELECT other(customer) FROM sale")
    assert wrapped.execute("SHOW plpgsql.variable_conflict") == [("use_variable",)]
