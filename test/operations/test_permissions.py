"""Privileges and row security. The tables are Alice's, the view is Bob's, and Carol writes."""

import psycopg2
import pytest

from operations.database import BY_REGION, SHOP, fails

WRITE = "INSERT INTO sale VALUES (1000 + pg_current_xact_id()::text::int, 1, 500)"
POLICY = "ALTER TABLE customer ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON customer USING (id < 3)"


@pytest.fixture
def tables(db):
    db.alice, db.bob, db.carol = map(db.session, ("alice", "bob", "carol"))
    db.alice.execute(SHOP + "GRANT INSERT ON sale TO carol; GRANT SELECT, TRIGGER ON sale, customer TO bob")
    return db


@pytest.fixture
def shared(tables):
    tables.create("v", BY_REGION, tables.bob)
    tables.carol.execute(WRITE)
    return tables


def assert_suspended(db, reason):
    db.carol.execute(WRITE)
    for session in db, db.session():
        with fails("55000", "cannot be read while .*" + reason):
            session.execute("TABLE v")
    assert db.execute("SELECT state, reason ~ %s FROM ivm.views", [reason]) == [("suspended", True)]


def assert_maintained(db):
    db.check()
    db.carol.execute(WRITE)
    db.check()


@pytest.mark.parametrize("privilege", ["SELECT", "TRIGGER"])
def test_creation_needs(tables, privilege):
    tables.alice.execute(f"REVOKE {privilege} ON sale FROM bob")
    with fails("42501", f'needs {privilege} on "sale"'):
        tables.create("v", BY_REGION, tables.bob)


def test_column_privileges_suffice(tables):
    tables.alice.execute("REVOKE SELECT ON sale FROM bob; GRANT SELECT (customer, amount) ON sale TO bob")
    tables.create("v", BY_REGION, tables.bob)
    assert_maintained(tables)
    with fails("42501", 'needs SELECT on "sale"'):
        tables.create("w", "SELECT note FROM sale", tables.bob)


@pytest.mark.parametrize("sql", ["TABLE v", "SELECT ivm.verify('v')", "SELECT ivm.counts('v')",
                                 "SELECT ivm.explain('v')", "REFRESH MATERIALIZED VIEW v", WRITE + "; TABLE v"])
def test_a_writer_has_no_rights_on_the_view(shared, sql):
    with fails("42501", "permission denied|must be owner"):
        shared.carol.execute(sql)


def test_maintenance_runs_as_the_owner_on_its_search_path(tables):
    tables.bob.execute("""CREATE FUNCTION helper() RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT current_user::text';
                          CREATE FUNCTION who(int) RETURNS text IMMUTABLE LANGUAGE plpgsql
                          AS 'BEGIN RETURN helper(); END'""")
    tables.create("v", "SELECT DISTINCT who(id) FROM sale", tables.bob)
    tables.execute("CREATE SCHEMA own AUTHORIZATION carol")
    tables.carol.execute("CREATE FUNCTION own.helper() RETURNS text RETURN 'other'; SET search_path = own, public")
    tables.carol.execute(WRITE)
    assert tables.execute("TABLE v") == [("bob",)]


@pytest.mark.parametrize("privilege", ["SELECT ON sale", "TRIGGER ON customer", "SELECT ON ALL TABLES IN SCHEMA public",
                                       "USAGE ON SCHEMA private", "EXECUTE ON FUNCTION private.tax"])
def test_revoke_suspends_and_grant_resumes(tables, privilege):
    tables.execute("""CREATE SCHEMA private; CREATE FUNCTION private.tax(int) RETURNS int IMMUTABLE RETURN $1 / 10;
                      REVOKE ALL ON FUNCTION private.tax FROM PUBLIC;
                      GRANT USAGE ON SCHEMA private TO bob; GRANT EXECUTE ON FUNCTION private.tax TO bob""")
    tables.create("v", BY_REGION.replace("max(amount)", "max(private.tax(amount))"), tables.bob)
    tables.carol.execute(WRITE)
    tables.execute(f"REVOKE {privilege} FROM bob")
    assert_suspended(tables, "its owner lacks " + privilege.split()[0])
    tables.execute(f"GRANT {privilege} TO bob")
    assert_maintained(tables)


@pytest.mark.parametrize("setup, lose, regain, reason", [
    ("REVOKE ALL ON customer FROM bob; GRANT alice TO bob", "REVOKE alice FROM bob", "GRANT alice TO bob", "TRIGGER"),
    ("REVOKE ALL ON customer FROM bob; ALTER ROLE bob SUPERUSER", "ALTER ROLE bob NOSUPERUSER",
     "ALTER ROLE bob SUPERUSER", "TRIGGER"),
    (POLICY + "; ALTER ROLE bob BYPASSRLS", "ALTER ROLE bob NOBYPASSRLS", "ALTER ROLE bob BYPASSRLS", "row security"),
    ("SELECT", "REASSIGN OWNED BY bob TO carol", "REASSIGN OWNED BY carol TO bob", "TRIGGER"),
])
def test_role_changes_are_noticed_by_the_next_write(tables, setup, lose, regain, reason):
    tables.execute(setup)
    tables.create("v", BY_REGION, tables.bob)
    tables.carol.execute("SET row_security = off;" + WRITE)
    tables.execute(lose)
    tables.check()
    reader, writer = tables.session(), tables.session()
    reader.execute("BEGIN; TABLE v")
    writer.execute("BEGIN;" + WRITE)
    assert_suspended(tables, reason)
    writer.execute("COMMIT")
    with fails("55000", reason):
        reader.execute("TABLE v")
    tables.execute(regain)
    with fails("55000", "Run REFRESH"):
        tables.execute("TABLE v")
    tables.bob.execute("REFRESH MATERIALIZED VIEW v")
    assert_maintained(tables)


