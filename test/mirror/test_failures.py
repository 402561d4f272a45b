"""Refusals, rights, failures, and the end of a mirror."""

import pytest

from mirror.tables import AUDIT, COPY, create_view, failure, internal_positions, operations, settle, start, status
from operations.database import fails, wait_until

TRIGGER = """CREATE TRIGGER t AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON {table} WHEN (ivm.is_mirror_of('v'))
             EXECUTE FUNCTION ivm.note_mirror_write({arguments})"""


def test_refusals(db):
    start(db)
    create_view(db, "SELECT id, customer, amount FROM copy", name="above")
    db.execute("""CREATE TABLE narrow (id int); CREATE TABLE odd (id int, customer date, amount int);
        CREATE TEMP TABLE brief (LIKE copy); CREATE UNLOGGED TABLE frail (LIKE copy); CREATE TABLE fine (LIKE copy);
        CREATE TABLE computed (id int, customer int, amount int GENERATED ALWAYS AS (id) STORED);
        CREATE TABLE child () INHERITS (fine)""")
    for arguments, sqlstate, message in [
            ("'v', 'narrow'", "42703", 'no column "customer"'), ("'v', 'odd'", "42804", "cannot be assigned to date"),
            ("'v', 'above'", "42809", "not a table"), ("'v', 'brief'", "42809", "temporary"),
            ("'v', 'frail'", "42809", "unlogged"), ("'v', 'child'", "42809", "child of"),
            ("'v', 'computed'", "428C9", "generated"), ("'v', 'sale'", "42P19", "depends on"),
            ("'above', 'sale'", "42P19", "depends on"), ("'v', 'copy'", "42710", "a mirror already"),
            ("'sale', 'fine'", "42809", "not an incremental view"), ("'v', 1", "42704", "does not exist"),
            ("NULL, 'fine'", "22004", "null"), ("'v', NULL", "22004", "null"), ("'v', 'fine', NULL", "22004", "null"),
            ("'v', 'fine', '-1 s'", "22023", "between zero")]:
        with fails(sqlstate, message):
            db.execute(f"SELECT ivm.mirror({arguments})")
    with fails("42809", "not a mirror"):
        db.execute("SELECT ivm.unmirror('fine')")
    with fails("42P17", "only for the trigger of a mirror"):
        db.execute(TRIGGER.format(table="fine", arguments="'soon', '', '3'"))
    with fails("42710", "a mirror already"):
        db.execute(TRIGGER.format(table="copy", arguments="'0', '', '3'"))


def test_rights_and_row_security(db):
    create_view(db)
    alice, bob = db.session("alice"), db.session("bob")
    alice.execute(f"""{COPY}; {AUDIT}; GRANT ALL ON copy TO bob;
        ALTER TABLE copy ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY few ON copy FOR SELECT USING (id < 3);
        CREATE CONSTRAINT TRIGGER late AFTER DELETE ON copy INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION audit()""")
    db.execute("GRANT SELECT ON v TO bob")
    for session, sql, message in [(alice, "SELECT ivm.mirror('v', 'copy')", "permission denied"),
                                  (alice, TRIGGER.format(table="copy", arguments="0, '', 3"), "permission denied"),
                                  (db, "SELECT ivm.mirror('v', 'copy')", "owner lacks the SELECT"),
                                  (bob, "SELECT ivm.mirror('v', 'copy')", "must be owner"),
                                  (bob, TRIGGER.format(table="copy", arguments="0, '', 3"), "must be owner")]:
        with fails("42501", message):
            session.execute(sql)
    db.execute("GRANT SELECT ON v TO alice")
    alice.execute("SELECT ivm.mirror('v', 'copy', '0')")
    with fails("42501", "must be owner"):
        bob.execute("SELECT ivm.unmirror('copy')")
    settle(db)
    assert alice.value("SELECT count(*) FROM copy") == 2

    db.execute("REVOKE SELECT ON v FROM alice; DELETE FROM sale WHERE id = 50")
    assert "owner lacks the SELECT" in failure(db)
    assert "owner lacks the SELECT" in status(alice, "error")
    assert status(bob, "error") == "only the table's owner can see the message"
    db.execute("GRANT SELECT ON v TO alice")
    settle(db)
    assert db.execute("SELECT DISTINCT role FROM audit") == [("alice",)]
    assert operations(db) == {"INSERT": 100, "DELETE": 2}


