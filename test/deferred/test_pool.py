"""Extra workers keep a slow view from making the others late, and never take the place of a database's first."""

import contextlib

from deferred.database import GATE, fresh_database
from operations.database import SHOP, TRADE, wait_until
from support.cluster import Cluster

SLOW = "SELECT sum(gate(amount)) FROM sale"
QUICK = "SELECT sum(amount) FROM sale"
EXTRA = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'ivm extra worker'"
AT_GATE = "SELECT count(*) FROM pg_stat_activity WHERE backend_type LIKE 'ivm%' AND wait_event = 'PgSleep'"


def slow_views(db, count):
    db.execute(GATE)
    for number in range(count):
        db.defer(f"slow{number}", SLOW)
    db.defer("quick", QUICK)
    db.execute("SELECT pg_advisory_lock(1)")


def test_slow_views_do_not_hold_up_a_quick_one(db):
    slow_views(db, 3)
    for _ in range(2):
        db.execute(TRADE)
        db.wait_for("quick")
        wait_until(lambda: db.value(AT_GATE) == 3)
    db.execute("SELECT pg_advisory_unlock(1)")
    db.wait_for("slow0", "slow1", "slow2")
    wait_until(lambda: db.value(EXTRA) == 0)


def test_the_pool_is_bounded_and_makes_way_for_another_database():
    settings = {"max_worker_processes": 4, "max_logical_replication_workers": 0, "ivm.max_extra_workers": 2}
    with Cluster(settings) as cluster, contextlib.ExitStack() as stack:
        cluster.run("psql", "-Xc", f"CREATE EXTENSION ivm; {SHOP}", database="template1")
        busy, second, third = (stack.enter_context(fresh_database(cluster)) for _ in range(3))
        slow_views(busy, 4)
        busy.execute(TRADE)
        wait_until(lambda: busy.value(AT_GATE) == 3)
        for db in second, third:
            db.defer("v", QUICK)
            db.execute(TRADE)
        second.wait_for("v")
        assert busy.value(EXTRA) == 2 and third.workers() == []
        busy.execute("SELECT pg_advisory_unlock(1)")
        wait_until(third.workers)
        third.wait_for("v")
