"""The differential test must raise no false alarm, and must find and shrink real faults. These need no extension."""

import re
from collections import Counter
from dataclasses import replace

import pytest

from differential.campaign import Campaign, Options
from differential.case import AFTERWARDS, ENGINES, Case, Engine, Transaction, View
from differential.compare import Result, difference
from differential.generate import generate
from differential.maintenance import CHECK_INDEXES, COMMANDS
from differential.recipe import Recipe
from differential.runner import SERVER_SETTINGS, Runner
from differential.scope import Level
from differential.steps import FORMS, Move, Read
from differential.timeline import CENTRE
from differential.tree import constructs, node
from support.clock import Clock
from support.cluster import Cluster

TEXT, NUMERIC, FLOAT = 25, 1700, 701
PLAN_CHOICES = ["enable_hashjoin", "enable_hashagg", "enable_mergejoin", "enable_nestloop", "enable_seqscan"]
PLAIN = Recipe(without=ENGINES["view"].lacks)


def on_delete(action):
    """An engine whose views are right, but which makes the commit of a DELETE from t0 do something."""
    return Engine("CREATE VIEW {name} AS {query}; CREATE CONSTRAINT TRIGGER {name} AFTER DELETE ON t0 "
                  "INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION public.fault()",
                  f"CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql AS $f$BEGIN {action}; RETURN NULL; END$f$",
                  lacks=PLAIN.without | {"partitions"})


def play(cluster, setup, *transactions):
    """The failures of a case without views."""
    concurrent = len({each.writer for each in transactions}) > 1
    return Runner(cluster, ENGINES["view"]).run(Case(tuple(map(node, setup)), (), transactions, concurrent)).failures


def transaction(writer, *statements, name="a writer"):
    return Transaction(writer, "BEGIN", tuple(map(node, statements)), "COMMIT", name)


def disturbed(case):
    """The case, with transactions that change only the order of the rows and the choice of plans."""
    tables = [match[1] for statement in case.setup if (match := re.match(r"CREATE TABLE (t\d) ", statement.sql))]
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
    first, again, other = (generate(seed, 0, Recipe(), 25).script(ENGINES["view"], {}) for seed in (1, 1, 2))
    assert first == again != other


def test_each_grammar_extends_the_one_before():
    core, full, recursive = ({construct for number in range(20)
                              for view in generate(1, number, Recipe(level), 25).views
                              for construct in constructs(view.query)} for level in Level)
    assert {"self join", "theta join", "HAVING", "UNION ALL", "CTE", "plain view"} <= core
    assert {"FULL JOIN", "NOT IN", "LATERAL", "EXCEPT ALL", "correlation over two levels", "CUBE", "WITH TIES",
            "positional window function", "stacked view"} <= full - core
    assert {"recursive UNION", "SEARCH", "correlated recursion", "subquery inside recursion"} <= recursive - full


def test_queries_depend_on_neither_row_order_nor_plan():
    with Cluster(SERVER_SETTINGS) as cluster:
        runner = Runner(cluster, ENGINES["stale"])
        for number in range(6):
            assert runner.run(disturbed(generate(1, number, PLAIN, 25))).failures == []


def test_cases_have_every_kind_of_read_and_command():
    cases = [generate(1, number, Recipe(Level.CORE, concurrent=True), 5) for number in range(40)]
    transactions = [each for case in cases for each in case.transactions]
    assert {each.name.split(" of ")[0] for each in transactions} == {"a writer", *COMMANDS}
    assert {step.form for each in transactions for step in each.steps if isinstance(step, Read)} == set(FORMS)
    assert all(case.transactions[-1].steps[-1] is CHECK_INDEXES for case in cases)


def test_plain_postgresql_has_no_deadlock_or_error_under_maintenance():
    """Ordinary materialized views take the same commands. They fall behind, and nothing else may go wrong."""
    options = Options(engine=ENGINES["stale"], level=Level.CORE, concurrent=True)
    with Cluster(SERVER_SETTINGS) as cluster:
        runner = Runner(cluster, options.engine)
        for number in range(10):
            failures = runner.run(generate(1, number, options.recipe, 8)).failures
            assert [failure for failure in failures if not failure.wrong_result] == []


def test_a_deadlock_is_reported_with_both_transactions():
    def crossing(own, other):
        held = f"SELECT FROM pg_locks WHERE relation = '{other}'::regclass"
        return f"LOCK {own}", f"DO $$BEGIN WHILE NOT EXISTS ({held}) LOOP END LOOP; END$$", f"TABLE {other}"

    with Cluster(SERVER_SETTINGS) as cluster:
        [failure] = play(cluster, ["CREATE TABLE a ()", "CREATE TABLE b ()"], transaction(0, *crossing("a", "b")),
                         transaction(1, *crossing("b", "a"), name="LOCK"))
    assert failure.kind == "deadlock of LOCK and a writer"
    for text in "waits for AccessShareLock on trial0.a", "*/ TABLE b", "\tLOCK a", "\tLOCK b":
        assert text in failure.detail


