"""A libpq client mirrors a join-and-aggregate view from the feed alone, under eight writers and crashes."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pytest

from deferred.database import Database
from feed.subscriber import Subscriber
from operations.database import BY_REGION, wait_until

WRITERS = 8
BATCHES_BETWEEN_CRASHES = 15
STARTS = 30


class Mirror(Subscriber):
    """Numbers its batches as docs/change-feed.md says, to learn after a crash whether the last one committed."""

    def __init__(self, session):
        super().__init__(session)
        session.execute("CREATE TABLE batches AS SELECT 0 AS number")
        self.number, self.in_doubt, self.nonempty = 0, None, 0

    def step(self, commit=True):
        self.session.execute("BEGIN; UPDATE batches SET number = number + 1")
        self.in_doubt = self.changes()
        self.session.execute("COMMIT" if commit else "ROLLBACK")
        self.resolve()

    def resolve(self):
        number = self.session.value("TABLE batches")
        if number != self.number:
            assert number == self.number + 1
            self.apply(self.in_doubt)
            self.number = number
            self.nonempty += bool(self.in_doubt)


def write(session, number, done, pause=0.005):
    """Each has its own customer and sales, but its sales go to anyone's customer."""
    rng = random.Random(number)
    while not done.wait(pause):
        sale, amount, customer = 1000 * (number + 1) + rng.randrange(20), rng.randrange(500), rng.randint(1, 10)
        statements = [f"INSERT INTO sale VALUES ({sale}, {customer}, {amount}) ON CONFLICT (id) "
                      f"DO UPDATE SET customer = {customer}, amount = {amount}",
                      f"DELETE FROM sale WHERE id = {sale + 1}",
                      f"UPDATE customer SET region = 'r{rng.randrange(6)}' WHERE id = {number + 1}"]
        session.execute("BEGIN; " + "; ".join(rng.sample(statements, 2)))
        session.execute("COMMIT" if rng.random() < 0.9 else "ROLLBACK")


@pytest.mark.parametrize("mode", ["immediate", "deferred"])
def test_the_mirror_ends_equal_to_the_view(db, mode):
    (db.create if mode == "immediate" else db.defer)("v", BY_REGION)
    mirror, rng = Mirror(db.session()), random.Random(1)

    def follow(batches):
        goal = mirror.nonempty + batches
        wait_until(lambda: mirror.step(commit=rng.random() < 0.8) or mirror.nonempty >= goal)

    for crash in True, True, False:
        done = threading.Event()
        with Database(db.cluster, db.name) as now, ThreadPoolExecutor(WRITERS + 1) as pool:
            mirror.session = now.session()
            mirror.resolve()
            writers = [pool.submit(write, now.session(), number, done) for number in range(WRITERS)]
            try:
                follow(BATCHES_BETWEEN_CRASHES)
                assert [writer.exception() for writer in writers if writer.done()] == []
                if crash:
                    pool.submit(db.cluster.crash)
                    with pytest.raises(psycopg2.Error, match="connection"):
                        while True:
                            mirror.step()
            finally:
                done.set()
        if crash:
            db.cluster.start()
    for writer in writers:
        writer.result()
    with Database(db.cluster, db.name) as now:
        now.wait_for("v")
        mirror.session = now.session()
        mirror.step()
        assert mirror.copy == now.bag("TABLE v") == now.bag(BY_REGION)


@pytest.mark.parametrize("mode", ["immediate", "deferred"])
def test_subscriptions_that_start_under_writers_miss_nothing(db, mode):
    """A missed change leaves the copy with a row that the next one does not remove, or without one that it does."""
    create = db.create if mode == "immediate" else db.defer
    create("below", BY_REGION)
    create("v", "SELECT sum(n), sum(total) AS total FROM below")
    done = threading.Event()
    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write, db.session(), number, done, 0) for number in range(4)]
        try:
            for number in range(STARTS):
                db.execute("BEGIN" if number % 3 == 0 else "SELECT")
                feed = Subscriber(db)
                first = feed.follow().copy()
                db.execute("COMMIT" if number % 3 == 0 else "SELECT")
                wait_until(lambda: feed.follow() != first)
                assert feed.copy.total() == 1
                db.execute("SELECT ivm.unsubscribe('feed')")
        finally:
            done.set()
    for writer in writers:
        writer.result()
