"""Today's library opens what release 0.1 stored: before ALTER EXTENSION ivm UPDATE, after it, and from 0.1's dump."""

from collections import Counter

import pytest

from operations.database import fails
from operations.test_upgrade import MEMBERS
from release import stored
from release.conftest import COMMIT, ROOT, git

UPDATE = "ALTER EXTENSION ivm UPDATE"
PARTS = "FROM pg_class WHERE relkind = 'm' AND relam = (SELECT oid FROM pg_am WHERE amname = 'ivm_part')"
FILES = "SELECT oid, relfilenode FROM pg_class WHERE relkind IN ('m', 'i') ORDER BY oid"


def schemas_of_parts(db):
    return {schema for (schema,) in db.execute(f"SELECT relnamespace::regnamespace::text {PARTS}")}


def check(db):
    """Catches up, and compares each view with its query under the time zone of its creation."""
    for view in stored.DEFERRED:
        db.execute("SELECT ivm.refresh(%s)", [view])
    with db.session() as reader:
        reader.execute(stored.ZONE)
        db.check(*stored.VIEWS, *stored.DEFERRED, "above_later", session=reader)
    assert db.execute("SELECT view::text FROM ivm.views WHERE rebuilds > 0") == []


def check_subscriptions(db, release):
    for view, before in release.stored.copies.items():
        copy = Counter(before)
        copy.update(stored.changes(db.session("alice"), view))
        assert copy != before and copy == db.bag(f"TABLE {view}")


def check_the_rest(db, release):
    """The stored values, and the two views that had no rows."""
    assert db.execute(stored.VALUES) == release.stored.values
    db.execute("SET enable_seqscan = off")
    assert db.value("SELECT bool_and(sketch IN (SELECT sketch FROM kept_sketch WHERE sketch = k.sketch)) "
                    "FROM kept_sketch k")
    db.execute("RESET enable_seqscan")
    assert db.value("SELECT ivm.apply(change) FROM kept_delta") == 4
    assert db.execute("SELECT view::text, state FROM ivm.views WHERE state <> 'current' ORDER BY 1") == [
        ("paused", "suspended"), ("unfilled", "unpopulated")]
    db.execute("ALTER TABLE loaded ENABLE TRIGGER ALL; REFRESH MATERIALIZED VIEW unfilled")
    stored.write(db, 4)
    db.check("paused", "unfilled")
    check(db)


def test_the_installation_script_is_the_released_one():
    assert (ROOT / "sql/ivm--0.1.sql").read_bytes() == git("show", f"{COMMIT}:sql/ivm--0.1.sql")


def test_writes_go_on_before_the_update(db, release):
    stored.write(db.session("alice"), 2)
    check(db)
    check_subscriptions(db, release)
    check_the_rest(db, release)
    assert schemas_of_parts(db) == {"public"}


def test_refresh_gives_a_view_the_plan_of_a_new_one(db):
    def layout(view):
        label = db.value("SELECT label FROM pg_seclabel WHERE objoid = %s::regclass", [view])
        return [line for line in label.splitlines() if line.startswith(("layout=", "partial="))]

    db.execute(UPDATE)
    alice = db.session("alice")
    alice.execute(stored.ZONE)
    outdated = 0
    for name in stored.VIEWS:
        alice.execute(f"CREATE MATERIALIZED VIEW fresh USING incremental AS {stored.VIEWS[name]}")
        outdated += layout(name) != layout("fresh")
        alice.execute(f"REFRESH MATERIALIZED VIEW {name}")
        assert layout(name) == layout("fresh"), name
        alice.execute("DROP MATERIALIZED VIEW fresh")
    assert outdated > 0
    stored.write(alice, 2)
    db.check(*stored.VIEWS, session=alice)


def test_commands_work_before_the_update(db):
    alice = db.session("alice")
    alice.execute(stored.ZONE)
    for name in "sums", "wide", "reached":
        db.create("new_" + name, stored.VIEWS[name], alice)
    alice.execute("""REFRESH MATERIALIZED VIEW joined; REFRESH MATERIALIZED VIEW ivm.log;
                     DROP MATERIALIZED VIEW unfilled; ALTER MATERIALIZED VIEW new_sums RENAME TO renamed""")
    db.execute(UPDATE)
    stored.write(alice, 2)
    db.check("renamed", "new_wide", "new_reached", "joined", "third_floor")
    assert schemas_of_parts(db) == {"ivm"}


