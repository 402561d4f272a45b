from contextlib import contextmanager

import pytest

pytest.register_assert_rewrite("operations.database", "deferred.database")
from deferred.database import TROUBLE, Database  # noqa: E402
from support.clock import Clock  # noqa: E402
from support.cluster import Cluster  # noqa: E402

# Berlin changes to summer time a day and a half later, at 02:00 on 31 March. There is a hit every ten minutes.
START = "2030-03-29 12:00:00+00:00"
HITS = """
CREATE EXTENSION ivm;
ALTER DATABASE postgres SET TimeZone = 'Europe/Berlin';
SET TimeZone = 'Europe/Berlin';
CREATE TABLE hit (id int PRIMARY KEY, page int, at timestamptz, local timestamp, day date);
INSERT INTO hit SELECT i, i % 5, at, at, at
FROM generate_series(1, 4000) i, LATERAL (SELECT timestamptz '2030-03-15 00:05+00' + i * interval '10 min') s (at);
CREATE INDEX ON hit (at);
CREATE INDEX ON hit (day);
ANALYZE hit;
"""


@pytest.fixture
def clock():
    return Clock(START)


@contextmanager
def hits(clock, settings):
    with Cluster({"autovacuum": "off", "jit": "off", **settings}, clock=clock) as cluster, Database(cluster) as db:
        db.execute(HITS)
        yield db
        assert not TROUBLE.findall(cluster.log())


@pytest.fixture
def db(clock):
    """Has the table hit, on a server that takes its time from `clock`."""
    with hits(clock, {}) as own:
        yield own


@pytest.fixture
def without_worker(clock):
    with hits(clock, {"max_worker_processes": "0"}) as own:
        yield own
