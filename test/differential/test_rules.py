"""Each of the planner's rules, on and off, over rows with ties and NULLs. IVM_RULE_SEED and IVM_RULE_WRITES vary it."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random

import psycopg2
import pytest

from differential import rules
from support.cluster import Cluster

SEED = os.environ.get("IVM_RULE_SEED", "0")
TRANSACTIONS = int(os.environ.get("IVM_RULE_WRITES", "40"))
WRITERS = 3
ROWS = "SELECT ARRAY(SELECT q::text FROM ({}) q ORDER BY 1)"
# These two change how a step runs, and not which steps there are.
SAME_PLAN = {"unseen_changes", "merged_limits"}


@pytest.fixture(scope="module")
def cluster():
    settings = {"jit": "off", "deadlock_timeout": "20ms", "search_path": "rule"}
    with Cluster(settings) as server:
        with server.session() as session:
            session.execute("CREATE EXTENSION ivm")
        yield server


def create_views(session, rule):
    """Returns the query of each view, by its name."""
    views = {}
    for i, query in enumerate(rules.QUERIES[rule]):
        plans = set()
        for name, disabled in ((f"with{i}", ""), (f"without{i}", rule)):
            session.execute(f"""SET ivm.disabled_rules = '{disabled}'; SET ivm.partial_fan_out = 0;
                                CREATE MATERIALIZED VIEW {name} USING incremental AS {query}""")
            plans.add(re.sub(rf"{name}\w*", "", session.value(f"SELECT ivm.explain('{name}', true)")))
            views[name] = query
        assert len(plans) == 2 or rule in SAME_PLAN, f"the rule does not apply to {query}"
    return views


def compare(session, views, history):
    for name, query in views.items():
        found, wanted = (session.value(ROWS.format(each)) for each in (f"TABLE {name}", query))
        assert found == wanted, f"{name}: {query}\nafter {history}"


def transaction(rng):
    return "; ".join(rules.write(rng) for _ in range(rng.choice([1, 1, 2, 6])))


def write_beside_others(cluster, rng):
    with cluster.session() as session:
        for _ in range(TRANSACTIONS // 2):
            # The statements of two transactions may lock the same rows in opposite orders.
            with suppress(psycopg2.errors.DeadlockDetected):
                session.execute(transaction(rng))


@pytest.mark.parametrize("rule", rules.QUERIES)
def test_views_equal_their_queries(cluster, rule):
    rng = Random(f"{SEED}/{rule}")
    with cluster.session() as session:
        session.execute(f"DROP SCHEMA IF EXISTS rule CASCADE; CREATE SCHEMA rule; {rules.SETUP}")
        session.execute("; ".join(rules.insert(rng, table) for table in "d" * 6 + "f" * 20))
        views = create_views(session, rule)
        compare(session, views, "creation")
        for number in range(TRANSACTIONS):
            writes = transaction(rng)
            session.execute(f"BEGIN; SET LOCAL ivm.batch_rows = {0 if number % 5 == 0 else 64}; {writes}")
            if number % 3 == 0:
                compare(session, views, f"{writes}, before the commit")
            session.execute("COMMIT")
            compare(session, views, writes)
        with ThreadPoolExecutor(WRITERS) as pool:
            for _ in range(3):
                seeds = rng.sample(range(10**9), WRITERS)
                list(pool.map(lambda seed: write_beside_others(cluster, Random(seed)), seeds))
                compare(session, views, "concurrent writers")
        assert session.value("SELECT sum(rebuilds) FROM ivm.views") == 0


def test_every_rule_has_queries(cluster):
    with cluster.session() as session, pytest.raises(psycopg2.Error) as refusal:
        session.execute("SELECT FROM ivm.views; SET ivm.disabled_rules = 'none such'")
    assert set(re.findall(r"\w+_\w+", refusal.value.diag.message_hint)) == set(rules.QUERIES)
