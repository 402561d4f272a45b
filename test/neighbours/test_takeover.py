"""A table whose rows another extension manages, as with a hypertable or a distributed table, is refused."""

import pytest

from operations.database import BY_REGION, TRADE, fails

REASON = r'another extension \(Neighbour\) manages the rows of "sale"'
HINT = ".*ordinary or partitioned table"
# Such extensions change the catalogs from a function, and no event trigger fires.
TRACES = {
    "a child": "UPDATE pg_class SET relhassubclass = true WHERE oid = 'sale'::regclass",
    "an internal trigger": """UPDATE pg_trigger SET tgisinternal = true WHERE tgname = 'forward';
                              UPDATE pg_class SET relhastriggers = true WHERE oid = 'sale'::regclass""",
}


def take_over(db, trace):
    db.execute("""CREATE TRIGGER forward AFTER TRUNCATE ON sale EXECUTE FUNCTION suppress_redundant_updates_trigger();
                  COMMENT ON TABLE sale IS 'taken over'""")
    db.execute(TRACES[trace])


def test_no_view_is_created_on_it(db):
    db.execute("COMMENT ON TABLE sale IS 'taken over'")
    for create in (db.create, db.defer):
        with fails("0A000", REASON + HINT):
            create("v", BY_REGION)
    assert db.leftovers() == []


def test_nor_on_a_table_that_cannot_fetch_its_rows(db):
    db.execute("""CREATE FUNCTION columnar_handler(internal) RETURNS table_am_handler LANGUAGE c AS %s;
                  CREATE ACCESS METHOD columns TYPE TABLE HANDLER columnar_handler;
                  CREATE TABLE wide (x int) USING columns; CREATE TABLE plain (x int)""",
               [str(db.cluster.directory / "ivm_neighbour.so")])
    with fails("0A000", "access method columns.*SET ACCESS METHOD heap"):
        db.create("v", "TABLE wide")
    db.create("v", "TABLE plain")
    with fails("0A000", "access method columns"):
        db.execute("ALTER TABLE plain SET ACCESS METHOD columns")


@pytest.mark.parametrize("trace", TRACES)
def test_readers_notice_a_later_takeover(db, trace):
    db.execute("CREATE VIEW sales AS TABLE sale")
    db.create("v", "SELECT customer, sum(amount) FROM sales GROUP BY 1")
    db.create("above", "SELECT count(*) FROM v")
    db.defer("later", BY_REGION, None)
    db.create("unrelated", "SELECT count(*) FROM customer")
    db.check()
    take_over(db, trace)
    for reader in (db, db.session()):
        for view in ("v", "above", "later"):
            with fails("55000", REASON + HINT):
                reader.execute(f"TABLE {view}")
    db.check("unrelated")


def test_writers_go_on_and_the_view_can_return(db):
    db.create("v", BY_REGION)
    take_over(db, "a child")
    writer = db.session()
    writer.execute(TRADE)
    assert 'WARNING:  incremental view "v" cannot be read' in writer.connection.notices[-1]
    with fails("55000", REASON + HINT):
        db.execute("TABLE v")
    with fails("0A000", REASON + HINT):
        db.execute("REFRESH MATERIALIZED VIEW v")
    db.execute("COMMENT ON TABLE sale IS NULL; ALTER TABLE sale ADD spare int; REFRESH MATERIALIZED VIEW v")
    db.execute(TRADE)
    db.check()


def test_a_reader_does_not_wait_for_a_parent_table(db):
    db.execute("CREATE TABLE old_sale () INHERITS (sale)")
    db.create("v", "SELECT count(*) FROM sale")
    db.session().execute("BEGIN; LOCK sale")
    assert db.session().value("TABLE v") == 100
