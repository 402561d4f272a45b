"""Random aggregates over joins, with partial aggregates wherever a view can have them."""

import os
from random import Random

import pytest

from differential import stars
from support.cluster import Cluster

VIEWS, TRANSACTIONS = 40, 15
SEEDS = range(int(os.environ.get("IVM_STAR_SEEDS", "2")))
ROWS = "SELECT ARRAY(SELECT q::text FROM ({}) q ORDER BY 1)"
SPLIT = "SELECT count(*) FROM pg_seclabel WHERE label ~ '{}='"


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as server:
        with server.session() as session:
            session.execute("CREATE EXTENSION ivm")
        yield server


def compare(session, queries, history):
    for i, query in enumerate(queries):
        found, wanted = (session.value(ROWS.format(each)) for each in (f"TABLE v{i}", query))
        assert found == wanted, f"{query}\nafter {history}"


@pytest.mark.parametrize("seed", SEEDS)
def test_views_equal_their_queries(cluster, seed):
    rng = Random(seed)
    queries = [stars.query(rng) for _ in range(VIEWS)]
    with cluster.session() as session:
        session.execute(f"""DROP SCHEMA IF EXISTS star CASCADE; CREATE SCHEMA star; SET search_path = star;
                            SET jit = off; SET ivm.partial_fan_out = 0; SET ivm.batch_rows = {seed % 2 * 64};
                            SELECT setseed(0.5); {'; '.join(stars.setup(rng))}""")
        for i, query in enumerate(queries):
            session.execute(f"CREATE MATERIALIZED VIEW v{i} USING incremental AS {query}")
        assert session.value(SPLIT.format("partial")) > max(VIEWS / 4, session.value(SPLIT.format("ungated")))
        compare(session, queries, "creation")
        for number in range(TRANSACTIONS):
            writes = "; ".join(stars.write(rng) for _ in range(rng.choice([1, 2, 5])))
            session.execute(f"BEGIN; {writes}")
            if number % 3 == 0:
                compare(session, queries, f"{writes}, before the commit")
            session.execute("COMMIT")
            compare(session, queries, writes)
        assert session.value("SELECT sum(rebuilds) FROM ivm.views") == 0
