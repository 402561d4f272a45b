"""Every form of DROP leaves nothing behind."""

import pytest

from operations.database import BY_REGION, SHOP, TRADE, fails


@pytest.mark.parametrize("suspended", [False, True])
@pytest.mark.parametrize("command", [
    "DROP MATERIALIZED VIEW reports.v CASCADE",
    "DROP MATERIALIZED VIEW reports.v, reports.above",
    "DROP TABLE customer CASCADE",
    "DROP VIEW plain CASCADE",
    "ALTER TABLE customer DROP region CASCADE",
    "DROP FUNCTION tax CASCADE",
    "DROP TYPE cents CASCADE",
    "DROP SCHEMA reports CASCADE",
    "DROP OWNED BY alice",
    "DROP EXTENSION ivm CASCADE",
    "DROP EXTENSION ivm CASCADE; CREATE FUNCTION f() RETURNS int RETURN 1; CREATE EXTENSION ivm",
])
def test_nothing_is_left(db, command, suspended):
    db.execute(SHOP + """
        CREATE DOMAIN cents AS int;
        CREATE FUNCTION tax(int) RETURNS int IMMUTABLE RETURN $1 / 10;
        CREATE VIEW plain AS SELECT customer, tax(amount)::cents AS due FROM sale;
        GRANT SELECT, TRIGGER ON sale, customer, plain TO alice;
        CREATE SCHEMA reports AUTHORIZATION alice""")
    alice, writer = db.session("alice"), db.session()
    db.create("reports.v", "SELECT region, due, count(*) FROM plain JOIN customer ON id = customer GROUP BY 1, 2",
              alice)
    db.create("reports.above", "SELECT max(count) FROM reports.v", alice)
    writer.execute(TRADE)
    if suspended:
        db.execute("ALTER TABLE sale DISABLE TRIGGER ALL")
    assert db.leftovers()
    db.execute("BEGIN; UPDATE sale SET amount = 1 WHERE id = 1;" + command + "; COMMIT")
    assert db.leftovers() == []
    writer.execute("DELETE FROM sale")


def test_triggers_stay_for_the_remaining_view(shop):
    shop.create("w", "SELECT sum(amount) FROM sale")
    shop.execute("DROP MATERIALIZED VIEW v")
    shop.execute(TRADE)
    shop.check()
    assert shop.execute("SELECT DISTINCT tgrelid::regclass::text FROM pg_trigger") == [("sale",)]


def test_a_rolled_back_drop(shop):
    shop.execute(f"BEGIN; {TRADE} SAVEPOINT s; DROP EXTENSION ivm CASCADE; ROLLBACK TO s; {TRADE} COMMIT")
    shop.check()


def test_the_extension_is_not_dropped_from_under_a_view(shop):
    with fails("2BP01", "materialized view v depends on"):
        shop.execute("DROP EXTENSION ivm")


def test_conversion_to_an_ordinary_view(shop):
    shop.execute("ALTER MATERIALIZED VIEW v SET ACCESS METHOD heap")
    assert shop.leftovers() == ["v"]
    shop.check("v")


def test_the_last_two_views_dropped_at_once(shop):
    shop.create("w", BY_REGION)
    first, second = shop.session(), shop.session()
    first.execute("BEGIN; DROP MATERIALIZED VIEW v")
    dropping = shop.start_blocked(second, "DROP MATERIALIZED VIEW w")
    first.execute("COMMIT")
    dropping.result()
    assert shop.leftovers() == []
