"""The two examples of docs/scale-out.md, on two shards and a reporting server that are killed in turn."""

import contextlib
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg2
import pytest

from operations.database import wait_until
from support.cluster import Cluster

PAGE = (Path(__file__).parents[2] / "docs/scale-out.md").read_text()
SETTINGS = {"wal_level": "logical", "wal_retrieve_retry_interval": "100ms"}
ROUTES = "SELECT route, hits, round(mean_bytes, 6), p99 FROM routes ORDER BY route"
# What one server with all the rows would answer.
TRUTH = """SELECT route, count(*), round(avg(bytes), 6), ivm.approx_percentile(millis, 0.99)
           FROM unnest(%s::text[], %s::int[], %s::float8[]) r(route, bytes, millis) GROUP BY route ORDER BY route"""


def ask(node, sql, parameters=None):
    with node.session() as session:
        return session.execute(sql, parameters)


class Site:
    def __init__(self, shards, reporter):
        self.shards, self.reporter = shards, reporter
        self.rng = random.Random(1)

    def follow_page(self, title):
        section = PAGE.split(f"\n## {title}\n")[1].split("\n## ")[0]
        on_shards, on_reporter = re.findall(r"```sql\n(.*?)```", section, re.DOTALL)
        for number, shard in enumerate(self.shards, 1):
            shard.run("psql", "-X", "-v", "ON_ERROR_STOP=1", input=on_shards)
            self.write(shard)
            on_reporter = re.sub(rf"(host[= ]'?)shard{number}", rf"\g<1>{shard.directory}", on_reporter)
        self.reporter.run("psql", "-X", "-v", "ON_ERROR_STOP=1", input=on_reporter)

    def write(self, shard):
        ask(shard, f"""SELECT setseed({self.rng.random()});
            INSERT INTO requests (shard, route, bytes, millis)
            SELECT {self.shards.index(shard)}, '/' || g % 4, nullif(g % 7, 0) * 100, 1 / (1 - random())
            FROM generate_series(1, 20) g;
            UPDATE requests SET route = '/moved', millis = millis * 2 WHERE random() < 0.03;
            DELETE FROM requests WHERE random() < 0.05""")

    def kill_under_load(self, victim):
        """The shards are being written when it dies, and those that live are written afterwards too."""
        done, writes = threading.Event(), []

        def load(shard):
            with contextlib.suppress(psycopg2.OperationalError if shard is victim else ()):
                while not done.is_set():
                    self.write(shard)
                    writes.append(shard)

        with ThreadPoolExecutor() as pool:
            loads = [pool.submit(load, shard) for shard in self.shards]
            try:
                wait_until(lambda: all(writes.count(shard) >= 5 for shard in self.shards))
                victim.crash()
                goal = len(writes) + 5
                wait_until(lambda: len(writes) >= goal)
            finally:
                done.set()
        for finished in loads:
            finished.result()

    def wait_for_the_truth(self):
        rows = [row for shard in self.shards for row in ask(shard, "SELECT route, bytes, millis FROM requests")]
        truth = ask(self.reporter, TRUTH, [list(column) for column in zip(*rows)])
        assert len(truth) >= 4
        with self.reporter.session() as session:
            wait_until(lambda: session.execute(ROUTES) == truth)


@pytest.fixture
def site():
    with Cluster(SETTINGS) as first, Cluster(SETTINGS) as second, Cluster(SETTINGS) as reporter:
        yield Site([first, second], reporter)


def test_shards_feed_a_reporting_server(site):
    site.follow_page("Views on a reporting server")
    site.wait_for_the_truth()
    for victim in site.shards[0], site.reporter:
        site.kill_under_load(victim)
        if victim is not site.reporter:
            assert ask(site.reporter, ROUTES)
        victim.start()
        site.wait_for_the_truth()
        assert ask(site.reporter, "SELECT rebuilds, error FROM ivm.views") == [(0, None)]


def test_a_reporting_server_merges_the_views_of_shards(site):
    site.follow_page("Views on each shard")
    site.wait_for_the_truth()
    for victim in site.shards[0], site.reporter:
        site.kill_under_load(victim)
        if victim is not site.reporter:
            with pytest.raises(psycopg2.Error, match='could not connect to server "shard1"'):
                ask(site.reporter, ROUTES)
        victim.start()
        site.wait_for_the_truth()
