"""Schema changes, as a session that has already cached its plans sees them."""

import pytest

from operations.database import TRADE, fails

# The server records no dependency for a body that is a string.
NESTED_FUNCTIONS = """
CREATE SCHEMA rates; CREATE FUNCTION rates.rate() RETURNS int IMMUTABLE RETURN 10;
CREATE FUNCTION tax(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 / rates.rate()';
CREATE FUNCTION gross(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 + TAX($1); END'
"""
MOOD = "CREATE TYPE mood AS ENUM ('low', 'high'); ALTER TABLE sale ADD mood mood DEFAULT 'low';"
AS_JSON = """CREATE FUNCTION as_json(mood) RETURNS json IMMUTABLE RETURN '1'::json;
             CREATE CAST (mood AS json) WITH FUNCTION as_json"""


@pytest.fixture
def other(shop):
    session = shop.session()
    session.execute(TRADE)
    return session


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


@pytest.mark.parametrize("setup, query, change", [
    ("CREATE VIEW large AS SELECT id FROM sale WHERE amount > 50", "SELECT id FROM large",
     "CREATE OR REPLACE VIEW large AS SELECT id FROM customer WHERE region LIKE '%+'"),
    ("CREATE FUNCTION tax(int) RETURNS int IMMUTABLE RETURN $1 / 10", "SELECT sum(tax(amount)) FROM sale",
     "CREATE OR REPLACE FUNCTION tax(int) RETURNS int IMMUTABLE RETURN $1 / 5"),
    (MOOD, "SELECT mood::text, count(*) FROM sale WHERE mood < 'high' GROUP BY mood",
     "ALTER TYPE mood RENAME VALUE 'low' TO 'calm'; ALTER TYPE mood RENAME TO temper; "
     "CREATE SCHEMA types; ALTER TYPE temper SET SCHEMA types"),
    ("SELECT", "SELECT to_jsonb(s) FROM sale s", "ALTER TABLE sale ADD extra int DEFAULT 5, DROP note"),
    ("SELECT", "SELECT to_jsonb(s) FROM sale s", "ALTER TABLE sale ADD extra int DEFAULT 5"),
    ("CREATE VIEW plain AS SELECT id FROM sale", "SELECT to_jsonb(p) FROM plain p",
     "CREATE OR REPLACE VIEW plain AS SELECT id, amount FROM sale"),
    ("CREATE VIEW large AS SELECT id FROM sale WHERE amount > 50", "SELECT id FROM large",
     'CREATE OR REPLACE RULE "_RETURN" AS ON SELECT TO large DO INSTEAD SELECT id FROM customer'),
    (NESTED_FUNCTIONS, "SELECT sum(gross(amount)) FROM sale",
     "CREATE OR REPLACE FUNCTION tax(int) RETURNS int IMMUTABLE RETURN $1 / 5"),
    (NESTED_FUNCTIONS, "SELECT sum(gross(amount)) FROM sale",
     "DROP FUNCTION rates.rate; CREATE FUNCTION rates.rate() RETURNS int IMMUTABLE RETURN 2"),
    ("CREATE AGGREGATE fold(int) (SFUNC = int4pl, STYPE = int)", "SELECT customer, fold(amount) FROM sale GROUP BY 1",
     "CREATE OR REPLACE AGGREGATE fold(int) (SFUNC = int4larger, STYPE = int)"),
    ("CREATE TEXT SEARCH DICTIONARY plain (TEMPLATE = simple); CREATE TEXT SEARCH CONFIGURATION words (COPY = simple); "
     "ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING FOR asciiword WITH plain; UPDATE sale SET note = 'the end'",
     "SELECT id, to_tsvector('words', note) FROM sale", "ALTER TEXT SEARCH DICTIONARY plain (STOPWORDS = english)"),
    ("CREATE TEXT SEARCH CONFIGURATION words (COPY = simple); UPDATE sale SET note = 'running'",
     "SELECT id, to_tsvector('words', note) FROM sale",
     "ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING FOR asciiword WITH english_stem"),
    (NESTED_FUNCTIONS + "; CREATE FUNCTION duty(int) RETURNS int IMMUTABLE RETURN $1 / 2",
     "SELECT sum(gross(amount)) FROM sale", "ALTER FUNCTION tax RENAME TO old_tax; ALTER FUNCTION duty RENAME TO tax"),
    (NESTED_FUNCTIONS + "; CREATE FUNCTION tax(bigint) RETURNS int IMMUTABLE RETURN 1",
     "SELECT sum(gross(amount)) FROM sale", "DROP FUNCTION tax(int)"),
    (NESTED_FUNCTIONS + "; CREATE SCHEMA next; CREATE FUNCTION next.rate() RETURNS int IMMUTABLE RETURN 2",
     "SELECT sum(gross(amount)) FROM sale", "ALTER SCHEMA rates RENAME TO past; ALTER SCHEMA next RENAME TO rates"),
    (MOOD + "CREATE FUNCTION word(int) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT enum_first(NULL::mood)::text'",
     "SELECT id, word(id) FROM sale", "ALTER TYPE mood RENAME VALUE 'low' TO 'calm'"),
    (MOOD, "SELECT id, to_jsonb(mood) FROM sale", AS_JSON),
    (MOOD + AS_JSON, "SELECT id, to_jsonb(mood) FROM sale", "DROP CAST (mood AS json)"),
    (MOOD + AS_JSON, "SELECT jsonb_agg(mood) FROM sale",
     "CREATE OR REPLACE FUNCTION as_json(mood) RETURNS json IMMUTABLE RETURN '2'::json"),
])
def test_a_changed_meaning_rebuilds(shop, other, setup, query, change):
    shop.execute(setup)
    shop.create("w", query)
    shop.create("above", "SELECT DISTINCT * FROM w")
    other.execute(TRADE)
    shop.execute(change)
    shop.check()
    other.execute(TRADE)
    shop.check()


