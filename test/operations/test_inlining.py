"""Views that read tables through SQL functions, of which the server records no dependencies."""

import os

import pytest

from operations.database import SHOP, TRADE, Database, fails, rows_read
from operations.test_dump import restore
from support.cluster import Cluster
from support.upgrade import pg_upgrade

REGION = "CREATE OR REPLACE FUNCTION region_of(who int) RETURNS text LANGUAGE sql AS '{}'"
LOOKUP = "SELECT region FROM customer WHERE id = who"
QUERY = "SELECT region_of(customer) AS region, sum(amount) FROM sale GROUP BY 1"
OTHER = "CREATE TABLE {} AS SELECT g AS id, 'other' || g % 2 AS region FROM generate_series(1, 10) g"


@pytest.fixture
def inlined(db):
    """The view w reads the table customer only through a function. The session `writer` has loaded it."""
    db.execute(f"{SHOP}; CREATE SCHEMA front; SET search_path = front, public")
    db.execute(REGION.format(LOOKUP).replace("region_of", "public.region_of"))
    db.create("public.w", QUERY)
    db.execute("RESET search_path")
    db.writer = db.session()
    db.writer.execute(TRADE)
    return db


def captured(db):
    return {name for (name,) in db.execute("SELECT tgrelid::regclass::text FROM pg_trigger WHERE tgname ~ '^ivm'")}


def assert_follows(db, table="customer", view="w"):
    """The view is right, and a change to the table changes it, with no rebuild."""
    db.check(view)
    before, rebuilds = sorted(db.execute(f"TABLE {view}"), key=str), db.status(view, "rebuilds")
    db.session().execute(f"UPDATE {table} SET region = region || '!'")
    db.check(view)
    assert sorted(db.execute(f"TABLE {view}"), key=str) != before
    assert db.status(view, "rebuilds") == rebuilds


def test_a_change_costs_the_rows_that_it_reaches(inlined):
    inlined.execute("""INSERT INTO customer SELECT g, 'far' FROM generate_series(11, 5000) g;
                       INSERT INTO sale SELECT g, g % 4000 + 20, 1 FROM generate_series(1000, 20000) g; ANALYZE""")
    assert rows_read(inlined.writer, "customer", "INSERT INTO sale VALUES (-1, 77, 1)") < 10
    assert rows_read(inlined.writer, "sale", "UPDATE customer SET region = 'near' WHERE id = 77") < 50
    inlined.check()


def test_an_ordinary_materialized_view_is_converted(inlined):
    # From PostgreSQL 17 on, an ordinary materialized view is filled under a search_path without the user's schemas.
    inlined.execute(REGION.format(LOOKUP.replace("customer", "public.customer")))
    inlined.execute(f"DROP MATERIALIZED VIEW w; CREATE MATERIALIZED VIEW w AS {QUERY}")
    inlined.execute("ALTER MATERIALIZED VIEW w SET ACCESS METHOD incremental")
    assert_follows(inlined)


def test_a_transaction_may_become_read_only_after_it_replaces_the_function(inlined):
    inlined.execute(OTHER.format("other"))
    inlined.execute(f"BEGIN; {REGION.format(LOOKUP.replace('customer', 'other'))}; SET TRANSACTION READ ONLY; COMMIT")
    assert_follows(inlined, "other")


def test_names_are_not_those_of_the_writer(inlined):
    inlined.execute("CREATE SCHEMA own;" + OTHER.format("own.customer"))
    inlined.session().execute(OTHER.format("pg_temp.customer") + """; SET search_path = own;
                              INSERT INTO public.sale VALUES (-1, 1, 1)""")
    inlined.check()


# A statement that writes gets the rows of a view with pending changes from its query, which calls the real function.
COPY_OF_W = "INSERT INTO copy SELECT region, sum FROM w WHERE (SELECT pg_advisory_xact_lock(1) IS NOT NULL) RETURNING *"


def assert_a_read_has_one_snapshot(db):
    reader = db.session()
    reader.execute("CREATE TABLE copy (region text, sum bigint); COMMIT; BEGIN; UPDATE sale SET amount = amount + 1")
    wanted = sorted(reader.execute(QUERY))
    db.writer.execute("SELECT pg_advisory_lock(1)")
    reading = db.start_blocked(reader, COPY_OF_W)
    db.writer.execute("UPDATE customer SET region = 'moved'; COMMIT; SELECT pg_advisory_unlock(1)")
    assert sorted(reading.result()) == wanted


