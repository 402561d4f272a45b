"""ivm.assess on a whole database, and beside other sessions."""

from docs.pages import blocks


def test_the_migration_query_lists_views_in_dependency_order(shop):
    # Neither the order of the names nor that of the OIDs is the order of the dependencies.
    shop.execute("""
        CREATE VIEW plain AS SELECT 0::numeric AS n;
        CREATE MATERIALIZED VIEW a_top AS SELECT n, random() FROM plain;
        CREATE MATERIALIZED VIEW z_low AS SELECT sum(n) AS n FROM v;
        CREATE MATERIALIZED VIEW "Middle" AS TABLE z_low;
        CREATE OR REPLACE VIEW plain AS TABLE "Middle" """)
    findings = shop.execute(blocks("docs/migrating.md", "sql")[0])
    assert [finding[:3] for finding in findings] == [
        ("z_low", "ready", None), ('"Middle"', "ready", None), ("a_top", "refusal", "random()")]


def test_it_does_not_wait_for_a_writer(shop, other):
    other.execute("BEGIN; LOCK sale, customer IN EXCLUSIVE MODE")
    shop.execute("SET lock_timeout = '1s'")
    kinds = shop.execute("SELECT kind FROM ivm.assess('SELECT cume_dist() OVER (ORDER BY id) FROM sale')")
    assert kinds == [("recompute",)]
    other.execute("ROLLBACK")


def test_it_leaves_the_writes_of_its_transaction_alone(shop):
    shop.execute("BEGIN; INSERT INTO sale VALUES (1000, 1, 1)")
    assert shop.execute("SELECT kind FROM ivm.assess('SELECT v.*, random() FROM v')") == [("refusal",)]
    shop.execute("COMMIT")
    shop.check()
