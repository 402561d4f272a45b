"""A view of random window functions equals its query before and after each commit. WINDOW_VIEWS=n runs longer."""

import os
import random
import re

import pytest

from support.cluster import Cluster
from windows.queries import SCHEMA, VALUES, random_query

VIEWS = int(os.environ.get("WINDOW_VIEWS", "40"))
SEED = int(os.environ.get("WINDOW_SEED", "0"))


@pytest.fixture(scope="module")
def session():
    with Cluster({"timezone": "Europe/Berlin", "jit": "off"}) as cluster, cluster.session() as own:
        own.execute("CREATE EXTENSION ivm; SET ivm.rebuild_threshold = 0;" + SCHEMA)
        yield own


def random_write(rng, values, rows):
    count = rng.choice([1, 1, 1, 2, 5, rows // 3])
    some = f"id IN (SELECT id FROM t ORDER BY random() LIMIT {count})"
    changed = rng.sample(sorted(values), rng.choice([1, 1, 3]))
    return rng.choice([
        f"INSERT INTO t ({', '.join(values)}) SELECT {', '.join(values.values())} FROM generate_series(1, {count})",
        f"DELETE FROM t WHERE {some}",
        f"UPDATE t SET {', '.join(f'{column} = {values[column]}' for column in changed)} WHERE {some}"])


def differences(session, query):
    return session.execute(f"""
        WITH found AS (SELECT v::text AS row FROM v), wanted AS (SELECT q::text AS row FROM ({query.expected}) q)
        (SELECT 'extra', * FROM (TABLE found EXCEPT ALL TABLE wanted) d LIMIT 3) UNION ALL
        (SELECT 'missing', * FROM (TABLE wanted EXCEPT ALL TABLE found) d LIMIT 3)""")


def check_view(session, seed, rows, work_mem):
    rng = random.Random(seed)
    query = random_query(rng)
    # The server takes quadratic time for a frame that excludes rows.
    while rows > 100 and re.search("EXCLUDE (?!NO OTHERS)", query.view):
        query = random_query(rng)
    shape = {"spread": rng.choice([4, 30, 1000]), "long": rng.choice([0, 0, 0, 0.5 / rows])}
    values = {column: value.format(**shape) for column, value in VALUES.items()}
    session.execute(f"""ROLLBACK; DROP MATERIALIZED VIEW IF EXISTS v; TRUNCATE t RESTART IDENTITY;
        SELECT setseed({rng.random()}); SET work_mem = '{work_mem}';
        INSERT INTO t ({', '.join(values)}) SELECT {', '.join(values.values())} FROM generate_series(1, {rows})""")
    session.execute(f"CREATE MATERIALIZED VIEW v USING incremental AS {query.view}")
    for _ in range(10):
        writes = "; ".join(random_write(rng, values, rows) for _ in range(rng.choice([1, 1, 2, 3])))
        context = f"seed {seed}: {query.view}\nafter {writes}"
        session.execute("BEGIN;" + writes)
        if rng.random() < 0.3:
            assert differences(session, query) == [], context + "\nbefore the commit"
        session.execute("COMMIT")
        assert differences(session, query) == [], context
    assert session.execute("SELECT * FROM ivm.verify('v')") == [], context
    assert session.value("SELECT rebuilds FROM ivm.views") == 0, context


# With little memory, sweeps and changes are taken in pieces, and wide frames make the server recompute the partition.
@pytest.mark.parametrize("rows, work_mem, share", [(6, "4MB", 1), (60, "4MB", 2), (900, "64kB", 0.25)])
def test_windows_equal_their_queries(session, rows, work_mem, share):
    for number in range(int(VIEWS * share)):
        check_view(session, f"{SEED}/{rows}/{number}", rows, work_mem)
