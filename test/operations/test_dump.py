"""pg_dump and pg_restore, with no manual step."""

import re

import pytest

from operations import estate
from operations.database import BY_REGION, SHOP, TRADE, fails


@pytest.fixture
def source(db):
    db.execute(f"GRANT CREATE ON DATABASE {db.name} TO alice")
    estate.fill(db, db.session("alice"))
    return db


def restore(source, target, directory, form, *options, user="postgres"):
    if form == "plain":
        script = source.run("pg_dump", "-U", user, *options).stdout
        result = target.run("psql", "-Xq", "-U", user, "-v", "ON_ERROR_STOP=1", input=script)
    else:
        source.run("pg_dump", "-U", user, f"--format={form}", "--no-sync", "-f", directory / "dump",
                   *(["--jobs=2"] if form == "directory" else []))
        result = target.run("pg_restore", "-U", user, "-d", target.name, *options, directory / "dump")
    assert result.stderr == ""


@pytest.mark.parametrize("arguments", ["plain", "plain --inserts", "custom", "custom --single-transaction", "tar",
                                       "custom --jobs=4", "directory --jobs=4"])
def test_into_a_new_database(source, new_database, tmp_path, arguments):
    target = new_database("template0")
    restore(source, target, tmp_path, *arguments.split())
    assert estate.objects(target) == estate.objects(source)
    estate.check_maintained(target)
    target.execute("DROP MATERIALIZED VIEW unfilled, " + ", ".join(estate.VIEWS))
    assert target.leftovers() == []


@pytest.mark.parametrize("arguments", ["plain --clean", "custom --clean", "custom --clean --if-exists --jobs=4",
                                       "custom --clean --single-transaction"])
def test_over_the_same_database(source, tmp_path, arguments):
    before = estate.objects(source)
    restore(source, source, tmp_path, *arguments.split())
    assert estate.objects(source) == before
    estate.check_maintained(source)


@pytest.mark.parametrize("arguments, user", [("plain --no-comments", "alice"),
                                             ("custom --no-comments --no-owner --no-acl --jobs=2", "bob")])
def test_by_an_ordinary_role(source, new_database, tmp_path, arguments, user):
    target = new_database()
    target.execute(f"ALTER DATABASE {target.name} OWNER TO {user}; GRANT pg_read_all_data TO bob")
    source.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC; GRANT CREATE ON SCHEMA public TO alice")
    restore(source, target, tmp_path, *arguments.split(), user=user)
    estate.check_maintained(target)


def test_by_an_ordinary_role_over_its_own_objects(source, tmp_path):
    source.run("pg_dump", "-U", "alice", "-Fc", "-f", tmp_path / "dump")
    entries = source.run("pg_restore", "--list", tmp_path / "dump").stdout.splitlines()
    (tmp_path / "list").write_text("".join(entry + "\n" for entry in entries if entry.endswith(" alice")))
    assert source.run("pg_restore", "-U", "alice", "-d", source.name, "--clean", "-L", tmp_path / "list",
                      tmp_path / "dump").stderr == ""
    estate.check_maintained(source)


@pytest.mark.parametrize("arguments", ["plain", "custom --single-transaction", "custom --jobs=4"])
def test_trusted_functions(db, new_database, tmp_path, arguments):
    db.execute("""
        CREATE TABLE form (answer text); INSERT INTO form VALUES ('1');
        CREATE FUNCTION digits(text) RETURNS int LANGUAGE plpgsql AS 'BEGIN LOOP RETURN $1::int; END LOOP; END'""")
    # This session has not loaded the library when it sets the list.
    creator = db.session()
    creator.execute("SET ivm.trusted_functions = 'digits(text)'")
    creator.execute("""
        CREATE MATERIALIZED VIEW v USING incremental AS SELECT sum(digits(answer)) FROM form;
        CREATE MATERIALIZED VIEW above USING incremental AS TABLE v; CREATE INDEX ON v (sum)""")
    db.execute('ALTER FUNCTION digits RENAME TO "As number"')
    target = new_database("template0")
    target.execute(f"ALTER DATABASE {target.name} SET ivm.trusted_functions = 'not_there(text)'")
    restore(db, target, tmp_path, *arguments.split())
    target.execute("INSERT INTO form VALUES ('2')")
    assert target.value("TABLE above") == 3
    assert 'Trusted functions:\n  "As number"(text)' in target.value("SELECT ivm.explain('v')")


