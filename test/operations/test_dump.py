"""pg_dump and pg_restore, with no manual step."""

import pytest

from operations import estate
from operations.database import TRADE, fails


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


def test_schema_and_data_apart(source, new_database, tmp_path):
    target = new_database("template0")
    source.run("pg_dump", "-Fc", "-f", tmp_path / "dump")
    for section in "pre-data", "data", "post-data":
        target.run("pg_restore", f"--section={section}", "-d", target.name, tmp_path / "dump")
    estate.check_maintained(target)


def test_leaving_a_view_out(shop, new_database, tmp_path):
    shop.create("w", "SELECT sum(amount) FROM sale")
    target = new_database("template0")
    restore(shop, target, tmp_path, "plain", "--exclude-table=v", "--exclude-table=v_ivm*")
    target.execute(TRADE)
    assert target.execute("SELECT view::text FROM ivm.views") == [("w",)]
    target.check()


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