def test_a_read_of_the_query_has_one_snapshot(inlined):
    assert_a_read_has_one_snapshot(inlined)


def test_verify_sets_aside_the_writes_to_a_table_of_a_body(inlined):
    inlined.execute("BEGIN; UPDATE customer SET region = 'moved'")
    assert inlined.execute("SELECT * FROM ivm.verify('w')") == []


def test_a_temporary_table_does_not_hide_one_from_a_function_with_its_own_path(inlined):
    inlined.execute("ALTER FUNCTION region_of SET search_path = public; CREATE TABLE copy (region text, sum bigint)")
    reader = inlined.session()
    reader.execute("BEGIN; UPDATE sale SET amount = amount + 1")
    wanted = sorted(reader.execute(QUERY))
    reader.execute(OTHER.format("pg_temp.customer"))
    assert sorted(reader.execute(COPY_OF_W)) == wanted


def test_a_new_body_gains_and_loses_tables(inlined):
    inlined.execute(OTHER.format("moved"))
    inlined.create("above", "SELECT count(*) FROM w")
    inlined.execute(REGION.format(LOOKUP.replace("customer", "moved")))
    assert captured(inlined) == {"sale", "moved"}
    inlined.writer.execute("UPDATE moved SET region = 'one' WHERE id = 1")
    inlined.check()
    assert_follows(inlined, "moved")
    inlined.execute("DROP TABLE customer")
    inlined.execute("CREATE OR REPLACE FUNCTION region_of(who int) RETURNS text IMMUTABLE RETURN who::text")
    assert captured(inlined) == {"sale"}
    inlined.execute("DROP TABLE moved")
    inlined.check()


def test_a_new_body_waits_for_a_writer_of_a_column_that_it_begins_to_read(inlined):
    inlined.writer.execute("BEGIN; UPDATE customer SET spare = 0")
    replaced = inlined.start_blocked(inlined.session(), REGION.format(LOOKUP.replace("region", "spare::text")))
    inlined.writer.execute("COMMIT")
    replaced.result()
    inlined.check()


def test_a_new_body_that_is_rolled_back(inlined):
    inlined.execute(OTHER.format("moved"))
    inlined.execute("BEGIN;" + REGION.format(LOOKUP.replace("customer", "moved")) + "; UPDATE moved SET region = 'x'")
    inlined.check("w")
    inlined.execute("ROLLBACK; UPDATE customer SET region = 'y' WHERE id = 1")
    assert captured(inlined) == {"sale", "customer"}
    assert_follows(inlined)


@pytest.mark.parametrize("change, message", [
    (REGION.format("SELECT random()::text"), r"random\(\), in the function region_of"),
    (REGION.format("SELECT 1; " + LOOKUP), "not a single statement"),
    (REGION.format("SELECT min(region) FROM w"), "reads itself"),
    ("ALTER FUNCTION region_of SET TimeZone = 'Asia/Tokyo'", "sets TimeZone"),
])
def test_a_new_body_that_cannot_be_maintained_is_refused(inlined, change, message):
    with fails("0A000", message):
        inlined.execute(change)
    assert_follows(inlined)


@pytest.mark.parametrize("change", ["DROP TABLE customer", "ALTER TABLE customer DROP region"])
def test_what_a_body_names_is_protected(inlined, change):
    inlined.execute("ALTER TABLE customer ALTER region TYPE varchar")
    with fails("2BP01", "materialized view w"):
        inlined.execute(change)
    inlined.execute("ALTER TABLE customer DROP spare")
    assert_follows(inlined)


@pytest.mark.parametrize("release", ["DROP MATERIALIZED VIEW w", "REFRESH MATERIALIZED VIEW w WITH NO DATA",
                                     "ALTER MATERIALIZED VIEW w SET ACCESS METHOD heap"])
def test_a_view_that_is_no_longer_maintained_lets_go(inlined, release):
    inlined.execute(release)
    assert captured(inlined) == set()
    inlined.execute("DROP TABLE customer")


