"""What docs/applications.md tells application developers, beyond the output that it shows."""

import os
import subprocess

import pytest

from docs.pages import blocks
from operations.database import TRADE, fails

PAGE = "docs/applications.md"


@pytest.fixture
def populate():
    [statement] = [block for block in blocks(PAGE, "sql") if block.startswith("DO $$")]
    return statement


def test_a_test_database_from_a_schema_dump(shop, populate, tmp_path):
    # Neither the order of the names nor that of the OIDs is an order in which these can be refreshed.
    shop.execute("CREATE VIEW plain AS SELECT 0::numeric AS n")
    shop.create("a_top", "SELECT sum(n) FROM plain")
    shop.create("middle", "SELECT sum(n) AS n FROM v")
    shop.execute("""CREATE OR REPLACE VIEW plain AS TABLE middle;
                    CREATE MATERIALIZED VIEW "A late one" USING incremental_deferred AS TABLE a_top""")
    (tmp_path / "populate.sql").write_text(populate)
    [script] = blocks(PAGE, "sh")
    environment = {**shop.cluster.environment(), "PATH": f"{shop.cluster.bindir}:{os.environ['PATH']}"}
    try:
        subprocess.run(["sh", "-ec", script.replace(" app ", f" {shop.name} ")], cwd=tmp_path, env=environment,
                       check=True)
        with shop.cluster.session("app_test") as copy:
            copy.execute("INSERT INTO customer VALUES (1, 'r'); INSERT INTO sale VALUES (1, 1, 5), (2, 1, 6)")
            copy.execute("""SELECT ivm.refresh('"A late one"')""")
            assert copy.execute('TABLE "A late one"') == [(2,)]
    finally:
        for name in "app_test", "app_template":
            shop.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


def test_an_ordinary_role_loads_the_schema(shop, new_database, populate):
    target = new_database()
    dump = shop.run("pg_dump", "--schema-only", "--no-owner", "--no-privileges", "--no-comments").stdout
    target.run("psql", "-X", "-U", "alice", "-v", "ON_ERROR_STOP=1", input=dump)
    alice = target.session("alice")
    alice.execute("INSERT INTO customer VALUES (1, 'r'); INSERT INTO sale VALUES (1, 1, 5)")
    with fails("55000", "has not been populated"):
        alice.execute("TABLE v")
    alice.execute(populate)
    assert alice.execute("TABLE v") == [("r", 1, 5, 5)]


@pytest.mark.parametrize("before, after", [
    ("ALTER TABLE sale DISABLE TRIGGER ALL", "ALTER TABLE sale ENABLE TRIGGER ALL"),
    ("SET session_replication_role = replica", "RESET session_replication_role"),
])
def test_fixtures(shop, before, after):
    shop.execute(f"{before}; {TRADE} {after}")
    shop.check()


def test_only_a_dry_run_brings_the_error_forward(shop):
    shop.create("w", "SELECT 100 / amount FROM sale")
    guarded = """DO $$ BEGIN INSERT INTO sale VALUES (1000, 1, 0); SET CONSTRAINTS ALL IMMEDIATE; {}
                 EXCEPTION WHEN division_by_zero THEN NULL; END $$"""
    with fails("22012", "division by zero"):
        shop.execute(guarded.format(""))
    shop.execute(guarded.format("PERFORM FROM ivm.dry_run();"))
    assert shop.execute("SELECT FROM sale WHERE id = 1000") == []


def test_writers_of_one_group_do_not_fail_each_other(shop, other):
    shop.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; INSERT INTO sale VALUES (1000, 1, 1)")
    other.execute("INSERT INTO sale VALUES (1001, 1, 1)")
    shop.execute("COMMIT")
    shop.check()


def test_a_local_lock_timeout_holds_during_the_commit(shop, other):
    other.execute("BEGIN; INSERT INTO sale VALUES (1001, 1, 1); PREPARE TRANSACTION 'same group'")
    shop.execute("SET lock_timeout = 0; BEGIN; SET LOCAL lock_timeout = 50; INSERT INTO sale VALUES (1000, 1, 1)")
    try:
        with fails("55P03", "lock timeout"):
            shop.start(shop, "COMMIT").result(timeout=20)
    finally:
        other.execute("ROLLBACK PREPARED 'same group'")


def test_a_local_limit_holds_during_the_commit(db):
    db.execute("CREATE TABLE edge (a int, b int)")
    db.create("w", """WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT b FROM r JOIN edge ON a = n) TABLE r""")
    db.execute("BEGIN; SET LOCAL ivm.max_recursion_depth = 2; INSERT INTO edge VALUES (1, 2), (2, 3), (3, 4), (4, 5)")
    with fails("54000", "max_recursion_depth"):
        db.execute("COMMIT")


def test_what_schema_tools_see(shop):
    listed = "SELECT table_name FROM information_schema.{} WHERE table_schema = 'public' GROUP BY 1 ORDER BY 1"
    for catalog in "tables", "columns":
        assert shop.execute(listed.format(catalog)) == [("customer",), ("sale",)]
    assert shop.execute("SELECT matviewname FROM pg_matviews WHERE schemaname <> 'ivm'") == [("v",)]
    assert shop.execute("SELECT indexname FROM pg_indexes WHERE tablename = 'v'") == [("v_ivm_rows",)]