def test_schema_and_data_apart(source, new_database, tmp_path):
    target = new_database("template0")
    source.run("pg_dump", "-Fc", "-f", tmp_path / "dump")
    for section in "pre-data", "data", "post-data":
        target.run("pg_restore", f"--section={section}", "-d", target.name, tmp_path / "dump")
    estate.check_maintained(target)


@pytest.mark.parametrize("arguments, views", [
    ("plain -T v", ["other.v"]), ("plain -T v -T v_ivm*", ["other.v"]), ("plain -N other", ["v"]),
    ("plain -N ivm", ["other.v", "v"]), ("custom -N other --jobs=2", ["v"]),
    ("plain -n other -n public --clean --if-exists", ["other.v", "v"]), ("plain -t v -t sale -t customer", ["v"]),
])
def test_a_part_of_the_database(shop, new_database, tmp_path, arguments, views):
    shop.execute("CREATE SCHEMA other")
    shop.create("other.v", "SELECT avg(amount) FROM sale")
    target = new_database()
    restore(shop, target, tmp_path, *arguments.split())
    target.execute(TRADE)
    assert sorted(name for (name,) in target.execute("SELECT view::text FROM ivm.views")) == views
    target.check()
    target.execute("DROP MATERIALIZED VIEW " + ", ".join(views))
    assert [name for name in target.leftovers() if "ivm_capture" not in name] == []


def test_beside_the_renamed_original(db, tmp_path):
    """The backing tables of the original have the names of those in the dump."""
    db.execute("CREATE SCHEMA s; SET search_path = s;" + SHOP)
    db.create("v", BY_REGION)
    script = db.run("pg_dump").stdout
    db.execute("ALTER SCHEMA s RENAME TO old")
    assert db.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", input=script).stderr == ""
    db.execute(f"{TRADE} SET search_path = old; {TRADE}")
    db.check("s.v", "old.v")
    assert db.value("SELECT sum(rebuilds) FROM ivm.views") == 0


def test_a_copy_has_the_same_dump(source, new_database, tmp_path):
    def schema(db):
        """Leaves out psql's random key, and the fingerprints, which depend on the OIDs of types."""
        return re.sub(r"restrict .*|layout=.*", "", db.run("pg_dump", "--schema-only").stdout)

    target = new_database("template0")
    restore(source, target, tmp_path, "plain")
    assert schema(target) == schema(source)


def test_a_suspended_view_stays_so(shop, new_database, tmp_path):
    target = new_database("template0")
    shop.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC; ALTER TABLE sale DISABLE TRIGGER ALL;" + TRADE)
    restore(shop, target, tmp_path, "custom")
    with fails("55000", "disabled"):
        target.execute("TABLE v")
    target.execute("ALTER TABLE sale ENABLE TRIGGER ALL;" + TRADE)
    target.check()


@pytest.mark.parametrize("arguments", ["plain", "custom --single-transaction", "custom --jobs=4"])
@pytest.mark.parametrize("stop, go", [
    ("ALTER TABLE visit_low DISABLE TRIGGER ALL", "ALTER TABLE visit_low ENABLE TRIGGER ALL"),
    ("ALTER TABLE sale DISABLE TRIGGER ALL", "ALTER TABLE sale ENABLE TRIGGER ALL"),
    ("REVOKE SELECT ON visit FROM alice", "GRANT SELECT ON visit TO alice"),
])
def test_suspended_views_of_every_kind(source, new_database, tmp_path, arguments, stop, go):
    target = new_database("template0")
    source.create("mixed", "SELECT count(*) FROM visit, sale", source.session("alice"))
    source.execute(stop)
    restore(source, target, tmp_path, *arguments.split())
    assert target.status("mixed", "state") == "suspended"
    target.execute(go)
    estate.write(target)
    estate.check(target)
    target.check("mixed")


def test_a_later_stored_format_is_refused(shop, new_database):
    script = shop.run("pg_dump").stdout
    assert "format=1" in script
    result = new_database("template0").run("psql", "-X", input=script.replace("format=1", "format=2"))
    assert "format 2 needs a later version" in result.stderr