def test_a_failing_mirror_stops_no_writer_and_no_other_mirror(db, method):
    start(db, "CREATE TABLE copy (customer int PRIMARY KEY, amount int CHECK (amount > 0))",
          "SELECT customer, amount FROM sale WHERE id <= 10 OR id = 200", method)
    db.execute("CREATE TABLE other (customer int, amount int); SELECT ivm.mirror('v', 'other', '0')")
    db.execute("UPDATE sale SET amount = -1 WHERE id = 1")
    assert "check constraint" in failure(db)
    db.execute("UPDATE sale SET amount = 5 WHERE id = 1; INSERT INTO sale VALUES (200, 2, 6)")
    wait_until(lambda: "several rows for one primary key" in status(db, "error"))
    settle(db, table="other")
    assert status(db, "backlog") > 0 and not operations(db)
    db.execute("DELETE FROM sale WHERE id = 1")
    settle(db)
    assert operations(db) == {"UPDATE": 1}
    assert status(db, "error") is None


def test_triggers_that_skip_rows_or_defer_constraints_fail_the_mirror(db):
    start(db)
    function = "CREATE OR REPLACE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {} END $$"
    db.execute(function.format("RETURN NULL;") + """;
        CREATE TRIGGER meddle BEFORE DELETE ON copy FOR EACH ROW EXECUTE FUNCTION meddle();
        CREATE CONSTRAINT TRIGGER late AFTER DELETE ON copy DEFERRABLE FOR EACH ROW EXECUTE FUNCTION audit();
        DELETE FROM sale WHERE id = 1""")
    assert "has skipped a row" in failure(db)
    db.execute(function.format("SET CONSTRAINTS ALL DEFERRED; RETURN old;"))
    wait_until(lambda: "cannot fire deferred trigger" in status(db, "error"))
    db.execute(function.format("PERFORM ivm.unmirror('copy'); RETURN old;"))
    wait_until(lambda: "cannot fire deferred trigger" not in status(db, "error"))
    db.execute("DROP TRIGGER meddle ON copy")
    settle(db)


@pytest.mark.parametrize("meddling", [
    "DELETE FROM copy WHERE id = 9", "INSERT INTO copy VALUES (999)",
    "IF pg_trigger_depth() = 1 THEN UPDATE copy SET amount = -1 WHERE id = 9; END IF"])
def test_a_trigger_that_writes_the_views_rows_fails_the_mirror(db, meddling):
    start(db)
    db.execute(f"""
        CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {meddling}; RETURN NULL; END $$;
        CREATE TRIGGER meddle AFTER UPDATE ON copy FOR EACH STATEMENT EXECUTE FUNCTION meddle();
        UPDATE sale SET amount = 0 WHERE id = 1""")
    assert 'a trigger of mirror "copy" runs INSERT or DELETE on it, or an UPDATE' in failure(db)
    db.execute("DROP TRIGGER meddle ON copy")
    settle(db)


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_triggers_may_set_only_the_extra_columns(db, key):
    start(db, f"CREATE TABLE copy (id int {key}, customer int, amount int, touched int, counted int)")
    function = "CREATE OR REPLACE FUNCTION {}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {}; RETURN new; END $$"
    db.execute(function.format("touch", "new.touched = 1"))
    db.execute(function.format("tally", "UPDATE copy SET counted = 1 WHERE id = new.id"))
    db.execute("""CREATE TRIGGER touch BEFORE INSERT OR UPDATE ON copy FOR EACH ROW EXECUTE FUNCTION touch();
                  CREATE TRIGGER tally AFTER INSERT ON copy FOR EACH ROW EXECUTE FUNCTION tally();
                  INSERT INTO sale VALUES (200, 1, NULL); UPDATE sale SET amount = 0 WHERE id < 3;
                  DELETE FROM sale WHERE id = 7""")
    settle(db)
    assert db.execute("SELECT touched, counted FROM copy WHERE id = 200") == [(1, 1)]
    db.execute(function.format("touch", "new.amount = 5"))
    db.execute("UPDATE sale SET amount = 1 WHERE id = 9")
    assert 'a trigger of mirror "copy" changes its column amount' in failure(db)


def test_a_suspended_view_makes_the_mirror_wait(db):
    start(db)
    db.execute("ALTER TABLE sale DISABLE TRIGGER ALL; DELETE FROM sale WHERE id = 1")
    assert status(db, "state || ': ' || error") == "waiting: the view is suspended"
    db.execute("ALTER TABLE sale ENABLE TRIGGER ALL")
    settle(db)
    assert operations(db) == {"DELETE": 1}


