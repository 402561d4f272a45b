"""The algebra against a model, and apply and diff against real tables."""

import functools
import random
import threading
import time

import psycopg2
import pytest

from . import model
from .model import evaluate, sql


@pytest.fixture(autouse=True)
def tables(session):
    session.execute(model.SCHEMA)


def applied(session, state, *expressions):
    """The state after applying each in turn, or None if one is refused."""
    model.load(session, state)
    for expression in expressions:
        before = model.read(session)
        try:
            session.execute(f"SELECT ivm.apply({expression})")
        except psycopg2.IntegrityError:
            assert model.read(session) == before
            return None
    return model.read(session)


def test_operators_agree_with_the_model_and_obey_their_laws(session):
    rng = random.Random(1)
    for _ in range(100):
        deltas = [model.random_delta(rng, 8) for _ in range(3)]
        a, b, c = map(sql, deltas)
        assert evaluate(session, f"{a} ! {b}") == model.smash(deltas[0], deltas[1])
        assert evaluate(session, f"{a} & {b}") == deltas[0] | deltas[1]
        assert evaluate(session, f"ivm.invert({a})") == model.invert(deltas[0])
        assert session.value(f"SELECT ivm.is_consistent({a})") == model.is_consistent(deltas[0])
        for left, right in [("(a ! b) ! c", "a ! (b ! c)"), ("(a & b) & c", "a & (b & c)"), ("a & b", "b & a"),
                            ("ivm.invert(a ! b)", "ivm.invert(a) ! ivm.invert(b)"), ("a ! a", "a"),
                            ("ivm.smash(a, b)", "a ! b"), ("ivm.merge(a, b)", "a & b")]:
            [(x, y)] = session.execute(f"SELECT {left}, {right} FROM (SELECT {a} a, {b} b, {c} c) deltas")
            assert x == y, (left, deltas)


def test_aggregates_are_folds_also_when_their_state_is_compacted(session):
    rng = random.Random(2)
    deltas = [model.random_delta(rng) for _ in range(30)]
    session.execute("CREATE TABLE steps (n int, d ivm.delta)")
    session.execute("INSERT INTO steps VALUES " + ", ".join(f"({n}, {sql(d)})" for n, d in enumerate(deltas)))
    assert evaluate(session, "(SELECT ivm.smash_agg(d ORDER BY n) FROM steps)") == functools.reduce(model.smash, deltas)
    assert evaluate(session, "(SELECT ivm.merge_agg(d) FROM steps WHERE n < 4)") == frozenset().union(*deltas[:4])

    # Some 40 MB of input, in which each tuple's last sign is known.
    session.execute("""CREATE TABLE wide (id int, pad text); TRUNCATE steps;
        INSERT INTO steps SELECT n, CASE WHEN n % 3 = 0 THEN ivm.plus(r) ELSE ivm.minus(r) END
        FROM generate_series(0, 4999) n, LATERAL (SELECT ROW(n % 2000, repeat('x', 8000))::wide r) rows""")
    inserted = "SELECT array_agg(id ORDER BY id) FROM ivm.inserted(NULL::wide, (SELECT {} FROM {}))"
    smashed = sorted(n % 2000 for n in range(3000, 5000) if n % 3 == 0)
    merged = sorted({n % 2000 for n in range(0, 5000, 3)})
    assert session.value(inserted.format("ivm.smash_agg(d ORDER BY n)", "steps")) == smashed
    assert session.value(inserted.format("ivm.merge_agg(d)", "steps")) == merged

    # The same in inputs of 4 MB, stored out of line with and without compression.
    for storage in ("extended", "external"):
        session.execute(f"""CREATE TABLE {storage} (LIKE steps); ALTER TABLE {storage} ALTER d SET STORAGE {storage};
            INSERT INTO {storage} SELECT n / 500, ivm.merge_agg(d) FROM steps GROUP BY 1""")
        assert session.value(inserted.format("ivm.smash_agg(d ORDER BY n)", storage)) == smashed
        assert session.value(inserted.format("ivm.merge_agg(d)", storage)) == merged
        pair = f"{storage} a, {storage} b WHERE a.n = 0 AND b.n = 4"
        assert session.value(inserted.format("a.d ! b.d", pair)) == [n - 2000 for n in range(2000, 2500) if n % 3 == 0]


def test_apply_has_set_semantics_and_smash_is_sequence(session):
    rng = random.Random(3)
    compared = refused = 0
    for _ in range(150):
        state, a, b = model.random_state(rng), model.random_delta(rng), model.random_delta(rng)
        together = applied(session, state, f"{sql(a)} ! {sql(b)}")
        assert together == model.apply(state, model.smash(a, b)), (state, a, b)
        in_turn = applied(session, state, sql(a), sql(b))
        if together is not None and in_turn is not None:
            assert together == in_turn, (state, a, b)
            compared += 1
        refused += together is None
    assert compared > 20 and refused > 20


def test_diff_leads_there_and_its_inverse_back(session):
    rng = random.Random(4)
    session.execute("CREATE TABLE keyed_goal (b int, a int); CREATE TABLE loose_goal (LIKE loose)")
    for _ in range(40):
        start, goal = model.random_state(rng), model.random_state(rng)
        model.load(session, goal)
        session.execute("""DELETE FROM keyed_goal; INSERT INTO keyed_goal SELECT b, a FROM keyed;
            DELETE FROM loose_goal; INSERT INTO loose_goal TABLE loose""")
        model.load(session, start)
        text = session.value("SELECT ivm.diff('keyed', 'keyed_goal') & ivm.diff('loose', 'loose_goal')")
        assert evaluate(session, f"'{text}'") == {("-", *t) for t in start - goal} | {("+", *t) for t in goal - start}
        assert applied(session, start, f"'{text}'") == goal
        assert applied(session, goal, f"ivm.invert('{text}')") == start


@pytest.mark.parametrize("rival", ["DELETE FROM keyed", "UPDATE keyed SET b = 1"])
def test_an_update_that_waits_for_a_rival_acts_as_if_it_came_after(cluster, session, rival):
    session.execute("INSERT INTO keyed VALUES (1, 0)")
    with cluster.session() as waiter:
        session.execute(f"BEGIN; {rival}")
        change = sql({("-", "keyed", (1, 0)), ("+", "keyed", (1, 1))})
        results = []
        thread = threading.Thread(target=lambda: results.append(waiter.value(f"SELECT ivm.apply({change})")))
        thread.start()
        while thread.is_alive() and not session.value("SELECT count(*) FROM pg_locks WHERE NOT granted"):
            time.sleep(0.01)
        session.execute("COMMIT")
        thread.join()
    assert results == [1 if rival.startswith("DELETE") else 0]
    assert model.read(session) == {("keyed", (1, 1))}
