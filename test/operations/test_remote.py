"""Maintenance runs before postgres_fdw commits its remote side, so that both fail together."""

import pytest

from operations.database import fails
from support.cluster import SUPERUSER

LOCAL, REMOTE = "INSERT INTO t VALUES (0)", "INSERT INTO far VALUES (1)"


@pytest.fixture
def linked(db):
    """The foreign table `far` is the table `near` of the same database."""
    directory = db.value("SHOW unix_socket_directories")
    db.execute(f"""
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw
          OPTIONS (host '{directory}', port '{db.value("SHOW port")}', dbname '{db.name}');
        CREATE USER MAPPING FOR CURRENT_USER SERVER here OPTIONS (user '{SUPERUSER}');
        CREATE TABLE near (id int);
        CREATE FOREIGN TABLE far (id int) SERVER here OPTIONS (table_name 'near');
        CREATE TABLE t (x int);
        CREATE TABLE late (id int);
        CREATE FUNCTION send() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {REMOTE}; RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER send AFTER INSERT ON late INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION send()""")
    db.create("v", "SELECT 1 / x AS inverse FROM t")
    return db


@pytest.mark.parametrize("writes", [
    f"{LOCAL}; {REMOTE}",
    f"{REMOTE}; {LOCAL}",
    f"{LOCAL}; INSERT INTO late VALUES (1)",
    f"SAVEPOINT s; {LOCAL}; ROLLBACK TO s; {LOCAL}; {REMOTE}",
    f"SAVEPOINT s; {LOCAL}; RELEASE s; {REMOTE}",
])
def test_an_error_in_upkeep_undoes_the_remote_write(linked, writes):
    writer = linked.session()
    writer.execute("INSERT INTO t VALUES (1)")
    with fails("22012", "division by zero"):
        writer.execute(f"BEGIN; {writes}; COMMIT")
    assert linked.execute("TABLE near") == []
    writer.execute(f"BEGIN; INSERT INTO t VALUES (2); {REMOTE}; COMMIT")
    assert linked.execute("TABLE near") == [(1,)]
    linked.check()


def test_a_transaction_shows_no_cursor_of_ours(linked):
    assert linked.execute("BEGIN; INSERT INTO t VALUES (1); TABLE pg_cursors") == []


def test_copy_freeze_still_works(linked):
    linked.execute("BEGIN; TRUNCATE t; COPY t FROM PROGRAM 'echo 1' (FREEZE); COMMIT")
    assert linked.execute("TABLE v") == [(1,)]
