"""The settings that are meant for clients do not stop the worker, and its death shows in ivm.views."""

import pytest

from deferred.database import GATE
from operations.database import TRADE, wait_until

ERROR = "SELECT error FROM ivm.views WHERE view = %s::regclass"
SLOW = """
CREATE FUNCTION slow(x bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN PERFORM pg_sleep(0.2); RETURN x; END $$"""


def set_for_database(db, setting):
    """The test's own session is already connected, and so is not affected."""
    db.execute(f"ALTER DATABASE {db.value('SELECT current_database()')} SET {setting}")


@pytest.mark.parametrize("setting", [
    "transaction_timeout = '50ms'", "statement_timeout = '50ms'", "default_transaction_read_only = on",
    "default_transaction_isolation = serializable", "role = alice", "quote_all_identifiers = on"])
def test_it_ignores_a_default_for_clients(db, setting):
    if not db.execute("SELECT current_setting(%s, true)", [setting.split()[0]])[0][0]:
        pytest.skip("not applicable: transaction_timeout came with PostgreSQL 17")
    db.execute(SLOW)
    set_for_database(db, setting)
    db.defer("v", "SELECT slow(count(*)), quote_ident(max('a'::text)) FROM sale")
    db.execute("DELETE FROM sale WHERE ctid = (SELECT min(ctid) FROM sale)")
    db.wait_for("v")
    assert db.value(ERROR, ["v"]) is None


def test_exit_on_error_does_not_end_it(db):
    set_for_database(db, "exit_on_error = on")
    db.defer("v", "SELECT 1 / count(*) AS share FROM sale")
    db.execute("DELETE FROM sale")
    wait_until(lambda: db.value(ERROR, ["v"]))
    assert db.value(ERROR, ["v"]) == 'could not maintain incremental view "v": division by zero'


def test_a_fatal_error_is_shown_until_the_view_catches_up(db):
    db.execute(GATE)
    db.defer("v", "SELECT gate(count(*)), sum(amount) FROM sale")
    db.execute("SELECT pg_advisory_lock(1)")
    db.execute(TRADE)
    db.execute("SELECT pg_terminate_backend(%s)", [db.worker_at_gate()])
    wait_until(lambda: db.value(ERROR, ["v"]))
    assert db.value(ERROR, ["v"]).startswith("the ivm worker was terminated: terminating")
    db.execute("SELECT pg_advisory_unlock(1)")
    db.wait_for("v")
    assert db.value(ERROR, ["v"]) is None


def test_a_view_that_ends_every_worker_does_not_hold_up_the_others(db):
    db.execute("""CREATE FUNCTION deadly(n bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$
                  BEGIN
                    IF n = 0 THEN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(10); END IF;
                    RETURN n;
                  END $$""")
    for name, query in {"before": "count(*)", "deadly": "deadly(count(*))", "after": "count(*)"}.items():
        db.defer(name, f"SELECT {query} AS n FROM sale")
    db.execute("DELETE FROM sale")
    db.wait_for("before", "after")
    wait_until(lambda: db.value(ERROR, ["deadly"]))
    assert "terminated" in db.value(ERROR, ["deadly"])
