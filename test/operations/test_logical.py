"""Logical replication, with views on both sides and a publication of all tables."""

from operations import estate
from operations.database import Database, wait_until
from support.cluster import Cluster

CONTENTS = """SELECT s::text FROM sale s UNION ALL SELECT c::text FROM customer c
              UNION ALL SELECT v::text FROM visit v ORDER BY 1"""
QUICK = {"wal_retrieve_retry_interval": "50ms", "logical_decoding_work_mem": "64kB"}


def test_subscriber_follows():
    with Cluster({"wal_level": "logical", **QUICK}) as first, Cluster(QUICK) as second, \
            Database(first) as publisher, Database(second) as subscriber:
        def replicate(sql):
            publisher.execute(sql)
            wait_until(lambda: subscriber.execute(CONTENTS) == publisher.execute(CONTENTS))
            estate.check(subscriber)
            estate.check(publisher)

        for db in publisher, subscriber:
            db.execute("CREATE EXTENSION ivm")
            estate.fill(db)
        subscriber.execute("TRUNCATE sale, customer, visit")
        publisher.execute("CREATE PUBLICATION everything FOR ALL TABLES")
        assert publisher.execute("SELECT tablename FROM pg_publication_tables ORDER BY 1") == [
            ("customer",), ("sale",), ("visit_high",), ("visit_low",)]
        subscriber.execute("CREATE SUBSCRIPTION copy CONNECTION %s PUBLICATION everything WITH (streaming = on)",
                           [first.dsn()])
        replicate("SELECT")
        replicate(estate.TRADE)
        replicate("INSERT INTO sale SELECT g, 1 + g % 10, g FROM generate_series(1000, 3000) g")
        replicate("REFRESH MATERIALIZED VIEW v; TRUNCATE visit_low; INSERT INTO visit VALUES (now(), 'high')")
        replicate("TRUNCATE sale; INSERT INTO sale VALUES (1, 1, 1)")
        assert "ERROR" not in second.log()
