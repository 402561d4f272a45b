"""What tools that walk the catalog see of ivm, and where backing tables live."""

import pytest

from operations import estate
from operations.database import BY_REGION, SHOP, TRADE, fails

PARTS = """SELECT c.oid::regclass::text FROM pg_class c JOIN pg_am a ON a.oid = relam
           WHERE amname = 'ivm_part' AND relkind = 'm' ORDER BY 1"""
QUALIFIED = "format('%I.%I', schemaname, matviewname)"


def parts(db):
    return [name for (name,) in db.execute(PARTS)]


def test_a_schema_lists_only_its_views(db):
    estate.fill(db)
    listing = db.run("psql", "-XAt", "-c", r"\dm", "-c", r'\dm "Reports".*').stdout
    assert {line.split("|")[1] for line in listing.splitlines()} == {
        "v", "above", "by_key", "ranked", "reached", "daily", "unfilled"}
    assert parts(db) and all(name.startswith("ivm.") for name in parts(db))


@pytest.fixture
def owned(db):
    """All that alice owns: an immediate view with a subscriber, and a deferred one. Both have changes to come."""
    db.alice = db.session("alice")
    db.alice.execute(SHOP)
    db.create("v", BY_REGION, db.alice)
    db.alice.execute(f"""CREATE MATERIALIZED VIEW later USING incremental_deferred AS {BY_REGION};
                         SELECT ivm.set_lag('later', NULL), ivm.subscribe('feed', 'v');
                         CREATE UNIQUE INDEX ON v (region); CREATE UNIQUE INDEX ON later (region)""")
    db.alice.execute("SELECT ivm.changes(NULL::v, 'feed')")
    db.before = set(db.execute("SELECT v::text FROM v"))
    db.alice.execute(TRADE)
    return db


def assert_nothing_lost(db):
    after = set(db.execute("SELECT v::text FROM v"))
    assert after != db.before
    assert set(db.alice.execute("SELECT tuple::text, count FROM ivm.changes(NULL::v, 'feed')")) == (
        {(row, 1) for (row,) in after - db.before} | {(row, -1) for (row,) in db.before - after})
    db.alice.execute(TRADE + "SELECT ivm.refresh('later')")
    db.check()
    assert not db.execute("SELECT FROM pg_namespace WHERE nspname ~ 'decoy'")


@pytest.mark.parametrize("user", ["postgres", "alice"])
@pytest.mark.parametrize("option", ["", "CONCURRENTLY"])
@pytest.mark.parametrize("name", [QUALIFIED, "quote_ident(matviewname)"])
def test_a_job_that_refreshes_every_materialized_view(owned, user, option, name):
    names = [row for (row,) in owned.execute(f"SELECT {name} FROM pg_matviews")]
    for one in names:
        # Each statement is the first of its session, as from a shell script.
        with owned.session(user) as session:
            session.execute(f"REFRESH MATERIALIZED VIEW {option} {one}")
    owned.session(user).execute(f"""DO $$ DECLARE one text; BEGIN FOR one IN SELECT {name} FROM pg_matviews LOOP
                                      EXECUTE 'REFRESH MATERIALIZED VIEW {option} ' || one; END LOOP; END $$""")
    assert owned.status("later", "runs") == 3
    assert_nothing_lost(owned)


def test_the_job_of_a_role_that_only_maintains(owned):
    if owned.value("SELECT current_setting('server_version_num')::int") < 170000:
        pytest.skip("not applicable: pg_maintain came with PostgreSQL 17")
    owned.create("unfilled", BY_REGION + " WITH NO DATA", owned.alice)
    owned.execute("GRANT pg_maintain TO bob")
    bob = owned.session("bob")
    for (name,) in owned.execute(f"SELECT {QUALIFIED} FROM pg_matviews"):
        bob.execute(f"REFRESH MATERIALIZED VIEW {name}")
    assert_nothing_lost(owned)


def test_refreshing_the_extensions_relations_changes_nothing(owned):
    state = "SELECT array_agg(relfilenode ORDER BY oid) FROM pg_class WHERE relkind = 'm'"
    before, backlog = owned.value(state), owned.status("later", "backlog")
    owned.execute("BEGIN")
    for name in "ivm.log", "ivm.positions", *parts(owned):
        owned.execute(f"REFRESH MATERIALIZED VIEW {name}; REFRESH MATERIALIZED VIEW {name} WITH NO DATA")
    assert not owned.execute("""SELECT FROM pg_locks JOIN pg_class c ON c.oid = relation
                                WHERE relkind = 'm' AND mode ~ 'Exclusive' AND pid = pg_backend_pid()""")
    owned.execute("COMMIT")
    assert (owned.value(state), owned.status("later", "backlog")) == (before, backlog)
    assert_nothing_lost(owned)


