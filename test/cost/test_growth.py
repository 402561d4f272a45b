"""With the advised indexes, a one-row change touches no more rows at ten times the size, beyond its own output and what
ivm.explain declares. COST_VIEWS=n makes a longer run."""

import os
import random
import re
from dataclasses import dataclass

import pytest

from bench.shapes import tables
from cost.views import View, random_view
from support.cluster import Cluster
from support.rows import rows_touched

VIEWS = int(os.environ.get("COST_VIEWS", "60"))
SEED = int(os.environ.get("COST_SEED", "0"))
SIZES = (800, 8000)
# A row of output is removed and added again, in the view and in each backing table beneath it.
ROWS_PER_OUTPUT = 8
# The two sizes may get different plans, and the dead entries in their indexes differ.
SLACK = 60
DECLARED = re.compile(r"\bscans?\b|over all rows|rereads all rows")


@dataclass
class Cost:
    change: tables.Change
    touched: int
    output: int
    declared: bool


@pytest.fixture(scope="module")
def databases():
    with Cluster({"autovacuum": "off", "jit": "off"}) as cluster, cluster.session() as admin:
        sessions = {}
        for rows in SIZES:
            admin.execute(f"CREATE DATABASE size{rows}")
            sessions[rows] = cluster.session(f"size{rows}")
            sessions[rows].execute(f"CREATE EXTENSION ivm; {tables.setup(rows)}; ANALYZE")
        yield sessions


def totals(session):
    return rows_touched(session), session.value("SELECT rows_out FROM ivm.counters('v')")


def measure(session, rows, view, advised):
    del session.connection.notices[:]
    session.execute(f"CREATE MATERIALIZED VIEW v USING incremental AS {view.query}")
    for statement in re.findall(r"CREATE INDEX [^;]+;", "".join(session.connection.notices)) if advised else []:
        session.execute(statement)
    explained = session.value("SELECT ivm.explain('v')")
    assert "CREATE INDEX" not in explained or not advised, "the advice was followed, and is given again"
    costs = []
    for change in tables.in_the_middle(rows) + tables.at_the_end(rows) + tables.to_a_branch(rows) * view.reads_branch:
        before = totals(session)
        session.execute(change.sql)
        touched, output = (now - then for now, then in zip(totals(session), before))
        line = re.search(rf"^  {change.table}: .*", explained, re.MULTILINE)
        costs.append(Cost(change, touched, output, bool(line and DECLARED.search(line[0]))))
    session.execute("DROP MATERIALIZED VIEW v")
    for (index,) in session.execute("""SELECT indexrelid::regclass::text FROM pg_index
            WHERE indrelid::regclass::text IN ('account', 'branch', 'entry') AND NOT indisprimary"""):
        session.execute(f"DROP INDEX {index}")
    return costs


def growing(databases, view, advised=True):
    """The costs at the larger size that are too high."""
    small, large = (measure(databases[rows], rows, view, advised) for rows in SIZES)
    return [after for before, after in zip(small, large)
            if after.touched - ROWS_PER_OUTPUT * after.output > max(before.touched - before.output, 0) + SLACK]


def test_a_change_costs_no_more_in_larger_tables(databases):
    failures, excused = [], 0
    for number in range(VIEWS):
        view = random_view(random.Random(f"{SEED}/{number}"))
        costs = growing(databases, view)
        excused += any(cost.declared for cost in costs)
        failures += [f"{view.query}\n  {cost}" for cost in costs if not cost.declared][:1]
        if os.environ.get("COST_VIEWS") and costs and all(cost.declared for cost in costs):
            print(f"declared: {view.query}\n  {costs[0]}")
    assert not failures, "\n".join(failures)
    assert excused <= VIEWS / 5, "too many views declare a cost for the run to mean much"


def test_a_scan_shows_and_is_declared(databases):
    view = View("SELECT e.id, a.name FROM entry e JOIN account a ON a.id = e.account")
    costs = growing(databases, view, advised=False)
    assert {(cost.change.table, cost.declared) for cost in costs} == {("account", True)}