@pytest.mark.parametrize("change, repair", [
    ("ALTER TABLE customer RENAME TO client", "ALTER TABLE client RENAME TO customer"),
    ("ALTER TABLE customer RENAME TO client", "CREATE TABLE customer AS TABLE client"),
    ("ALTER TABLE customer RENAME id TO key", REGION.format(LOOKUP.replace("id =", "key ="))),
    ("CREATE SCHEMA away; ALTER TABLE customer SET SCHEMA away", "ALTER TABLE away.customer SET SCHEMA public"),
])
def test_a_body_that_no_longer_parses_suspends_the_view(inlined, change, repair):
    inlined.execute(change)
    inlined.writer.execute("DELETE FROM sale WHERE id < 5")
    with fails("55000", r"region_of\(\), whose body has an error: .* does not exist"):
        inlined.execute("TABLE w")
    inlined.execute(repair)
    assert captured(inlined) == {"sale", "customer"}
    assert_follows(inlined)


def test_a_table_that_takes_a_name_over(inlined):
    inlined.execute(OTHER.format("front.customer"))
    assert captured(inlined) == {"sale", "front.customer"}
    inlined.writer.execute("UPDATE front.customer SET region = 'one' WHERE id = 1")
    inlined.execute("SET search_path = front, public")
    assert_follows(inlined, "front.customer")


def test_a_column_that_takes_the_name_of_an_argument(inlined):
    inlined.execute("ALTER TABLE customer ADD who int DEFAULT 3")
    assert inlined.value("SELECT count(*) FROM w") == 1
    assert_follows(inlined)


def test_other_commands_rebuild_nothing(inlined):
    runs = inlined.status("w", "runs")
    inlined.execute("""CREATE SCHEMA away; CREATE TABLE away.customer (region int); ALTER TABLE customer ADD more int;
                       ALTER TABLE away.customer RENAME region TO id; ALTER FUNCTION region_of RENAME TO area;
                       CREATE TEMP TABLE customer (); GRANT USAGE ON SCHEMA away TO bob; DROP SCHEMA away CASCADE""")
    assert inlined.status("w", "runs") == runs


@pytest.fixture
def bobs(db):
    db.execute(f"""{SHOP}; {REGION.format(LOOKUP)}; REVOKE ALL ON FUNCTION region_of FROM PUBLIC;
                   GRANT SELECT, TRIGGER ON sale, customer TO bob; GRANT EXECUTE ON FUNCTION region_of TO bob""")
    db.bob = db.session("bob")
    return db


@pytest.mark.parametrize("privilege", ["SELECT ON customer", "TRIGGER ON customer", "EXECUTE ON FUNCTION region_of"])
def test_the_owner_needs_privileges(bobs, privilege):
    bobs.execute(f"REVOKE {privilege} FROM bob")
    with fails("42501", "needs " + privilege.split()[0]):
        bobs.create("w", QUERY, bobs.bob)
    bobs.execute(f"GRANT {privilege} TO bob")
    bobs.create("w", QUERY, bobs.bob)
    bobs.execute(f"REVOKE {privilege} FROM bob")
    assert bobs.status("w", "state") == "suspended"
    bobs.execute(f"{TRADE} GRANT {privilege} TO bob")
    assert_follows(bobs)


def test_a_new_body_that_the_owner_may_not_read_yet(bobs):
    bobs.create("w", QUERY, bobs.bob)
    bobs.execute(OTHER.format("moved") + ";" + REGION.format(LOOKUP.replace("customer", "moved")))
    assert bobs.status("w", "reason") == 'its owner lacks TRIGGER on "moved"'
    bobs.execute("GRANT SELECT, TRIGGER ON moved TO bob")
    assert captured(bobs) == {"sale", "moved"}
    assert_follows(bobs, "moved")


def test_row_security_and_security_definer(bobs):
    bobs.execute("ALTER TABLE customer ENABLE ROW LEVEL SECURITY")
    with fails("0A000", "row security"):
        bobs.create("w", QUERY, bobs.bob)
    bobs.execute("ALTER TABLE customer DISABLE ROW LEVEL SECURITY; ALTER FUNCTION region_of SECURITY DEFINER")
    with fails("0A000", "SECURITY DEFINER"):
        bobs.create("w", QUERY, bobs.bob)
    bobs.execute("ALTER FUNCTION region_of OWNER TO bob")
    bobs.create("w", QUERY, bobs.bob)
    bobs.execute("ALTER FUNCTION region_of OWNER TO alice")
    assert bobs.status("w", "state") == "suspended"
    bobs.execute("ALTER FUNCTION region_of OWNER TO bob")
    assert_follows(bobs)