@pytest.mark.parametrize("written_before", [False, True])
def test_the_update_keeps_every_row_where_it_is(db, release, written_before):
    writer = db.session("alice")
    if written_before:
        stored.write(writer, 2)
    files, runs = db.execute(FILES), db.value("SELECT sum(runs) FROM ivm.views")
    db.execute(UPDATE)
    assert (db.execute(FILES), db.value("SELECT sum(runs) FROM ivm.views")) == (files, runs)
    assert schemas_of_parts(db) == {"ivm"}
    stored.write(writer, 3)
    check(db)
    check_subscriptions(db, release)
    check_the_rest(db, release)


def test_an_updated_extension_equals_a_new_one(db, empty):
    db.execute(UPDATE)
    empty.execute("CREATE EXTENSION ivm")
    assert db.execute(MEMBERS) == empty.execute(MEMBERS)


@pytest.mark.parametrize("end, schema", [("COMMIT", "ivm"), ("ROLLBACK", "public")])
def test_a_write_that_spans_the_update(db, end, schema):
    writer, admin = db.session("alice"), db.session()
    stored.write(writer, 2)
    writer.execute("BEGIN")
    stored.write(writer, 3)
    admin.execute("BEGIN;" + UPDATE)
    commit = db.start_blocked(writer, "COMMIT")
    admin.execute(end)
    commit.result()
    stored.write(admin, 4)
    check(db)
    assert schemas_of_parts(db) == {schema}


def test_moved_backing_tables_do_not_need_their_view_in_a_dump(db, empty):
    db.execute(UPDATE)
    empty.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", input=db.run("pg_dump", "--exclude-table=sums").stdout)
    named = f"SELECT count(*) {PARTS} AND relname ~ '^sums_'"
    assert (db.value(named), empty.value(named)) == (1, 0)


def restore(target, dump, *options):
    return target.run("pg_restore", "-d", target.name, *options, dump).stderr


@pytest.mark.parametrize("option", ["--single-transaction", "--jobs=2"])
def test_the_dump_restores(empty, release, option):
    assert restore(empty, release.dumps / "stored", option) == ""
    check(empty)
    stored.write(empty, 2)
    check_the_rest(empty, release)
    assert schemas_of_parts(empty) == {"ivm"}


WRITE = "INSERT INTO word VALUES (20, 'a1', 'A1', 'word'); DELETE FROM word WHERE id IN (6, 12)"
SET_RIGHT = *stored.WRONG, "later_differing", "above_wrong", "sound", "padded"


def check_faults_are_gone(db):
    for _ in range(2):
        db.check(*SET_RIGHT)
        db.session("alice").execute(WRITE + "; SELECT ivm.refresh('later_differing')")
    assert db.status("sound", "rebuilds") == 0
    for view in "refused", "above_refused", "later_refused":
        with fails("55000", "cannot be read while"):
            db.execute(f"TABLE {view}")
    assert "regclass" in db.status("refused", "reason")
    db.run("pg_dump")
    db.execute("DROP MATERIALIZED VIEW refused, later_refused CASCADE")


def test_the_update_rebuilds_wrong_views_and_suspends_refused_ones(faulty):
    faulty.execute(UPDATE)
    assert [faulty.status(view, "rebuilds") for view in stored.WRONG] == [1, 1]
    # The state of its groups has one of two forms, depending on the server's minor release.
    assert faulty.status("padded", "rebuilds") == 1
    check_faults_are_gone(faulty)


def test_writers_of_a_busy_group_make_deposits_after_the_update(faulty):
    faulty.execute("DROP MATERIALIZED VIEW differing, newest, refused, later_refused, later_differing, padded CASCADE")
    faulty.execute(UPDATE)
    faulty.execute("BEGIN; INSERT INTO word (id) VALUES (100); PREPARE TRANSACTION 'holder'")
    try:
        faulty.session("alice").execute("SET lock_timeout = '1s'; INSERT INTO word (id) VALUES (200)")
        faulty.check("sound")
    finally:
        faulty.execute("COMMIT PREPARED 'holder'")
    faulty.check("sound")
    assert faulty.status("sound", "rebuilds") == 0


def test_so_does_a_write_before_the_update(faulty):
    faulty.session("alice").execute(WRITE + "; SELECT ivm.refresh('later_differing')")
    faulty.check(*SET_RIGHT)
    faulty.execute(UPDATE)
    check_faults_are_gone(faulty)


@pytest.mark.parametrize("option", ["--single-transaction", "--jobs=2"])
def test_and_so_does_a_restore(empty, release, option):
    assert "ERROR" not in restore(empty, release.dumps / "faulty", option)
    check_faults_are_gone(empty)
