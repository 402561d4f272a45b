"""A view whose stored rows the server has outdated is rebuilt once, with no warning, and no other view is."""

import os

import pytest

from operations.database import Database
from operations.tag import HASH_TAG, TAG
from support.cluster import Cluster
from support.upgrade import pg_upgrade

# Release 0.1 recorded only the first part of a fingerprint.
AS_OF_0_1 = r"UPDATE pg_seclabel SET label = regexp_replace(label, '(layout=\d+)/\d+', '\1')"


def write(db, sql):
    """Returns the views that have been rebuilt so far."""
    session = db.session()
    session.execute(sql)
    assert session.connection.notices == []
    db.check()
    counts = dict(db.execute("SELECT view::text, rebuilds FROM ivm.views WHERE rebuilds > 0"))
    assert set(counts.values()) <= {1}
    return set(counts)


def test_the_server_may_have_taken_equal_intervals_for_identical(db):
    """A cluster that was initialised before 15.5 has this support function."""
    db.execute("CREATE TABLE t (k interval, n int); INSERT INTO t VALUES ('1 day', 1)")
    db.create("groups", "SELECT k, sum(n) FROM t GROUP BY k")
    db.create("others", "SELECT n, sum(k) FROM t GROUP BY n")
    db.execute("ALTER OPERATOR FAMILY interval_ops USING btree ADD FUNCTION 4 (interval, interval) btequalimage(oid)")
    assert write(db, "INSERT INTO t VALUES ('2 days', 2)") == {"groups"}
    db.session().execute("INSERT INTO t VALUES ('24 hours', 3)")
    assert db.execute("SELECT sum FROM groups ORDER BY k") == [(4,), (2,)]


@pytest.mark.parametrize("old_label", [False, True])
def test_a_type_gains_a_hash_function(db, old_label):
    db.execute(TAG + "CREATE TABLE t (k tag, n int); INSERT INTO t VALUES ('a', 1), ('b', 2)")
    db.create("groups", "SELECT k, count(*) FROM t GROUP BY k")
    db.create("lists", "SELECT DISTINCT ARRAY[k] FROM t")
    db.create("plain", "SELECT k, n FROM t")
    db.create("others", "SELECT n, count(k) FROM t GROUP BY n")
    if old_label:
        db.execute(AS_OF_0_1)
    assert write(db, "INSERT INTO t VALUES ('a', 3)") == set()
    cached = db.session()
    cached.execute("INSERT INTO t VALUES ('b', 4)")
    db.execute(HASH_TAG)
    cached.execute("INSERT INTO t VALUES ('a', 5)")
    assert cached.connection.notices == []
    db.check()
    assert write(db, "DELETE FROM t WHERE n < 3") == {"groups", "lists"}


VIEWS = {
    "squares": "SELECT id, x ^ 2 AS square FROM t",
    "total": "SELECT sum(power(x, 2)) FROM t",
    "records": "SELECT r::text, count(*) FROM (SELECT ROW(s, 1) AS r FROM t) q GROUP BY r",
    "steady": "SELECT s, sum(x), max(lower(s)) FROM t GROUP BY s",
    "plain_records": "SELECT r::text, count(*) FROM (SELECT ROW(x, 'a'::text) AS r FROM t) q GROUP BY r",
    "tags": "SELECT k, count(*) FROM t GROUP BY k",
}


@pytest.mark.skipif("IVM_OLD_BINDIR" not in os.environ,
                    reason="not applicable: make test-versions runs it, with an older server in IVM_OLD_BINDIR")
@pytest.mark.parametrize("old_label", [False, True])
def test_pg_upgrade_rebuilds_only_what_it_changes(old_label):
    with Cluster(bindir=os.environ["IVM_OLD_BINDIR"]) as old, Cluster() as new:
        with Database(old) as db:
            db.execute("CREATE EXTENSION ivm;" + TAG + HASH_TAG + """
                CREATE COLLATION own FROM "C";
                CREATE TABLE t (id int PRIMARY KEY, x numeric, s text COLLATE own, k tag);
                INSERT INTO t SELECT i, i * 100.5, i % 2, (i % 2)::text::tag FROM generate_series(1, 6) i""")
            for name, query in VIEWS.items():
                db.create(name, query)
            if old_label:
                db.execute(AS_OF_0_1)
            # A label of release 0.1 does not say which version has raised the numbers.
            powers_change = old_label or int(db.value("SHOW server_version_num")) < 160000
        outdated = {"records", "squares", "total"} if powers_change else {"records"}
        pg_upgrade(old, new)
        with Database(new) as db:
            db.execute("ANALYZE")
            assert write(db, "DELETE FROM t WHERE id = 1") == outdated
            assert write(db, "DELETE FROM t WHERE id = 2") == outdated