@pytest.mark.parametrize("setup, body", [
    ("CREATE OPERATOR ~# (FUNCTION = rates.worth, RIGHTARG = coin)", "RETURN ~# ROW($1)::coin;"),
    ("CREATE CAST (coin AS int) WITH FUNCTION rates.worth AS IMPLICIT", "RETURN 0 + ROW($1)::coin; -- rates\n"),
    ("", "EXECUTE 'SELECT rates.wor' || 'th(ROW($1))' INTO result USING $1; RETURN result;"),
], ids=["operator", "cast", "dynamic"])
def test_a_function_that_a_body_reaches_without_naming_it(shop, setup, body):
    worth = "CREATE OR REPLACE FUNCTION rates.worth(coin) RETURNS int IMMUTABLE RETURN $1.n * {}"
    shop.execute(f"CREATE SCHEMA rates; CREATE TYPE coin AS (n int); {worth.format(2)}; {setup}")
    shop.execute(f"""CREATE FUNCTION price(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
                     AS $$ DECLARE result int; BEGIN {body} END $$""")
    shop.create("w", "SELECT sum(price(amount)) FROM sale")
    shop.execute(worth.format(3))
    assert shop.value("TABLE w") == shop.value("SELECT 3 * sum(amount) FROM sale")


@pytest.mark.parametrize("view_first", [True, False])
def test_sessions_that_have_run_a_body_take_up_a_new_overload(shop, other, view_first):
    shop.execute("""CREATE FUNCTION fee(numeric) RETURNS int IMMUTABLE RETURN 1;
                    CREATE FUNCTION price(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
                    AS 'BEGIN RETURN fee($1); END'""")
    steps = [lambda: shop.create("w", "SELECT DISTINCT price(amount) FROM sale"),
             lambda: shop.execute("CREATE FUNCTION fee(int) RETURNS int IMMUTABLE RETURN 2")]
    for step in steps if view_first else reversed(steps):
        for session in shop, other:
            session.execute(TRADE + "SELECT price(1)")
        step()
    other.execute(TRADE)
    assert shop.execute("TABLE w") == [(2,)]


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


def test_a_function_that_a_view_cannot_reach_rebuilds_nothing(shop):
    shop.execute(NESTED_FUNCTIONS)
    shop.create("w", "SELECT sum(gross(amount)) FROM sale")
    shop.execute("""CREATE SCHEMA elsewhere; CREATE FUNCTION elsewhere.tax(int) RETURNS int RETURN 1;
                    CREATE FUNCTION ta(int) RETURNS int RETURN 1; DROP FUNCTION elsewhere.tax;
                    ALTER FUNCTION gross RENAME TO total; ALTER FUNCTION total SET SCHEMA elsewhere""")
    assert shop.status("w", "runs") == 1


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


def test_a_new_expression_for_a_generated_column(shop):
    if shop.value("SELECT current_setting('server_version_num')::int") < 170000:
        pytest.skip("SET EXPRESSION came with PostgreSQL 17")
    shop.execute("ALTER TABLE sale ADD gross int GENERATED ALWAYS AS (amount * 2) STORED")
    shop.create("w", "SELECT sum(gross) FROM sale")
    shop.execute("ALTER TABLE sale ALTER gross SET EXPRESSION AS (amount * 3)")
    shop.check()


@pytest.mark.parametrize("suspended", [False, True])
@pytest.mark.parametrize("change, message", [
    ("ALTER FUNCTION tax VOLATILE", "volatile function tax"),
    ("CREATE OR REPLACE VIEW taxed AS SELECT (now() IS NULL)::int AS due", "reads the clock"),
    ("ALTER TABLE sale SET UNLOGGED", "unlogged"),
])
def test_a_change_that_the_view_cannot_follow_is_refused(shop, change, message, suspended):
    shop.execute("""CREATE FUNCTION tax(int) RETURNS int IMMUTABLE RETURN $1 / 10;
                    CREATE VIEW taxed AS SELECT tax(amount) AS due FROM sale""")
    shop.create("w", "SELECT sum(due) FROM taxed")
    if suspended:
        shop.execute("ALTER TABLE sale DISABLE TRIGGER ALL")
    with fails("0A000", message):
        shop.execute(change)


@pytest.mark.parametrize("damage", ["DROP MATERIALIZED VIEW {part}", "DROP INDEX {part}_rows", "DROP INDEX v_ivm_rows",
                                    "ALTER MATERIALIZED VIEW {part} RENAME hash TO other",
                                    "ALTER MATERIALIZED VIEW {part} OWNER TO alice",
                                    "REFRESH MATERIALIZED VIEW {part}"])
def test_backing_tables_are_repaired(shop, other, damage):
    part = shop.value("SELECT max(matviewname::text) FROM pg_matviews")
    shop.execute(damage.format(part=part))
    shop.check()
    other.execute(TRADE)
    shop.check()
    assert shop.execute("SELECT matviewowner FROM pg_matviews WHERE matviewname = %s", [part]) == [("postgres",)]
