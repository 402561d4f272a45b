"""Changes to what a view's query means, while the query and the rows of its tables stay as they are."""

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


def test_a_new_expression_for_a_generated_column(shop):
    if shop.value("SELECT current_setting('server_version_num')::int") < 170000:
        pytest.skip("not applicable: SET EXPRESSION came with PostgreSQL 17")
    shop.execute("ALTER TABLE sale ADD gross int GENERATED ALWAYS AS (amount * 2) STORED")
    shop.create("w", "SELECT sum(gross) FROM sale")
    shop.execute("ALTER TABLE sale ALTER gross SET EXPRESSION AS (amount * 3)")
    shop.check()
