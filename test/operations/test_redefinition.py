"""Changes to what a view's query means, while the query and the rows of its tables stay as they are."""

import os
import re
from pathlib import Path

import pytest

from operations.database import TRADE

# The server records no dependency for a body that is a string.
NESTED_FUNCTIONS = """
CREATE SCHEMA rates; CREATE FUNCTION rates.rate() RETURNS int IMMUTABLE RETURN 10;
CREATE FUNCTION tax(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 / rates.rate()';
CREATE FUNCTION gross(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 + TAX($1); END'
"""
MOOD = "CREATE TYPE mood AS ENUM ('low', 'high'); ALTER TABLE sale ADD mood mood DEFAULT 'low';"
AS_JSON = """CREATE FUNCTION as_json(mood) RETURNS json IMMUTABLE RETURN '1'::json;
             CREATE CAST (mood AS json) WITH FUNCTION as_json"""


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


def test_a_function_that_a_view_cannot_reach_rebuilds_nothing(shop):
    shop.execute(NESTED_FUNCTIONS)
    shop.create("w", "SELECT sum(gross(amount)) FROM sale")
    shop.execute("""CREATE SCHEMA elsewhere; CREATE FUNCTION elsewhere.tax(int) RETURNS int RETURN 1;
                    CREATE FUNCTION ta(int) RETURNS int RETURN 1; DROP FUNCTION elsewhere.tax;
                    ALTER FUNCTION gross RENAME TO total; ALTER FUNCTION total SET SCHEMA elsewhere""")
    assert shop.status("w", "runs") == 1


MANY = "".join(f"CREATE OR REPLACE FUNCTION f{i}(int) RETURNS int IMMUTABLE RETURN $1 + {{0}};" for i in range(5))
SUMMED = "SELECT customer, sum(f0(f1(f2(f3(f4(amount)))))) FROM sale GROUP BY 1"


@pytest.fixture
def layered(shop):
    """A view that calls five functions, one above it, and a deferred one that is refreshed by hand."""
    shop.execute(MANY.format(1))
    shop.create("w", SUMMED)
    shop.create("above", "SELECT max(sum) FROM w")
    shop.execute(f"CREATE MATERIALIZED VIEW later USING incremental_deferred AS {SUMMED};"
                 "SELECT ivm.set_lag('later', NULL)")
    return shop


def rebuilds(db):
    return dict(db.execute("SELECT view::text, rebuilds FROM ivm.views WHERE rebuilds > 0"))


@pytest.mark.parametrize("then", ["SELECT", TRADE, "SELECT ivm.refresh('later')"])
@pytest.mark.parametrize("end", ["COMMIT", "PREPARE TRANSACTION 'migration'"])
def test_a_transaction_rebuilds_a_view_once(layered, other, then, end):
    layered.execute("BEGIN;" + MANY.format(2))
    layered.check("w", "above")
    layered.execute(MANY.format(3) + then)
    layered.check("w", "above")
    assert layered.execute("SELECT ivm.verify('w') UNION ALL SELECT ivm.verify('above')") == []
    layered.execute(end)
    if end != "COMMIT":
        layered.execute("COMMIT PREPARED 'migration'")
    layered.check()
    other.execute(TRADE + "SELECT ivm.refresh('later')")
    layered.check()
    assert rebuilds(layered) == {"w": 1, "later": 1}


def test_a_change_that_is_rolled_back_rebuilds_nothing(layered):
    layered.execute(f"BEGIN; SAVEPOINT s; {MANY.format(2)} ROLLBACK TO s; {TRADE} COMMIT; SELECT ivm.refresh('later')")
    layered.check()
    assert rebuilds(layered) == {}


def test_a_writer_commits_behind_a_migration(layered, other):
    migration = layered.session()
    other.execute("BEGIN;" + TRADE)
    migration.execute("BEGIN;" + MANY.format(2))
    commit = layered.start_blocked(other, "COMMIT")
    migration.execute("COMMIT")
    commit.result()
    layered.execute("SELECT ivm.refresh('later')")
    layered.check()


def test_a_view_that_stops_being_incremental_has_the_new_rows(layered):
    layered.execute(f"DROP MATERIALIZED VIEW above; {MANY.format(2)} ALTER MATERIALIZED VIEW w SET ACCESS METHOD heap")
    layered.check("w")


def test_the_same_definitions_again_rebuild_nothing(shop):
    definitions = NESTED_FUNCTIONS.replace("SCHEMA", "SCHEMA IF NOT EXISTS") + """;
        CREATE FUNCTION step(a int, b int, c int DEFAULT 1) RETURNS int IMMUTABLE BEGIN ATOMIC SELECT a + b * c; END;
        CREATE AGGREGATE fold(int) (SFUNC = int4pl, STYPE = int, INITCOND = 0);
        CREATE VIEW large AS SELECT gross(step(id, amount)) AS x FROM sale WHERE amount > 50"""
    shop.execute(definitions)
    shop.create("w", "SELECT x % 2 AS odd, fold(x) FROM large GROUP BY 1")
    shop.execute(re.sub("CREATE (?!SCHEMA)", "CREATE OR REPLACE ", definitions) + "; ALTER FUNCTION tax COST 5")
    assert shop.status("w", "runs") == 1
    shop.execute("CREATE OR REPLACE AGGREGATE fold(int) (SFUNC = int4pl, STYPE = int, INITCOND = 1)")
    shop.check()


@pytest.mark.skipif("IVM_BINDIR" not in os.environ, reason="adds a file to the installation, so it needs a private one")
def test_the_update_of_an_extension_rebuilds_a_view_once(db):
    """The script declares each C function as it was, but the library may be another."""
    db.execute("CREATE EXTENSION hstore VERSION '1.4'; CREATE TABLE t AS SELECT 'a=>1'::hstore AS h")
    db.create("w", "SELECT h -> 'a' AS a, akeys(h), h || h AS twice, count(*) FROM t GROUP BY h")
    script = Path(db.run("pg_config", "--sharedir").stdout.strip()) / "extension" / "hstore--1.4--again.sql"
    script.write_text("".join(f"{definition};" for (definition,) in db.execute(
        "SELECT pg_get_functiondef(oid) FROM pg_proc WHERE probin ~ 'hstore'")))
    script.chmod(0o644)
    try:
        db.execute("ALTER EXTENSION hstore UPDATE TO again")
    finally:
        script.unlink()
    assert rebuilds(db) == {"w": 1}
    db.execute("INSERT INTO t VALUES ('a=>2')")
    db.check()


def test_a_new_expression_for_a_generated_column(shop):
    if shop.value("SELECT current_setting('server_version_num')::int") < 170000:
        pytest.skip("not applicable: SET EXPRESSION came with PostgreSQL 17")
    shop.execute("ALTER TABLE sale ADD gross int GENERATED ALWAYS AS (amount * 2) STORED")
    shop.create("w", "SELECT sum(gross) FROM sale")
    shop.execute("ALTER TABLE sale ALTER gross SET EXPRESSION AS (amount * 3)")
    shop.check()
