"""VACUUM, ANALYZE, CLUSTER and REINDEX reach the backing tables and the log tables, and lose nothing."""

import pytest

from operations.database import fails

QUERY = "SELECT g, avg(x) FROM t GROUP BY g"
OWN = "FROM pg_class c WHERE relkind = 'm' AND relnamespace = 'ivm'::regnamespace"


@pytest.fixture
def views(db):
    db.execute("SET ivm.rebuild_threshold = 0; CREATE TABLE t (g int, x int)")
    db.create("v", QUERY)
    db.execute(f"CREATE MATERIALIZED VIEW later USING incremental_deferred AS {QUERY};"
               "SELECT ivm.set_lag('later', NULL)")
    return db


def write(db, group):
    db.execute(f"INSERT INTO t VALUES ({group}, 1), (1, {group})")


def assert_maintained(db):
    """In a new session too, and with a backlog from before."""
    write(db.session(), 7)
    db.session().execute("SELECT ivm.refresh('later')")
    db.check()
    assert db.value("SELECT sum(rebuilds) FROM ivm.views") == 0


@pytest.mark.parametrize("command", [
    ["psql", "-Xc", "VACUUM FULL"],
    ["vacuumdb", "--full", "--analyze"],
    ["psql", "-Xc", "CLUSTER"],
], ids=" ".join)
def test_a_rewrite_gives_back_the_space(views, command):
    for (table, index) in views.execute(f"""SELECT oid::regclass::text,
            (SELECT relname FROM pg_class JOIN pg_index ON oid = indexrelid WHERE indrelid = c.oid LIMIT 1) {OWN}"""):
        views.execute(f"ALTER MATERIALIZED VIEW {table} CLUSTER ON {index}")
    for change in "INSERT INTO t SELECT i, i * 7919 FROM generate_series(1, 20000) i", "DELETE FROM t WHERE g > 1":
        views.execute(change)
        views.execute("SELECT ivm.refresh('later')")
    write(views, 5)
    large = f"SELECT count(*) {OWN} AND pg_total_relation_size(oid) > 100000"
    assert views.value(large) == 3
    views.run(*command)
    assert views.value(large) == 0
    assert_maintained(views)


@pytest.mark.parametrize("command", ["VACUUM FULL v", "CLUSTER v USING by_group",
                                     "BEGIN; INSERT INTO t VALUES (2, 2); CLUSTER v USING by_group; COMMIT"])
def test_a_rewrite_of_a_view_reaches_its_backing_tables(views, command):
    views.execute("CREATE INDEX by_group ON v (g); INSERT INTO t SELECT i, i FROM generate_series(1, 20000) i")
    views.execute("DELETE FROM t WHERE g > 1")
    assert views.status("v", "size") > 1000000
    views.session().execute(command)
    assert views.status("v", "size") < 100000
    write(views, 3)
    views.check("v")


@pytest.mark.parametrize("command", ["VACUUM (FREEZE, ANALYZE)", "REINDEX DATABASE {}",
                                     "REINDEX DATABASE CONCURRENTLY {}", "REINDEX SCHEMA CONCURRENTLY ivm"])
def test_other_commands_for_the_whole_database(views, command):
    write(views, 5)
    state = f"""SELECT oid, relfrozenxid::text,
                       (SELECT sum(relfilenode::int8) FROM pg_class JOIN pg_index ON oid = indexrelid
                        WHERE indrelid = c.oid) {OWN}"""
    before = set(views.execute(state))
    views.session().execute(command.format(views.name))
    assert len(before) == 4 and not before & set(views.execute(state))
    assert_maintained(views)


@pytest.mark.parametrize("holder", ["INSERT INTO t VALUES (3, 3); SELECT ivm.refresh('later')", "TABLE {}"],
                         ids=["leaves the copy", "leaves the original"])
@pytest.mark.parametrize("relation", ["ivm.log", "ivm.positions", "later", "part"])
def test_a_cancelled_reindex_leaves_an_index_that_is_not_read(views, relation, holder):
    """A writer stops it before the new index is built, and a reader after the two have changed places."""
    if relation == "part":
        relation = views.value(f"SELECT min(oid::regclass::text) {OWN} AND relname ~ '^later'")
    other, admin = views.session(), views.session()
    write(views, 2)
    other.execute("BEGIN;" + holder.format(relation))
    reindex = views.start_blocked(admin, f"REINDEX TABLE CONCURRENTLY {relation}")
    views.execute("SELECT pg_cancel_backend(%s)", [admin.pid])
    with fails("57014", "cancel"):
        reindex.result()
    other.execute("COMMIT")
    assert views.execute("SELECT FROM pg_index WHERE NOT indisvalid AND indrelid = %s::regclass", [relation])
    assert_maintained(views)
    # Now the invalid index is the older one.
    admin.execute(f"REINDEX TABLE CONCURRENTLY {relation}")
    write(views, 4)
    assert_maintained(views)


def test_an_administrators_index_on_the_log_is_not_taken_for_ours(views):
    views.execute("CREATE INDEX ON ivm.log (written_at); CREATE INDEX ON ivm.log (relation, rows)")
    views.execute("REINDEX INDEX CONCURRENTLY ivm.log_order")
    assert_maintained(views)
    with fails("0A000", "expression"):
        views.execute("CREATE INDEX ON ivm.log ((rows + 1))")


def test_a_dropped_index_of_the_log_can_be_made_again(views):
    write(views, 5)
    views.execute("DROP INDEX ivm.log_order")
    with fails("55000", "no valid index") as caught:
        views.execute("SELECT ivm.refresh('later')")
    views.execute("CREATE" + caught.value.diag.message_hint.split("CREATE")[1].rstrip("."))
    assert_maintained(views)
