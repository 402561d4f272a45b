"""The differential test must raise no false alarm, and must find and shrink real faults. These need no extension."""

from collections import Counter
from dataclasses import replace

import pytest

from differential.campaign import Campaign, Options
from differential.case import ENGINES, Engine, Transaction
from differential.compare import Result, difference
from differential.generate import generate
from differential.runner import SERVER_SETTINGS, Runner
from differential.scope import Level
from differential.tree import constructs, node
from support.cluster import Cluster

TEXT, NUMERIC, FLOAT = 25, 1700, 701
PLAN_CHOICES = ["enable_hashjoin", "enable_hashagg", "enable_mergejoin", "enable_nestloop", "enable_seqscan"]


def on_delete(action):
    """An engine whose views are right, but which makes the commit of a DELETE from t0 do something."""
    return Engine("CREATE VIEW {name} AS {query}; CREATE CONSTRAINT TRIGGER {name} AFTER DELETE ON t0 "
                  "INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION public.fault()",
                  f"CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql AS $f$BEGIN {action}; RETURN NULL; END$f$")


def disturbed(case):
    """The case, with transactions that change only the order of the rows and the choice of plans."""
    tables = [statement.sql.split()[2] for statement in case.setup if statement.sql.startswith("CREATE TABLE")]
    shuffles = [f"WITH old AS (DELETE FROM {table} RETURNING *) INSERT INTO {table} TABLE old ORDER BY random()"
                for table in tables]
    rounds = [["SELECT setseed(0)", *shuffles, f"SET {choice} = off", "DISCARD PLANS"] for choice in PLAN_CHOICES]
    return replace(case, transactions=tuple(Transaction(0, None, tuple(map(node, steps)), None) for steps in rounds))


@pytest.mark.parametrize("oid, view, query, equal", [
    (TEXT, ["a", None, "a"], ["a", "a", None], True),
    (TEXT, ["a", "a", "b"], ["a", "b", "b"], False),
    (TEXT, [None], [""], False),
    (NUMERIC, ["1.0"], ["1.00"], False),
    (FLOAT, ["0.30000000000000004", "NaN"], ["NaN", "0.3"], True),
    (FLOAT, ["0.30000000000000004"], ["0.3", "0.3"], False),
    (FLOAT, ["0.3001"], ["0.3"], False),
    (FLOAT, [None], ["0"], False),
])
def test_results_compare_as_bags(oid, view, query, equal):
    results = [Result((("c", oid),), Counter((value,) for value in values)) for values in (view, query)]
    assert (difference(*results) is None) == equal


def test_a_seed_fixes_the_case():
    first, again, other = (generate(seed, 0, Level.RECURSIVE, 25).script(ENGINES["view"], {}) for seed in (1, 1, 2))
    assert first == again != other


def test_each_grammar_extends_the_one_before():
    core, full, recursive = ({construct for number in range(20) for view in generate(1, number, level, 25).views
                              for construct in constructs(view.query)} for level in Level)
    assert {"self join", "theta join", "HAVING", "UNION ALL", "CTE", "plain view"} <= core
    assert {"FULL JOIN", "NOT IN", "LATERAL", "EXCEPT ALL", "correlation over two levels", "CUBE", "WITH TIES",
            "positional window function", "stacked view"} <= full - core
    assert {"recursive UNION", "SEARCH", "correlated recursion", "subquery inside recursion"} <= recursive - full


def test_queries_depend_on_neither_row_order_nor_plan():
    with Cluster(SERVER_SETTINGS) as cluster:
        runner = Runner(cluster, ENGINES["stale"])
        for number in range(6):
            assert runner.run(disturbed(generate(1, number, Level.RECURSIVE, 25))).failures == []


@pytest.mark.parametrize("concurrent", [False, True])
def test_plain_views_pass(concurrent):
    campaign = Campaign(Options(engine=ENGINES["view"], views=75, concurrent=concurrent)).run()
    assert campaign.findings == []
    assert campaign.totals["changed"] > 25


@pytest.mark.parametrize("concurrent", [False, True])
def test_a_stale_view_is_shrunk_to_a_script_that_shows_it(concurrent):
    options = Options(engine=ENGINES["stale"], level=Level.FULL, views=5, concurrent=concurrent)
    [finding] = Campaign(options).run().findings
    [view], [transaction] = finding.case.views, finding.case.transactions
    assert finding.failure.wrong_result
    assert len(view.query.sql) < 150 and len(transaction.steps) <= 2
    with Cluster() as cluster, cluster.session() as session:
        cluster.run("psql", "-X", "--set=ON_ERROR_STOP=1", input=finding.text)
        assert Counter(session.execute(f"TABLE {view.name}")) != Counter(session.execute(view.query.sql))


def test_refusals_are_reported_once():
    engine = Engine("CREATE MATERIALIZED VIEW {name} USING missing AS {query}")
    [finding] = Campaign(Options(engine=engine, level=Level.CORE, views=10, keep_going=True)).run().findings
    assert finding.failure.kind.startswith("error 42704 while creating a view")
    assert finding.count == 10 and finding.case.transactions == ()


@pytest.mark.parametrize("action, kind", [
    ("RAISE 'broken'", "error P0001 while writing: broken"),
    ("RAISE WARNING 'leak'", "warning while writing"),
])
def test_a_fault_in_a_commit_is_shrunk_to_one_view_and_one_transaction(action, kind):
    [finding] = Campaign(Options(engine=on_delete(action), level=Level.CORE, views=5)).run().findings
    assert finding.failure.kind.startswith(kind)
    assert len(finding.case.tested_views) == len(finding.case.transactions) == 1


@pytest.mark.parametrize("action, kind", [
    ("EXECUTE format('COPY (SELECT) TO PROGRAM ''kill -KILL %s''', pg_backend_pid())", "server crash"),
    ("PERFORM pg_sleep(60)", "no end after 2 seconds"),
])
def test_the_server_is_usable_after_a_crash_or_a_hang(action, kind):
    case = generate(1, 0, Level.CORE, 5)
    with Cluster(SERVER_SETTINGS) as cluster:
        runner = Runner(cluster, on_delete(action), case_seconds=2)
        assert [failure.kind for failure in runner.run(case).failures] == [kind]
        assert runner.run(replace(case, transactions=())).finished
