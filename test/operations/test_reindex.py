"""REINDEX and its like replace the indexes that a session has cached."""

import pytest

from operations.test_deadlocks import PART


@pytest.mark.parametrize("target", ["TABLE CONCURRENTLY {part}", "TABLE CONCURRENTLY v", "SCHEMA CONCURRENTLY public"])
def test_a_commit_that_waits_meanwhile(shop, other, target):
    shop.execute("BEGIN; INSERT INTO customer VALUES (11, 'new'); PREPARE TRANSACTION 'slow'")
    committing = shop.start_blocked(other, "INSERT INTO sale VALUES (1000, 11, 5), (1001, 1, 5)")
    admin = shop.session()
    reindexing = shop.start(admin, "REINDEX " + target.format(part=shop.value(PART)))
    shop.wait_until_blocked_or_done(admin, reindexing)
    shop.execute("COMMIT PREPARED 'slow'")
    committing.result()
    reindexing.result()
    shop.execute("INSERT INTO sale VALUES (1002, 11, 6)")
    shop.check()
    assert shop.status("v", "rebuilds") == 0
    shop.execute("CREATE EXTENSION amcheck")
    shop.execute("SELECT bt_index_check(indexrelid, true) FROM pg_index WHERE indrelid = ANY (%s::regclass[])",
                 [["v", shop.value(PART)]])


@pytest.mark.parametrize("commands", [
    ["REINDEX TABLE v"],
    ["REINDEX TABLE CONCURRENTLY v"],
    ["VACUUM FULL v"],
    ["REFRESH MATERIALIZED VIEW v"],
    # The second one truncates the files in place.
    ["REFRESH MATERIALIZED VIEW v; REFRESH MATERIALIZED VIEW v"],
    # Deletes pages, and then uses them for other rows.
    ["VACUUM v", "SELECT txid_current()", "VACUUM v", "INSERT INTO t SELECT generate_series(5001, 7000), 1"],
])
@pytest.mark.parametrize("same_session", [False, True])
def test_the_pages_that_a_writer_remembers_are_gone(db, commands, same_session):
    db.execute("CREATE TABLE t AS SELECT g AS k, 1 AS x FROM generate_series(1, 2500) g")
    db.create("v", "SELECT k, sum(x) FROM t GROUP BY k")
    writer = db.session()
    writer.execute("UPDATE t SET x = x + 1")
    db.execute("DELETE FROM t WHERE k % 500 <> 0")
    for command in commands:
        (writer if same_session else db).execute(command)
    rebuilds = db.status("v", "rebuilds")
    writer.execute("UPDATE t SET x = x + 1")
    db.check()
    assert db.status("v", "rebuilds") == rebuilds
