"""REINDEX CONCURRENTLY replaces the indexes that a commit has cached."""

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
