"""The statements that hints suggest can be pasted, and cure the error. Every name here needs quotes."""
import re

import psycopg2
import pytest

VIEW = '"My Shop"."Net Total"'
STATEMENT = re.compile(r"[Rr]un ((?:GRANT|ALTER|REFRESH) .*?)\.(?: |$)")


@pytest.fixture
def shop(db):
    db.execute(f"""
        CREATE SCHEMA "My Shop"; CREATE SCHEMA "Tax Law";
        CREATE TABLE "My Shop"."Sale" (amount int); INSERT INTO "My Shop"."Sale" VALUES (10);
        CREATE FUNCTION "Tax Law"."Net"(int) RETURNS int IMMUTABLE RETURN $1 - 1;
        GRANT ALL ON SCHEMA "My Shop", "Tax Law" TO bob; GRANT ALL ON "My Shop"."Sale" TO bob;
        SET ROLE bob;
        CREATE MATERIALIZED VIEW {VIEW} USING incremental AS SELECT sum("Tax Law"."Net"(amount)) FROM "My Shop"."Sale";
        RESET ROLE""")
    return db


def suggestion(db, failing):
    """The first statement in the hint of the error that `failing` raises."""
    with pytest.raises(psycopg2.Error) as caught:
        db.execute(failing)
    return STATEMENT.search(caught.value.diag.message_hint)[1]


@pytest.mark.parametrize("obstacle, command", [
    ('REVOKE TRIGGER ON "My Shop"."Sale" FROM bob', "GRANT TRIGGER"),
    ('REVOKE USAGE ON SCHEMA "Tax Law" FROM bob', "GRANT USAGE"),
    ('REVOKE EXECUTE ON FUNCTION "Tax Law"."Net" FROM PUBLIC', "GRANT EXECUTE"),
    ('ALTER TABLE "My Shop"."Sale" DISABLE TRIGGER ALL', "ALTER TABLE"),
    ('DROP TRIGGER ivm_capture_truncate ON "My Shop"."Sale"', "REFRESH"),
])
def test_the_hint_resumes_a_suspended_view(shop, obstacle, command):
    shop.execute(obstacle)
    shop.execute('INSERT INTO "My Shop"."Sale" VALUES (20)')
    statement = suggestion(shop, f"TABLE {VIEW}")
    assert statement.startswith(command)
    shop.execute(statement)
    assert shop.value(f"TABLE {VIEW}") == 28


def test_the_hint_resumes_a_view_over_an_unpopulated_one(shop):
    shop.execute(f"CREATE MATERIALIZED VIEW above USING incremental AS TABLE {VIEW}")
    shop.execute(f"REFRESH MATERIALIZED VIEW {VIEW} WITH NO DATA")
    shop.execute(suggestion(shop, "TABLE above"))
    assert shop.value("TABLE above") == 9


@pytest.mark.parametrize("remedy", [r"run (ALTER FUNCTION .*? IMMUTABLE)", r"run (SET .*?) before"])
def test_either_hint_admits_a_function(shop, remedy):
    shop.execute("""
        CREATE FUNCTION "Tax Law"."Bob's"(int, varchar) RETURNS int LANGUAGE plpgsql
            AS 'BEGIN LOOP RETURN $1; END LOOP; END';
        CREATE FUNCTION "Tax Law"."Half"(int) RETURNS int STABLE LANGUAGE plpgsql
            AS 'BEGIN LOOP RETURN $1 / 2; END LOOP; END'""")
    create = """CREATE MATERIALIZED VIEW v USING incremental AS
                SELECT "Tax Law"."Half"("Tax Law"."Bob's"(amount, 'x')) FROM "My Shop"."Sale" """
    for _ in range(2):
        with pytest.raises(psycopg2.errors.FeatureNotSupported) as caught:
            shop.execute(create)
        shop.execute(re.search(remedy, caught.value.diag.message_hint)[1])
    shop.execute(create)
    assert shop.value("TABLE v") == 5


def test_the_hint_makes_a_view_deferred(shop):
    set_lag = f"SELECT ivm.set_lag('{VIEW}', NULL)"
    shop.execute(suggestion(shop, set_lag))
    shop.execute(set_lag)
    assert shop.value("SELECT mode FROM ivm.views") == "deferred"