def test_a_name_that_changes_its_meaning_without_an_event_trigger(bobs):
    bobs.execute(f"""CREATE SCHEMA front AUTHORIZATION alice; {OTHER.format("front.customer")};
                     GRANT SELECT, TRIGGER ON front.customer TO bob""")
    bobs.bob.execute("SET search_path = front, public")
    bobs.create("public.w", QUERY, bobs.bob)
    bobs.execute("GRANT alice TO bob")
    bobs.execute(TRADE)
    with fails("55000", "REFRESH"):
        bobs.execute("TABLE w")
    bobs.execute("REFRESH MATERIALIZED VIEW w; SET search_path = front, public")
    assert_follows(bobs, "front.customer")


def test_the_update_corrects_a_function_that_was_labelled_immutable_and_reads_a_table(new_database):
    db = new_database("template0")
    db.execute(f"CREATE EXTENSION ivm VERSION '0.1'; {SHOP}; {REGION.format('SELECT who::text')} IMMUTABLE")
    db.create("w", QUERY)
    # This leaves the view as release 0.1 stored it: with no record of the table, and no triggers on it.
    db.execute("UPDATE pg_proc SET prosrc = %s WHERE proname = 'region_of'", [LOOKUP])
    db.execute("ALTER EXTENSION ivm UPDATE")
    assert_follows(db)


def test_a_deferred_view(inlined):
    inlined.execute(f"CREATE MATERIALIZED VIEW later USING incremental_deferred AS {QUERY}; DROP MATERIALIZED VIEW w")
    inlined.execute(OTHER.format("moved"))
    for change in TRADE, REGION.format(LOOKUP.replace("customer", "moved")), "UPDATE moved SET region = id":
        inlined.writer.execute(change)
        inlined.execute("SELECT ivm.refresh('later')")
        inlined.check("later")


def stack(db):
    """The view `above` reads `w` through a function, and comes before it both by name and by OID."""
    db.execute("CREATE FUNCTION regions() RETURNS SETOF text LANGUAGE sql AS 'SELECT NULL::text'")
    db.create("above", "SELECT * FROM regions()")
    db.execute("ALTER MATERIALIZED VIEW w RENAME TO old")
    db.create("w", QUERY)
    db.execute("""CREATE OR REPLACE FUNCTION regions() RETURNS SETOF text LANGUAGE sql AS 'SELECT region FROM w';
                  DROP MATERIALIZED VIEW old""")


@pytest.mark.parametrize("arguments", ["plain", "custom --jobs=4", "custom --single-transaction"])
def test_dump_and_restore(inlined, new_database, tmp_path, arguments):
    stack(inlined)
    target = new_database("template0")
    restore(inlined, target, tmp_path, *arguments.split())
    assert_follows(target, view="above")
    with fails("2BP01", "materialized view w"):
        target.execute("DROP TABLE customer")


def test_a_body_that_relies_on_a_primary_key(inlined, new_database):
    inlined.execute(REGION.format(LOOKUP + " GROUP BY id"))
    inlined.execute("CREATE TABLE history (entry w)")
    restored = new_database("template0")
    restored.run("psql", "-Xv", "ON_ERROR_STOP=1", input=inlined.run("pg_dump").stdout)
    restored.execute("SET search_path = front, public")
    assert_follows(restored)
    inlined.execute("ALTER TABLE customer DROP CONSTRAINT customer_pkey")
    assert inlined.status("w", "state") == "suspended"
    inlined.execute("ALTER TABLE customer ADD PRIMARY KEY (id)")
    assert_follows(inlined)


@pytest.mark.skipif("IVM_OLD_BINDIR" not in os.environ,
                    reason="not applicable: make test-versions runs it, with an older server in IVM_OLD_BINDIR")
def test_pg_upgrade():
    with Cluster(bindir=os.environ["IVM_OLD_BINDIR"]) as old, Cluster() as new:
        with Database(old) as db:
            db.execute(f"""CREATE EXTENSION ivm; CREATE ROLE bob LOGIN; CREATE SCHEMA app; SET search_path = app;
                           {SHOP}; {REGION.format(LOOKUP)};
                           GRANT ALL ON SCHEMA app TO bob; GRANT ALL ON sale, customer TO bob; SET ROLE bob""")
            db.create("w", QUERY)
            stack(db)
        pg_upgrade(old, new, "--link")
        with Database(new) as db:
            db.execute("SET search_path = app")
            assert_follows(db, "app.customer", "above")
