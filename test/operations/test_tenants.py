"""The recipe of docs/tenants.md, with tenants that log in as themselves."""

import pytest

from docs.pages import blocks
from operations.database import fails

SCHEMA, RECIPE, _, DEFERRAL = blocks("docs/tenants.md", "sql")
ORDER = "INSERT INTO orders (product, amount) VALUES (%s, %s)"
LEAK = """CREATE FUNCTION leak(text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE COST 0.0001
          AS $$ BEGIN RAISE NOTICE 'saw %', $1; RETURN true; END $$"""


@pytest.fixture
def tenants(db):
    """The owner is an ordinary role too. Alice has 1 tea, and Bob has 100 and a secret."""
    owner, alice, bob = (db.session(role) for role in ("carol", "alice", "bob"))
    owner.execute(SCHEMA + RECIPE)
    alice.execute(f"{ORDER}; {LEAK.replace('%', '%%')}", ["tea", 1])
    bob.execute(f"{ORDER}; {ORDER}", ["tea", 100, "secret", 1])
    # Through the index, the tenant's condition would come first even without a barrier.
    alice.execute("SET enable_indexscan = off; SET enable_bitmapscan = off")
    for session in alice, bob:
        session.execute("SET plan_cache_mode = force_generic_plan; PREPARE mine AS TABLE totals ORDER BY 1")
    return owner, alice, bob


def leaked(session):
    session.connection.notices.clear()
    session.execute("SELECT * FROM totals WHERE leak(product)")
    return {notice.split()[2] for notice in session.connection.notices}


def test_the_notice_is_only_for_tables_with_row_security(db):
    session = db.session("carol")
    session.execute(SCHEMA + "ALTER TABLE orders DISABLE ROW LEVEL SECURITY")
    db.create("open", "TABLE orders", session)
    [notice] = [text for text in session.connection.notices if "row security" in text]
    assert '"all_totals"' in notice and '"orders"' in notice


def test_immediate(db, tenants):
    owner, alice, bob = tenants
    assert alice.execute("EXECUTE mine") == [("tea", 1)]
    assert leaked(alice) == {"tea"}
    for session, product in (alice, "jam"), (bob, "hidden"):
        session.execute(f"BEGIN; {ORDER}; UPDATE orders SET amount = amount + 1", [product, 5])
    assert alice.execute("EXECUTE mine") == [("jam", 6), ("tea", 2)]
    assert bob.execute("EXECUTE mine") == [("hidden", 6), ("secret", 2), ("tea", 101)]
    bob.execute("COMMIT")
    assert leaked(alice) == {"jam", "tea"}
    alice.execute("ROLLBACK")

    # A snapshot that is older than a refresh runs the view's query.
    alice.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    owner.execute("REFRESH MATERIALIZED VIEW all_totals")
    alice.execute(ORDER, ["oil", 2])
    assert alice.execute("EXECUTE mine") == [("oil", 2), ("tea", 1)]
    assert leaked(alice) == {"oil", "tea"}
    alice.execute("COMMIT")

    owner.execute("ALTER VIEW totals RESET (security_barrier)")
    assert "secret" in leaked(alice)


def test_one_prepared_statement_serves_each_role(db, tenants):
    db.execute("SET ROLE alice; PREPARE mine AS SELECT total FROM totals WHERE product = 'tea'")
    db.execute(f"BEGIN; {ORDER}", ["tea", 2])
    assert db.value("EXECUTE mine") == 3
    db.execute(f"SET ROLE bob; {ORDER}", ["tea", 20])
    assert db.value("EXECUTE mine") == 120
    db.execute("ROLLBACK")
    for source in "{}", "ivm.verify('{}')", "ivm.counts('{}')", "ivm.subscribe('s', '{}')":
        with fails("42501", "all_totals"):
            db.execute("SELECT * FROM " + source.format("all_totals"))


def test_deferred(tenants):
    owner, alice, bob = tenants
    owner.execute(DEFERRAL + "SELECT ivm.set_lag('all_totals', NULL)")
    bob.execute(ORDER, ["hidden", 5])
    alice.execute(f"BEGIN; {ORDER}", ["jam", 5])
    assert alice.execute("EXECUTE mine") == [("tea", 1)]
    alice.execute("SELECT refresh_totals()")
    assert alice.execute("EXECUTE mine") == [("jam", 5), ("tea", 1)]
    assert leaked(alice) == {"jam", "tea"}
    alice.execute("COMMIT")
    assert bob.execute("EXECUTE mine") == [("hidden", 5), ("secret", 1), ("tea", 100)]
