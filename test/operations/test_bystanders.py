"""A role without rights on a table can neither read it through a view nor get in the way of its users."""

import pytest

from operations.database import BY_REGION, TRADE, fails, wait_until

UNPOPULATED = "CREATE MATERIALIZED VIEW {} USING incremental AS SELECT id FROM sale WITH NO DATA"


@pytest.mark.parametrize("method", ["incremental", "incremental_deferred"])
def test_a_preview_after_the_owner_has_lost_a_right(shop, method):
    shop.execute("GRANT SELECT, TRIGGER ON sale TO alice; GRANT alice TO bob")
    bob = shop.session("bob")
    bob.execute(f"""CREATE TABLE pick (id int PRIMARY KEY);
                    CREATE MATERIALIZED VIEW picked USING {method}
                      AS SELECT id, amount FROM pick JOIN sale USING (id)""")
    preview = "SELECT FROM ivm.preview(NULL::picked, '{+public.pick(id=1)}')"
    assert len(bob.execute(preview)) == 1
    shop.execute("REVOKE alice FROM bob")
    with fails("42501", "permission denied"):
        bob.execute(preview)


def test_a_right_that_came_with_owning_the_database(shop):
    shop.execute(f"GRANT SELECT, TRIGGER ON sale TO pg_database_owner; ALTER DATABASE {shop.name} OWNER TO bob")
    bob = shop.session("bob")
    bob.execute("CREATE TABLE pick (id int PRIMARY KEY)")
    shop.create("picked", "SELECT id, amount FROM pick JOIN sale USING (id)", bob)
    bob.execute("INSERT INTO pick VALUES (1)")
    shop.execute(f"ALTER DATABASE {shop.name} OWNER TO CURRENT_USER")
    bob.execute("INSERT INTO pick VALUES (2)")
    assert shop.status("picked", "state") == "suspended"


def test_unpopulated_views_use_no_slots(shop):
    bob = shop.session("bob")
    for name in "abc":
        bob.execute(UNPOPULATED.format(name))
    shop.execute("SET ivm.max_views_per_table = 2")
    shop.create("second", BY_REGION)
    shop.execute(UNPOPULATED.format("third"))
    with fails("53400", "cannot have more than 2"):
        shop.execute("REFRESH MATERIALIZED VIEW third")


@pytest.fixture
def suspended(shop):
    """Bob's view is the last on the table, and he has lost his rights."""
    shop.execute("DROP MATERIALIZED VIEW v; GRANT SELECT, TRIGGER ON sale TO bob")
    shop.bob = shop.session("bob")
    shop.create("his", "SELECT sum(amount) FROM sale", shop.bob)
    shop.execute("REVOKE ALL ON sale FROM bob; SET lock_timeout = '2s'")
    return shop


@pytest.mark.parametrize("command", [
    "DROP MATERIALIZED VIEW his",
    "DROP OWNED BY bob",
    "REFRESH MATERIALIZED VIEW his WITH NO DATA",
    "ALTER MATERIALIZED VIEW his SET ACCESS METHOD heap",
])
def test_an_open_drop_of_a_suspended_view_stalls_nobody(suspended, command):
    suspended.bob.execute(f"BEGIN; {command}")
    suspended.execute(TRADE)
    suspended.bob.execute("COMMIT")
    assert suspended.execute("SELECT FROM pg_trigger WHERE tgname LIKE 'ivm%'") == []


def test_the_drop_does_not_queue_for_a_table_in_use(suspended):
    suspended.execute("BEGIN; TABLE sale")
    suspended.bob.execute("DROP MATERIALIZED VIEW his")
    suspended.execute(f"{TRADE} COMMIT")


def test_the_drops_commit_does_not_wait_for_a_locked_table(suspended):
    suspended.bob.execute("BEGIN; DROP MATERIALIZED VIEW his")
    suspended.execute("BEGIN; LOCK sale")
    suspended.bob.execute("SET lock_timeout = '2s'; COMMIT")
    assert suspended.value("SELECT to_regclass('his')") is None


def test_a_lock_on_a_suspended_view_does_not_stall_the_tables_owner(suspended):
    suspended.bob.execute("BEGIN; ALTER MATERIALIZED VIEW his RENAME TO held")
    suspended.execute("ALTER TABLE sale SET (fillfactor = 90)")
    assert suspended.status("his", "state") == "suspended"


def test_a_preview_that_runs_the_callers_trigger_holds_up_no_deferred_view(shop):
    shop.execute(f"""CREATE MATERIALIZED VIEW d USING incremental_deferred AS {BY_REGION};
                     SELECT ivm.set_lag('d', NULL); GRANT SELECT ON d TO bob; SELECT pg_advisory_lock(1)""")
    shop.execute(TRADE)
    bob = shop.session("bob")
    bob.execute("""CREATE TABLE trap (id int PRIMARY KEY);
                   CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
                     AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
                   CREATE TRIGGER linger BEFORE INSERT ON trap FOR EACH ROW EXECUTE FUNCTION linger()""")
    previewing = shop.start_blocked(bob, "SELECT FROM ivm.preview(NULL::d, '{+public.trap(id=1)}')")
    shop.execute("SET lock_timeout = '2s'; SELECT ivm.refresh('d'); SELECT pg_advisory_unlock(1)")
    wait_until(previewing.done)
    assert previewing.result() == []
    shop.check()
