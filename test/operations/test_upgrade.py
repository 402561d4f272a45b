"""pg_upgrade, and ALTER EXTENSION ivm UPDATE."""

import os
import re
from pathlib import Path

import pytest

from operations import estate
from operations.database import Database, wait_until
from support.cluster import Cluster
from support.upgrade import pg_upgrade

ROOT = Path(__file__).parents[2]
CURRENT = re.search(r"default_version = '(.*)'", (ROOT / "ivm.control").read_text())[1]
# A release keeps its installation script, and the next one adds ivm--OLD--NEW.sql. That puts it in this list.
RELEASES = [script.stem.split("--")[1] for script in sorted(ROOT.glob("sql/ivm--*.sql"))
            if script.stem.count("--") == 1]

MEMBERS = """
SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::text),
       CASE WHEN p.prokind = 'f' THEN pg_get_functiondef(p.oid) WHEN c.relkind = 'v' THEN pg_get_viewdef(c.oid) END,
       coalesce(p.proacl, c.relacl)::text, c.relispopulated, (SELECT amname FROM pg_am WHERE oid = c.relam)
FROM pg_depend LEFT JOIN pg_proc p ON (classid, objid) = (p.tableoid, p.oid)
               LEFT JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid)
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'ivm') ORDER BY 1
"""


@pytest.mark.parametrize("release", RELEASES)
def test_update_gives_what_a_new_installation_has(db, new_database, release):
    old = new_database("template0")
    old.execute("CREATE EXTENSION ivm VERSION %s", [release])
    estate.fill(old)
    old.execute("ALTER EXTENSION ivm UPDATE")
    assert old.value("SELECT extversion FROM pg_extension WHERE extname = 'ivm'") == CURRENT
    assert old.execute(MEMBERS) == db.execute(MEMBERS)
    estate.check_maintained(old)


@pytest.mark.skipif("IVM_BINDIR" not in os.environ, reason="adds a file to the installation, so it needs a private one")
def test_update_to_a_next_release(db):
    """The event triggers see an update script replace the functions and views that they work with."""
    script = Path(db.run("pg_config", "--sharedir").stdout.strip()) / "extension" / f"ivm--{CURRENT}--next.sql"
    estate.fill(db)
    script.write_text("""
        CREATE OR REPLACE FUNCTION ivm.capture() RETURNS trigger AS 'MODULE_PATHNAME', 'ivm_capture' LANGUAGE c;
        CREATE OR REPLACE FUNCTION ivm.on_ddl() RETURNS event_trigger AS 'MODULE_PATHNAME', 'ivm_on_ddl' LANGUAGE c;
        CREATE VIEW ivm.added AS SELECT view FROM ivm.views;""")
    script.chmod(0o644)
    try:
        db.execute("ALTER EXTENSION ivm UPDATE TO 'next'")
    finally:
        script.unlink()
    assert db.value("SELECT count(*) FROM ivm.added") == len(estate.VIEWS) + 1
    estate.check_maintained(db)


def test_backing_tables_of_another_release_are_replaced(shop):
    shop.execute("UPDATE pg_seclabel SET label = regexp_replace(label, 'layout=[0-9]+', 'layout=0')")
    shop.session().execute(estate.TRADE)
    assert shop.status("v", "rebuilds") == 1
    shop.check()


@pytest.mark.skipif("IVM_OLD_BINDIR" not in os.environ,
                    reason="not applicable: make test-versions runs it, with an older server in IVM_OLD_BINDIR")
@pytest.mark.parametrize("mode, version", [("--copy", CURRENT), ("--link", CURRENT), ("--link", "0.1")])
def test_pg_upgrade(mode, version):
    with Cluster(bindir=os.environ["IVM_OLD_BINDIR"]) as old, Cluster() as new:
        with Database(old) as db:
            db.execute("CREATE EXTENSION ivm VERSION %s; CREATE ROLE alice LOGIN SUPERUSER", [version])
            estate.fill(db, db.session("alice"))
            db.execute("ALTER ROLE alice NOSUPERUSER")
            estate.write(db)
            before = estate.objects(db)
        pg_upgrade(old, new, mode)
        with Database(new) as db:
            assert estate.objects(db) == before
            db.execute("ALTER EXTENSION ivm UPDATE")
            estate.check_maintained(db)
            db.execute("VACUUM FULL ivm.log")
            db.execute("DROP MATERIALIZED VIEW unfilled, " + ", ".join(estate.VIEWS))
            assert db.leftovers() == []


def test_pg_upgrade_keeps_frozen_rows_and_mirrors():
    with Cluster(bindir=os.environ.get("IVM_OLD_BINDIR")) as old, Cluster() as new:
        with Database(old) as db:
            db.execute("CREATE EXTENSION ivm; CREATE TABLE t (k int); INSERT INTO t VALUES (1), (1), (2)")
            db.create("v", "SELECT k, count(*) FROM t GROUP BY k")
            db.execute("SELECT ivm.freeze('v', 'k', 2); DELETE FROM t WHERE k = 1")
            db.execute("CALL ivm.replace('v', 'SELECT k, count(*), sum(k) FROM t GROUP BY k')")
            db.execute("CREATE TABLE copy (k int PRIMARY KEY, count bigint, sum bigint); "
                       "SELECT ivm.mirror('v', 'copy', '0')")
        pg_upgrade(old, new)
        with Database(new) as db:
            db.execute("INSERT INTO t VALUES (1), (2)")
            db.execute("SELECT ivm.freeze('v', 'k', 3); TRUNCATE t")
            rows = [(1, 2, None), (2, 2, 4)]
            assert db.execute("TABLE v ORDER BY k") == rows
            wait_until(lambda: db.execute("TABLE copy ORDER BY k") == rows)
