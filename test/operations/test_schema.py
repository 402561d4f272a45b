"""Schema changes, as a session that has already cached its plans sees them."""

import pytest

from operations.database import TRADE, fails


@pytest.mark.parametrize("command", [
    "ALTER TABLE sale ADD extra int DEFAULT 1",
    "ALTER TABLE sale ADD extra float DEFAULT random()",
    "ALTER TABLE customer ALTER spare TYPE text",
    "ALTER TABLE sale DROP note",
    "ALTER TABLE customer DROP CONSTRAINT customer_pkey; INSERT INTO customer VALUES (2, 'twin')",
    "VACUUM FULL",
    "CLUSTER sale USING sale_pkey",
    "REINDEX SCHEMA public",
    "REINDEX TABLE CONCURRENTLY v",
    "CREATE UNIQUE INDEX CONCURRENTLY ON v (region)",
    "ALTER MATERIALIZED VIEW v RENAME total TO amount",
    "ALTER MATERIALIZED VIEW v RENAME TO w",
    "CREATE SCHEMA reports; ALTER MATERIALIZED VIEW v SET SCHEMA reports",
    "ALTER TABLE sale OWNER TO alice; ALTER TABLE customer OWNER TO alice; ALTER MATERIALIZED VIEW v OWNER TO alice",
])
def test_other_sessions_follow(shop, other, command):
    for part in command.split(";"):
        shop.execute(part)
    other.execute(TRADE)
    shop.check()
    assert shop.value("SELECT count(DISTINCT (relowner, relnamespace)) FROM pg_class "
                      "WHERE relkind = 'm' AND relnamespace <> 'ivm'::regnamespace") == 1


def test_renamed_and_moved_tables(shop, other):
    shop.execute("""CREATE SCHEMA old; ALTER TABLE sale SET SCHEMA old; ALTER TABLE old.sale RENAME amount TO cents;
                    ALTER TABLE customer RENAME TO client; CREATE TABLE sale (id int, customer int, amount int)""")
    other.execute("UPDATE client SET region = 'x' WHERE id < 4; DELETE FROM old.sale WHERE cents > 90")
    shop.check()
    assert shop.status("v", "rebuilds") == 0


def test_change_between_a_write_and_its_commit(shop, other):
    other.execute("BEGIN; UPDATE sale SET amount = amount + 1")
    shop.execute("ALTER MATERIALIZED VIEW v RENAME total TO sum; ALTER TABLE customer RENAME region TO area")
    other.execute("ALTER TABLE sale DROP note, ADD fresh int; DELETE FROM sale WHERE id < 9; COMMIT")
    shop.check()


def test_a_dropped_key_is_no_longer_relied_on(shop, other):
    shop.create("w", "SELECT s.id, region FROM sale s LEFT JOIN customer c ON c.id = s.customer")
    other.execute(TRADE)
    shop.execute("ALTER TABLE customer DROP CONSTRAINT customer_pkey")
    for command in "INSERT INTO customer VALUES (2, 'twin')", "DELETE FROM customer WHERE region = 'twin'":
        other.execute(command)
        shop.check()


@pytest.mark.parametrize("change", [
    "DROP MATERIALIZED VIEW w", "DROP VIEW plain CASCADE", "CREATE OR REPLACE VIEW plain AS SELECT id FROM customer"])
@pytest.mark.parametrize("begin, undo", [
    ("BEGIN", ["ROLLBACK"]),
    ("BEGIN; SAVEPOINT s", ["ROLLBACK TO s"]),
    ("BEGIN", ["PREPARE TRANSACTION 'undone'", "ROLLBACK PREPARED 'undone'"]),
], ids=["rollback", "savepoint", "prepared"])
def test_a_view_that_a_rollback_brings_back_is_maintained(shop, change, begin, undo):
    shop.execute("CREATE VIEW plain AS SELECT id FROM sale")
    shop.create("w", "TABLE plain")
    fresh = shop.session()
    for command in [begin, change, TRADE, *undo, TRADE, "COMMIT"]:
        fresh.execute(command)
    shop.check()


