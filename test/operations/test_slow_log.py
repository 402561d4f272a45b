"""ivm.log_min_duration logs slow maintenance, with the view and its slowest step."""

import re

import pytest

from operations.database import fails

SLOW = """CREATE FUNCTION slow(n bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql
          AS 'BEGIN IF n < 0 THEN PERFORM pg_sleep(0.3); END IF; RETURN n; END'"""
WRITE = "INSERT INTO sale VALUES (1000, 1, -1)"


@pytest.fixture
def logged(shop):
    """Returns the entries that the server has logged since the test began."""
    start = len(shop.cluster.log())
    return lambda: re.findall(r"LOG:  duration: .*(?:\n.*DETAIL: .*)?", shop.cluster.log()[start:])


def test_nothing_is_logged_by_default_or_below_the_threshold(shop, logged):
    shop.execute(WRITE)
    shop.execute("SET ivm.log_min_duration = '1h'; DELETE FROM sale")
    assert logged() == []


def test_it_names_the_view_and_the_step_as_explain_does(shop, logged):
    shop.execute(SLOW)
    shop.create("w", "SELECT customer, sum(amount) FROM sale WHERE slow(amount) <> 0 GROUP BY customer")
    shop.execute(f"SET ivm.log_min_duration = 250; {WRITE}")
    [entry] = [entry for entry in logged() if "maintenance of incremental view public.w;" in entry]
    total, step, time = re.search(r"duration: (\S+) ms .* slowest: step \d+ \((.*)\), (\S+) ms", entry).groups()
    assert "filter" in step
    assert float(total) >= float(time) >= 300
    assert "Rows in: 1. Rows out: 2." in entry


@pytest.mark.parametrize("command, word", [("TRUNCATE sale", "rebuild"), ("REFRESH MATERIALIZED VIEW v", "build")])
def test_a_build_says_so(shop, logged, command, word):
    shop.execute(f"SET ivm.log_min_duration = 0; {command}")
    [entry] = logged()
    assert f"ms  {word} of incremental view public.v" in entry
    assert "Rows in" not in entry


@pytest.mark.parametrize("holder", ["UPDATE customer SET region = 'moved' WHERE id = 1",
                                    "INSERT INTO sale VALUES (2000, 1, 1)"], ids=["key lock", "group"])
def test_it_tells_how_long_other_writers_held_it_up(shop, logged, holder):
    shop.execute(f"BEGIN; {holder}; PREPARE TRANSACTION 'holder'")
    committing = shop.start_blocked(shop.session(), f"SET ivm.log_min_duration = 0; {WRITE}")
    shop.execute("SELECT pg_sleep(0.1)")
    shop.execute("COMMIT PREPARED 'holder'")
    committing.result()
    [entry] = logged()
    assert float(re.search(r"Waiting for other writers: (\S+) ms", entry)[1]) >= 100


def test_only_a_client_that_may_read_the_view_gets_the_entry(shop, logged):
    shop.create("readable", "SELECT count(*) FROM sale")
    shop.execute("""GRANT INSERT ON sale TO alice; GRANT SELECT ON readable TO alice;
                    ALTER ROLE alice SET ivm.log_min_duration = 0""")
    alice = shop.session("alice")
    alice.execute(f"SET client_min_messages = log; {WRITE}")
    assert len(logged()) == 2
    [notice] = alice.connection.notices
    assert "public.readable" in notice
    with fails("42501", "permission denied to set parameter"):
        alice.execute("SET ivm.log_min_duration = -1")