def test_the_first_sync_stops_no_writer(db, method):
    create_view(db, method=method)
    db.execute(f"""{COPY}; CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          WHILE NOT pg_try_advisory_xact_lock(1) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NULL; END $$;
        CREATE TRIGGER pause AFTER INSERT ON copy EXECUTE FUNCTION pause(); SELECT pg_advisory_lock(1)""")
    starter = db.session()
    starter.execute("BEGIN; SELECT ivm.mirror('v', 'copy', '0')")
    db.execute("DELETE FROM sale WHERE id = 1")
    starter.execute("COMMIT")
    wait_until(lambda: db.execute("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
    db.execute("DELETE FROM sale WHERE id = 2")
    assert status(db, "state") == "syncing"
    db.execute("SELECT pg_advisory_unlock(1)")
    settle(db)


def test_each_way_to_end_a_mirror_leaves_the_rows_and_no_position(db):
    db.execute(COPY)
    create_view(db)
    for end in ("SELECT ivm.unmirror('copy')", "DROP TRIGGER ivm_mirror ON copy",
                "ALTER MATERIALIZED VIEW v SET ACCESS METHOD heap",
                "CREATE OR REPLACE TRIGGER ivm_mirror BEFORE UPDATE ON copy FOR EACH ROW "
                "EXECUTE FUNCTION suppress_redundant_updates_trigger(); DROP TRIGGER ivm_mirror ON copy",
                "DROP MATERIALIZED VIEW v"):
        db.execute("ALTER MATERIALIZED VIEW v SET ACCESS METHOD incremental; SELECT ivm.mirror('v', 'copy', '0')")
        settle(db)
        db.execute(f"UPDATE copy SET amount = amount; {end}")
        assert db.execute("SELECT FROM ivm.mirrors UNION ALL SELECT FROM pg_trigger WHERE tgname = 'ivm_mirror'") == []
        wait_until(lambda: internal_positions(db) == 0)
        assert db.value("SELECT count(*) FROM copy") == 100
    create_view(db)
    db.execute("SELECT ivm.mirror('v', 'copy'); DROP TABLE copy")
    assert internal_positions(db) == 0
    db.execute(f"{COPY}; SELECT ivm.mirror('v', 'copy')")
    db.execute("DROP EXTENSION ivm CASCADE; INSERT INTO copy VALUES (0)")


def test_a_foreign_key_that_cascades_within_the_table_is_refused(db):
    db.create("tree", "SELECT id, spare AS parent FROM customer")
    db.execute("CREATE TABLE nodes (id int PRIMARY KEY, parent int REFERENCES nodes ON DELETE CASCADE)")
    with fails("42P16", "would change other rows"):
        db.execute("SELECT ivm.mirror('tree', 'nodes')")


def test_so_is_one_that_comes_back_through_another_table(db):
    start(db)
    db.execute("""CREATE TABLE team (id int PRIMARY KEY, leader int); INSERT INTO team SELECT id, id FROM customer;
                  ALTER TABLE copy ADD FOREIGN KEY (customer) REFERENCES team ON DELETE CASCADE""")
    settle(db)
    db.execute("ALTER TABLE team ADD FOREIGN KEY (leader) REFERENCES copy ON DELETE CASCADE")
    db.execute("DELETE FROM sale WHERE id = 3")
    assert "would change other rows" in failure(db)
    assert db.value("SELECT count(*) FROM copy") == 100


def test_a_table_with_a_rule_is_refused(db):
    create_view(db)
    db.execute(COPY + "; CREATE RULE r AS ON UPDATE TO copy DO ALSO NOTIFY changed")
    with fails("42809", "the table has a rule"):
        db.execute("SELECT ivm.mirror('v', 'copy')")


def test_another_roles_cast_is_not_run(db):
    db.session("alice").execute("""
        CREATE TYPE own AS ENUM ('one'); CREATE TABLE t (x own);
        CREATE FUNCTION number(own) RETURNS int IMMUTABLE RETURN 1;
        CREATE CAST (own AS int) WITH FUNCTION number AS IMPLICIT;
        CREATE MATERIALIZED VIEW hers USING incremental AS TABLE t""")
    db.execute("CREATE TABLE numbers (x int)")
    with fails("42501", 'which belongs to role "alice"'):
        db.execute("SELECT ivm.mirror('hers', 'numbers')")
