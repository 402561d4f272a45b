"""What maintenance reads is not the transaction's own reading, so it causes no serialization failure."""

import pytest

LOCKED_TABLES = """SELECT DISTINCT relname::text FROM pg_locks JOIN pg_class ON oid = relation
                   WHERE mode = 'SIReadLock' AND relkind = 'r'"""


def test_only_the_users_own_read_takes_a_predicate_lock(shop):
    if shop.value("SHOW debug_assertions") == "on":
        pytest.skip("not applicable: a server with assertions keeps tracking")
    shop.execute("CREATE TABLE note AS SELECT 1 AS id")
    shop.execute("""BEGIN ISOLATION LEVEL SERIALIZABLE;
                    TABLE note;
                    INSERT INTO sale VALUES (101, 1, 5);
                    PREPARE TRANSACTION 'joined to customer'""")
    try:
        assert shop.execute(LOCKED_TABLES) == [("note",)]
    finally:
        shop.execute("COMMIT PREPARED 'joined to customer'")
    shop.check()