@pytest.mark.parametrize("report, kind", [
    ("WARNING 'its stored rows do not match its tables'", "logged 01000: its stored rows do not match its tables"),
    ("LOG 'cache lookup failed' USING ERRCODE = 'XX000'", "logged XX000: cache lookup failed"),
])
def test_what_only_the_server_log_shows_is_a_failure(report, kind):
    with Cluster(SERVER_SETTINGS) as cluster:
        failures = play(cluster, ["SET client_min_messages = error"],
                        transaction(0, f"DO $$BEGIN RAISE {report}; END$$"))
    assert [failure.kind for failure in failures] == [kind]


def test_a_row_that_an_index_lacks_is_found():
    setup = ["CREATE TABLE a (x int PRIMARY KEY)", "INSERT INTO a VALUES (1)"]
    ready = "UPDATE pg_index SET indisready = {} WHERE indrelid = 'a'::regclass"
    with Cluster(SERVER_SETTINGS) as cluster:
        [failure] = play(cluster, [*setup, ready.format(False), "INSERT INTO a VALUES (2)", ready.format(True)],
                         Transaction(AFTERWARDS, None, (CHECK_INDEXES,), None))
    assert "lacks matching index tuple" in failure.detail


@pytest.mark.parametrize("concurrent", [False, True])
def test_plain_views_pass(concurrent):
    campaign = Campaign(Options(engine=ENGINES["view"], views=75, concurrent=concurrent)).run()
    assert campaign.findings == []
    assert campaign.totals["changed"] > 25


@pytest.mark.parametrize("concurrent", [False, True])
def test_a_stale_view_is_shrunk_to_a_script_that_shows_it(concurrent):
    options = Options(engine=ENGINES["stale"], level=Level.FULL, views=5, concurrent=concurrent,
                      without=frozenset({"embedded reads", "maintenance"}))
    [finding] = Campaign(options).run().findings
    [view], [only] = finding.case.views, finding.case.transactions
    assert finding.failure.wrong_result
    assert len(view.query.sql) < 150 and len(only.steps) <= 2
    with Cluster() as cluster, cluster.session() as session:
        # The view may be wrong only inside a transaction that the script rolls back.
        cluster.run("psql", "-X", "--set=ON_ERROR_STOP=1", input=finding.text.replace("\nROLLBACK;", "\nCOMMIT;"))
        assert Counter(session.execute(f"TABLE {view.name}")) != Counter(session.execute(view.query.sql))


def test_a_stale_view_is_found_by_an_embedded_read():
    view = View("v0", node("TABLE t"))
    read = Read((node("SELECT count(*) FROM (SELECT * FROM v0 TABLESAMPLE BERNOULLI (100)) s"),), view="v0")
    with Cluster(SERVER_SETTINGS) as cluster:
        runner = Runner(cluster, ENGINES["stale"])
        for form in FORMS:
            steps = replace(read, form=form), node("INSERT INTO t VALUES (1)"), replace(read, form=form)
            case = Case((node("CREATE TABLE t (x int)"),), (view,), (Transaction(0, "BEGIN", steps, "ROLLBACK"),))
            assert [(failure.kind, failure.detail) for failure in runner.run(case).failures] == [
                ("wrong result in a larger query", "only in the view: (0)\nonly in the query: (1)")]


@pytest.mark.parametrize("engine, failures", [("view", []), ("stale", ["wrong result between transactions"])])
def test_a_view_that_only_time_makes_stale_is_found(engine, failures):
    move = Transaction(0, None, (Move.to(CENTRE.replace(day=4)),), None)
    case = Case((), (View("v0", node("SELECT CURRENT_DATE")),), (move,), start=CENTRE)
    with Cluster(SERVER_SETTINGS, clock=Clock()) as cluster:
        assert [failure.kind for failure in Runner(cluster, ENGINES[engine]).run(case).failures] == failures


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


@pytest.mark.parametrize("action, kind, said", [
    ("EXECUTE format('COPY (SELECT) TO PROGRAM ''echo last words >&2; kill -KILL %s''', pg_backend_pid())",
     "server crash", ["\nlast words\n", "terminated by signal 9"]),
    ("PERFORM pg_sleep(60)", "no end after 2 seconds", []),
])
def test_the_server_is_usable_after_a_crash_or_a_hang(action, kind, said):
    case = generate(1, 0, Recipe(Level.CORE, without=on_delete(action).lacks), 5)
    with Cluster(SERVER_SETTINGS) as cluster:
        runner = Runner(cluster, on_delete(action), case_seconds=2)
        [failure] = runner.run(case).failures
        assert failure.kind == kind
        assert [words for words in said if words in failure.detail] == said
        assert runner.run(replace(case, transactions=())).finished