def test_a_new_owner_without_rights(shared):
    shared.execute("ALTER MATERIALIZED VIEW v OWNER TO carol")
    assert_suspended(shared, "its owner lacks")
    shared.execute("ALTER MATERIALIZED VIEW v OWNER TO alice")
    assert_maintained(shared)


def test_tables_with_row_security_change_hands_with_their_view(tables):
    tables.alice.execute(POLICY)
    tables.create("v", BY_REGION, tables.alice)
    tables.execute("ALTER TABLE customer OWNER TO bob")
    assert_suspended(tables, "row security")
    tables.execute("ALTER MATERIALIZED VIEW v OWNER TO bob")
    assert_maintained(tables)


def test_row_security_is_refused_at_creation(tables):
    tables.alice.execute(POLICY + "; CREATE VIEW plain AS TABLE customer; GRANT SELECT ON plain TO bob")
    for query in BY_REGION, BY_REGION + " WITH NO DATA", "TABLE plain":
        with fails("0A000", '"customer", whose row security applies.*BYPASSRLS'):
            tables.create("v", query, tables.bob)


def test_row_security_is_refused_later(shared):
    with fails("0A000", "row security applies"):
        shared.alice.execute(POLICY)
    shared.execute("ALTER MATERIALIZED VIEW v OWNER TO alice")
    shared.alice.execute(POLICY)
    with fails("0A000", "row security applies"):
        shared.alice.execute("ALTER TABLE customer FORCE ROW LEVEL SECURITY")
    shared.alice.execute("ALTER POLICY few ON customer USING (false)")
    assert_maintained(shared)


@pytest.mark.parametrize("user, sql", [
    ("carol", "INSERT INTO sale VALUES (1000, 1, 5)"),
    ("alice", "ALTER TABLE sale DISABLE TRIGGER USER; INSERT INTO sale VALUES (1000, 1, 5); "
              "ALTER TABLE sale ENABLE TRIGGER USER"),
])
def test_an_error_shows_no_value_of_an_unreadable_table(tables, user, sql):
    tables.bob.execute("CREATE TABLE hidden AS SELECT 1000 AS id, 'classified' AS code")
    tables.create("v", "SELECT (code || amount)::int FROM sale JOIN hidden USING (id)", tables.bob)
    with pytest.raises(psycopg2.DataError, match='could not maintain incremental view "v"') as caught:
        tables.session(user).execute(sql)
    assert "classified" not in caught.value.pgerror
    assert "classified" in tables.cluster.log()


@pytest.mark.parametrize("sql", [
    "{write}; TABLE v", "{write}; TABLE above", "{write}; SELECT ivm.verify('v')",
    "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; {write}; TABLE v",
    "SELECT ivm.preview(NULL::v, ivm.plus((1000, 1, 5, NULL)::sale))",
    "SELECT ivm.preview(NULL::above, ivm.plus((1000, 1, 5, NULL)::sale))",
])
def test_nor_does_an_error_in_a_read(tables, sql):
    tables.bob.execute("CREATE TABLE hidden AS SELECT 1000 AS id, 'classified' AS code")
    tables.create("v", "SELECT (code || amount)::int AS n FROM sale JOIN hidden USING (id)", tables.bob)
    tables.create("above", "SELECT sum(n) FROM v", tables.bob)
    tables.execute("GRANT SELECT ON sale, v, above TO carol")
    sql = sql.format(write="INSERT INTO sale VALUES (1000, 1, 5)")
    logged = tables.cluster.log().count("classified5")
    with fails("22P02", 'could not read incremental view "v"') as caught:
        tables.carol.execute(sql)
    assert "classified" not in caught.value.pgerror
    assert tables.cluster.log().count("classified5") > logged
    tables.execute("GRANT SELECT ON hidden TO carol")
    with fails("22P02", "classified"):
        tables.carol.execute(sql)


@pytest.mark.parametrize("grant", ["ALTER DEFAULT PRIVILEGES FOR ROLE bob GRANT SELECT ON TABLES TO carol",
                                   "GRANT SELECT ON ALL TABLES IN SCHEMA public, ivm TO carol"])
def test_backing_tables_show_nothing(tables, grant):
    tables.execute(grant)
    tables.create("v", "SELECT count(*) FROM (SELECT DISTINCT amount FROM sale) amounts", tables.bob)
    tables.execute(grant + "; ANALYZE")
    parts = tuple(name for (name,) in tables.execute("SELECT matviewname FROM pg_matviews WHERE matviewname ~ 'ivm'"))
    statistics = "SELECT count(*) FROM pg_stats WHERE tablename IN %s"
    assert tables.value(statistics, [parts]) > 0
    assert tables.carol.value(statistics, [parts]) == 0
    with fails("42501", "permission denied"):
        tables.carol.execute(f"TABLE ivm.{parts[0]}")
    assert tables.carol.execute("TABLE v") == [(100,)]


def test_a_repair_that_the_owner_may_not_make_spares_the_writer(shared):
    shared.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    assert_maintained(shared)
    shared.execute("DROP INDEX v_ivm_rows")
    assert_suspended(shared, "CREATE on schema")