def test_a_job_that_empties_the_views_first(shop):
    for name in "v", *parts(shop):
        shop.execute(f"REFRESH MATERIALIZED VIEW {name} WITH NO DATA")
    shop.execute("REFRESH MATERIALIZED VIEW v;" + TRADE)
    shop.check()


def test_a_view_off_the_search_path_is_not_taken_for_a_ledger(db):
    db.execute("CREATE SCHEMA trading; CREATE MATERIALIZED VIEW trading.positions AS SELECT 1")
    with fails("42P01", "positions"):
        db.execute("REFRESH MATERIALIZED VIEW positions")


def test_no_role_can_create_in_the_schema_or_read_what_it_holds(owned):
    owned.execute("GRANT pg_read_all_data TO bob; GRANT SELECT ON ALL TABLES IN SCHEMA ivm TO carol")
    assert not owned.value("SELECT has_schema_privilege('alice', 'ivm', 'CREATE')")
    for user in "alice", "bob", "carol":
        for name in "ivm.log", "ivm.positions", parts(owned)[0]:
            with owned.session(user) as session, fails("42501", "permission denied"):
                session.execute(f"SELECT * FROM (TABLE {name}) x")
            copied = owned.run("psql", "-XU", user, "-c", f"COPY {name} TO STDOUT", check=False)
            assert copied.returncode != 0 and copied.stdout == ""
    # The settings of a restore give no right either.
    part = parts(owned)[0]
    owned.session("bob").execute(f"""SELECT set_config('search_path', '', false); SET check_function_bodies = off;
                                     CREATE INDEX planted ON {part} (hash); ALTER TABLE {part} OWNER TO bob""")
    assert not owned.execute("SELECT FROM pg_class WHERE relname = 'planted' OR relowner = 'bob'::regrole")


def test_views_of_one_name_are_created_at_once(db):
    """The names agree in more bytes than a backing table's name has room for."""
    schemas, name = ["tenant" * 10 + suffix for suffix in "ab"], "é" * 31
    sessions = [db.session() for _ in schemas]
    for schema, session in zip(schemas, sessions):
        session.execute(f"CREATE SCHEMA {schema}; SET search_path = {schema}; {SHOP}")
        session.execute("BEGIN")
        db.create(name, BY_REGION, session)
    for session in sessions:
        session.execute("COMMIT;" + TRADE)
    db.check()


@pytest.mark.parametrize("change", [
    "ALTER MATERIALIZED VIEW s.v RENAME TO w",
    "ALTER MATERIALIZED VIEW s.v SET SCHEMA public",
    "ALTER SCHEMA s RENAME TO old; CREATE SCHEMA s AUTHORIZATION alice",
])
def test_a_new_view_takes_the_name_of_an_old_one(db, change):
    db.execute(f"GRANT CREATE ON DATABASE {db.name} TO alice")
    alice = db.session("alice")
    alice.execute(SHOP + "CREATE SCHEMA s")
    db.create("s.v", BY_REGION, alice)
    before = parts(db)
    alice.execute(change)
    assert parts(db) == before
    db.create("s.v", BY_REGION, alice)
    alice.execute(TRADE)
    db.check()
    assert db.value("SELECT sum(rebuilds) FROM ivm.views") == 0


@pytest.mark.parametrize("change", ["ALTER MATERIALIZED VIEW v OWNER TO bob", "REASSIGN OWNED BY alice TO bob"])
def test_backing_tables_follow_the_owner(db, change):
    alice = db.session("alice")
    db.execute(SHOP + "GRANT bob TO alice; GRANT ALL ON sale, customer TO bob")
    db.create("v", BY_REGION, alice)
    alice.execute(change)
    db.execute("DROP OWNED BY alice;" + TRADE)
    db.check()
    assert db.execute("SELECT DISTINCT matviewowner FROM pg_matviews WHERE matviewname ~ '^v'") == [("bob",)]
    assert db.status("v", "rebuilds") == 0


def test_an_owner_who_loses_the_schema_does_not_block_writers(owned):
    owned.execute("REVOKE USAGE ON SCHEMA ivm FROM PUBLIC;" + TRADE)
    assert owned.status("v", "reason") == 'its owner lacks USAGE on schema "ivm"'
    owned.execute("GRANT USAGE ON SCHEMA ivm TO alice;" + TRADE)
    owned.check("v")


def test_a_backing_table_stays_in_the_schema(shop):
    before = parts(shop)
    shop.execute(f"ALTER MATERIALIZED VIEW {before[0]} SET SCHEMA public;" + TRADE)
    assert parts(shop) == before
    shop.check()
