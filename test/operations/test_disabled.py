"""While capture is off a view refuses reads, and when it is back the view is rebuilt."""

import pytest

from operations.database import TRADE, fails
from support.cluster import Cluster

ROW_TRIGGER = "TRIGGER ivm_capture AFTER INSERT OR UPDATE OR DELETE ON sale FOR EACH ROW"


@pytest.mark.parametrize("off, on", [
    ("ALTER TABLE sale DISABLE TRIGGER ALL", "ALTER TABLE sale ENABLE TRIGGER ALL"),
    ("ALTER TABLE sale DISABLE TRIGGER ivm_capture_truncate", "ALTER TABLE sale ENABLE TRIGGER USER"),
    ("ALTER TABLE sale ENABLE REPLICA TRIGGER ivm_capture", "ALTER TABLE sale ENABLE TRIGGER ivm_capture"),
    ("ALTER TRIGGER ivm_capture ON sale RENAME TO other", "ALTER TRIGGER other ON sale RENAME TO ivm_capture"),
    ("DROP TRIGGER ivm_capture ON sale", f"CREATE {ROW_TRIGGER} EXECUTE FUNCTION ivm.capture()"),
    ("DROP TRIGGER ivm_capture ON sale", "REFRESH MATERIALIZED VIEW v"),
    (f"CREATE OR REPLACE {ROW_TRIGGER} WHEN (false) EXECUTE FUNCTION ivm.capture()",
     f"CREATE OR REPLACE {ROW_TRIGGER} EXECUTE FUNCTION ivm.capture()"),
])
def test_off_and_on(shop, off, on):
    shop.create("above", "SELECT sum(total) FROM v")
    other = shop.session()
    other.execute(TRADE + "PREPARE reading AS TABLE v; EXECUTE reading")
    shop.execute(off)
    other.execute(TRADE)
    with fails("55000", 'cannot be read while its triggers on "sale" are disabled or missing.*REFRESH'):
        other.execute("EXECUTE reading")
    with fails("55000", '"above" cannot be read while "v", which it reads, is suspended'):
        shop.session().execute("TABLE above")
    assert shop.status("v", "state") == "suspended"
    shop.execute(on)
    shop.check()
    other.execute("SET session_replication_role = replica;" + TRADE)
    shop.check()


def test_two_tables_enabled_at_once(shop):
    shop.execute("ALTER TABLE sale DISABLE TRIGGER ALL; ALTER TABLE customer DISABLE TRIGGER ALL;" + TRADE)
    first, second = shop.session(), shop.session()
    first.execute("BEGIN; ALTER TABLE sale ENABLE TRIGGER ALL")
    enabling = shop.start_blocked(second, "ALTER TABLE customer ENABLE TRIGGER ALL")
    first.execute("COMMIT")
    enabling.result()
    shop.check()


def test_a_view_without_data_is_not_filled_by_triggers(shop):
    shop.create("w", "SELECT sum(amount) FROM sale WITH NO DATA")
    shop.execute("ALTER TABLE sale DISABLE TRIGGER ALL; ALTER TABLE sale ENABLE TRIGGER ALL")
    assert shop.status("w", "state") == "unpopulated"


@pytest.mark.parametrize("options", [[], ["--disable-triggers"], ["--disable-triggers", "--jobs=3"]])
def test_data_only_restore(shop, tmp_path, options):
    before = sorted(shop.execute("TABLE v"))
    shop.run("pg_dump", "-Fc", "--data-only", "-t", "sale", "-t", "customer", "-f", tmp_path / "dump")
    shop.execute("TRUNCATE sale, customer")
    shop.run("pg_restore", "--data-only", *options, "-d", shop.name, tmp_path / "dump")
    assert sorted(shop.execute("TABLE v")) == before
    shop.execute(TRADE)
    shop.check()


def test_single_user_mode_makes_no_view_that_would_go_stale():
    def errors(sql):
        return cluster.run("postgres", "--single", "-D", cluster.data_directory, "postgres", input=sql + "\n",
                           as_server=True).stderr

    cluster = Cluster()
    try:
        assert "a cluster that has never been started" in errors("CREATE EXTENSION ivm")
        cluster.start()
        cluster.run("psql", "-Xc", "CREATE EXTENSION ivm; CREATE TABLE t (x int)")
        cluster.stop()
        assert "with event triggers off" in errors("CREATE MATERIALIZED VIEW v USING incremental AS TABLE t")
    finally:
        cluster.destroy()
