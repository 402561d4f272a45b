"""Queries that can replace each other, and writers that keep changing their tables."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

# Each has the columns a and b.
QUERIES = [
    "SELECT customer AS a, count(*)::int AS b FROM sale GROUP BY 1",
    "SELECT customer AS a, max(amount) AS b FROM sale GROUP BY 1",
    "SELECT s.id AS a, c.spare AS b FROM sale s LEFT JOIN customer c ON c.id = s.customer",
    "SELECT id AS a, rank() OVER (PARTITION BY customer ORDER BY amount)::int AS b FROM sale",
    "SELECT id AS a, amount AS b FROM sale ORDER BY amount DESC, id LIMIT 5",
    "SELECT spare AS a, sum(n)::int AS b FROM beneath JOIN customer ON id = customer GROUP BY 1",
    "WITH RECURSIVE r AS (SELECT id, spare FROM customer UNION SELECT r.id, c.spare FROM r JOIN customer c "
    "ON c.id = r.spare) SELECT id AS a, spare AS b FROM r",
    "SELECT DISTINCT amount % 5 AS a, 0 AS b FROM sale WHERE now() > timestamptz '2020-01-01' + amount * interval '1s'",
    "SELECT count(*)::int AS a, sum(amount)::int AS b FROM sale",
]


@contextmanager
def busy_writers(db):
    ids, stop = itertools.count(1000), threading.Event()

    def keep_writing(session, rng):
        while not stop.wait(0.002):
            row, n = rng.randrange(1, 100), rng.randrange(1, 11)
            session.execute(rng.choice([f"INSERT INTO sale VALUES ({next(ids)}, {n}, {row})",
                                        f"UPDATE sale SET amount = {n * 20} WHERE id = {row}; SELECT pg_sleep(0.002)",
                                        f"UPDATE customer SET spare = {row % 12} WHERE id = {n}"]))

    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(keep_writing, db.session(), random.Random(seed)) for seed in range(3)]
        try:
            yield
        finally:
            stop.set()
    for writer in writers:
        writer.result()


def check_under_one_snapshot(db, *views):
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    db.check(*views)
    db.execute("COMMIT")