@pytest.mark.parametrize("mode", ["incremental", "incremental_deferred"])
@pytest.mark.parametrize("change", ["ALTER TYPE pair ADD ATTRIBUTE c int", "ALTER TYPE pair DROP ATTRIBUTE b",
                                    "ALTER TYPE pair DROP ATTRIBUTE b, ADD ATTRIBUTE b int",
                                    "ALTER TABLE crate ADD n int"])
def test_stored_values_of_a_composite_type_that_changes(db, mode, change):
    db.execute("""CREATE TYPE pair AS (a int, b int); CREATE TABLE crate (pairs pair[]);
                  CREATE TABLE t AS SELECT id, ROW(id % 3, id % 2)::pair AS p FROM generate_series(1, 20) id;
                  ALTER TABLE t ADD b crate; UPDATE t SET b.pairs = ARRAY[p]""")
    views = {"plain": "SELECT id, p, b FROM t", "grouped": "SELECT p, b, count(*) FROM t GROUP BY 1, 2",
             "above": "SELECT DISTINCT b FROM grouped"}
    for name, query in views.items():
        db.execute(f"CREATE MATERIALIZED VIEW {name} USING {mode} AS {query}")
    for command in change, "DELETE FROM t WHERE id % 4 > 0":
        db.execute(command)
        db.execute("SELECT ivm.refresh(view) FROM ivm.views")
        db.check()


@pytest.mark.parametrize("change", ["ADD CHECK (VALUE > 0)", "SET NOT NULL"])
def test_backing_tables_let_a_domain_change(db, change):
    db.execute("CREATE DOMAIN size AS int; CREATE TABLE t AS SELECT 1::size AS x")
    db.create("v", "SELECT x, count(*) FROM t GROUP BY x")
    db.execute(f"ALTER DOMAIN size {change}; INSERT INTO t VALUES (2); REFRESH MATERIALIZED VIEW v")
    db.check()


@pytest.mark.parametrize("suspended", [False, True])
@pytest.mark.parametrize("change, message", [
    ("ALTER FUNCTION tax VOLATILE", "volatile function tax"),
    ("CREATE OR REPLACE VIEW taxed AS SELECT (clock_timestamp() IS NULL)::int AS due", "reads the clock"),
    ("ALTER TABLE sale SET UNLOGGED", "unlogged"),
])
def test_a_change_that_the_view_cannot_follow_is_refused(shop, change, message, suspended):
    shop.execute("""CREATE FUNCTION tax(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
                    AS 'BEGIN LOOP RETURN $1 / 10; END LOOP; END';
                    CREATE VIEW taxed AS SELECT tax(amount) AS due FROM sale""")
    shop.create("w", "SELECT sum(due) FROM taxed")
    if suspended:
        shop.execute("ALTER TABLE sale DISABLE TRIGGER ALL")
    if suspended and "FUNCTION" in change:
        # A restore needs to accept a function that is not trusted yet, so the view only stays suspended.
        shop.execute(f"{change}; ALTER TABLE sale ENABLE TRIGGER ALL")
        assert message in shop.value("SELECT reason FROM ivm.views WHERE view = 'w'::regclass")
        return
    with fails("0A000", message):
        shop.execute(change)


@pytest.mark.parametrize("damage", ["DROP MATERIALIZED VIEW {part}", "DROP INDEX {part}_rows", "DROP INDEX v_ivm_rows",
                                    "ALTER MATERIALIZED VIEW {part} RENAME hash TO other",
                                    "ALTER MATERIALIZED VIEW {part} OWNER TO alice",
                                    "REFRESH MATERIALIZED VIEW {part}"])
def test_backing_tables_are_repaired(shop, other, damage):
    part = shop.value("SELECT max(matviewname::text) FROM pg_matviews")
    shop.execute(damage.format(part="ivm." + part))
    shop.check()
    other.execute(TRADE)
    shop.check()
    assert shop.execute("SELECT matviewowner FROM pg_matviews WHERE matviewname = %s", [part]) == [("postgres",)]
