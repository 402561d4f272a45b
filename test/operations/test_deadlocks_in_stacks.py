"""Commands, catch-ups and commits must not deadlock when they meet at different levels of a stack of views."""

import pytest

IMMEDIATE, DEFERRED = "incremental", "incremental_deferred"
CATCH_UP = "SELECT ivm.refresh('low')"
TABLES = """
CREATE TABLE a (k int, x int); CREATE TABLE b (k int, y int); CREATE TABLE other (k int);
INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (1, 1);
CREATE FUNCTION f(bigint) RETURNS bigint IMMUTABLE RETURN $1;
"""


def create(db, name, method, query):
    db.execute(f"CREATE MATERIALIZED VIEW {name} USING {method} AS {query}")
    if method == DEFERRED:
        db.execute(f"SELECT ivm.set_lag('{name}', NULL)")


def stack(db, low, middle, top):
    """The view `top` reads `middle`, which joins the table b to `low`, which reads the table a."""
    db.execute(TABLES)
    create(db, "low", low, "SELECT k, sum(x) AS x FROM a GROUP BY k")
    db.execute("CREATE VIEW plain AS TABLE low")
    create(db, "middle", middle, "SELECT k, f(x), sum(y) AS y FROM plain JOIN b USING (k) GROUP BY k, x")
    create(db, "top", top, "SELECT sum(f + y) FROM middle")
    db.execute("CREATE UNIQUE INDEX ON middle (k); CREATE UNIQUE INDEX ON top (sum); INSERT INTO a VALUES (1, 2)")


def play(db, *steps):
    """Each step is the name of a session and its SQL. The next one starts when this one has ended or is waiting."""
    sessions, running = {}, {}
    for name, sql in steps:
        if name in running:
            running[name].result()
        session = sessions[name] = sessions.get(name) or db.session()
        running[name] = db.start(session, sql)
        db.wait_until_blocked_or_done(session, running[name])
    for last in running.values():
        last.result()
    views = [name for (name,) in db.execute("SELECT view::text FROM ivm.views JOIN pg_class c ON c.oid = view "
                                            "WHERE relispopulated")]
    for view in views:
        db.execute("SELECT ivm.refresh(%s)", [view])
    if views:
        db.check(*views)


COMMANDS = [
    "REFRESH MATERIALIZED VIEW middle",
    "REFRESH MATERIALIZED VIEW top",
    "REFRESH MATERIALIZED VIEW CONCURRENTLY middle",
    f"ALTER MATERIALIZED VIEW middle SET ACCESS METHOD {IMMEDIATE}",
    f"ALTER MATERIALIZED VIEW middle SET ACCESS METHOD {DEFERRED}",
    "DROP MATERIALIZED VIEW top, middle, low CASCADE",
    "CREATE OR REPLACE VIEW plain AS SELECT k, x + 1 AS x FROM low",
    "CREATE OR REPLACE FUNCTION f(bigint) RETURNS bigint IMMUTABLE RETURN $1 + 1",
]


# To pass its change on, a catch-up loads the views above, and its commit maintains the immediate ones. Setting the lag
# locks the view's position in the log, as the start of a catch-up does.
@pytest.mark.parametrize("method", [IMMEDIATE, DEFERRED])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_and_a_catch_up_beneath_it(db, method, command):
    stack(db, DEFERRED, method, method)
    play(db, ("reader", "BEGIN; SELECT ivm.set_lag('low', NULL)"), ("dba", command), ("reader", f"{CATCH_UP}; COMMIT"))


@pytest.mark.parametrize("command", [*COMMANDS, "REFRESH MATERIALIZED VIEW low WITH NO DATA"])
def test_a_command_that_waits_for_a_reader_lets_it_catch_up(db, command):
    stack(db, DEFERRED, DEFERRED, DEFERRED)
    play(db, ("reader", "BEGIN; TABLE low; TABLE plain; TABLE middle; TABLE top"), ("dba", command),
         ("reader", f"{CATCH_UP}; COMMIT"))


@pytest.mark.parametrize("first, then", [("INSERT INTO other VALUES (1)", CATCH_UP),
                                         (CATCH_UP, "INSERT INTO other VALUES (1)")])
@pytest.mark.parametrize("exists", [False, True])
def test_a_first_build_and_a_writer_that_catches_up(db, exists, first, then):
    stack(db, DEFERRED, DEFERRED, DEFERRED)
    command = f"CREATE MATERIALIZED VIEW new USING {DEFERRED} AS SELECT k FROM middle JOIN other USING (k)"
    if exists:
        db.execute(f"{command} WITH NO DATA")
        command = "REFRESH MATERIALIZED VIEW new"
    play(db, ("writer", f"BEGIN; {first}"), ("dba", command), ("writer", f"{then}; COMMIT"))


@pytest.mark.parametrize("command", ["REFRESH MATERIALIZED VIEW top", "REFRESH MATERIALIZED VIEW CONCURRENTLY top"])
def test_a_refresh_and_a_truncated_table_further_down(db, command):
    stack(db, IMMEDIATE, IMMEDIATE, IMMEDIATE)
    play(db, ("loader", "BEGIN; TRUNCATE a"), ("dba", command), ("loader", "COMMIT"))


def test_a_refresh_and_a_partition_that_came_while_it_waited(db):
    stack(db, DEFERRED, DEFERRED, DEFERRED)
    db.execute("CREATE TABLE parts (k int) PARTITION BY LIST (k); CREATE TABLE part AS SELECT 1 AS k")
    create(db, "new", DEFERRED, "SELECT k FROM low JOIN parts USING (k)")
    play(db, ("reader", f"BEGIN; {CATCH_UP}"), ("dba", "REFRESH MATERIALIZED VIEW new"),
         ("loader", "ALTER TABLE parts ATTACH PARTITION part DEFAULT"), ("loader", "BEGIN; TRUNCATE part"),
         ("owner", "GRANT SELECT ON new TO PUBLIC"), ("reader", "COMMIT"), ("loader", "COMMIT"))


def test_a_role_without_rights_cannot_hold_up_a_catch_up(db):
    stack(db, DEFERRED, DEFERRED, DEFERRED)
    db.session("alice").execute(f"""CREATE MATERIALIZED VIEW mine USING {DEFERRED} AS TABLE low WITH NO DATA; COMMIT;
                                    BEGIN; REFRESH MATERIALIZED VIEW mine WITH NO DATA""")
    db.execute(f"SET lock_timeout = '1s'; {CATCH_UP}")
    db.check("low")


# The GRANT makes the writer's commit load `low` again, which opens a table that the commit has not locked.
WARM_WRITER = [("writer", "INSERT INTO b VALUES (1, 2)"), ("writer", "BEGIN; INSERT INTO b VALUES (1, 3)")]
INVALIDATE_AND_TRUNCATE = [("owner", "GRANT SELECT ON low TO PUBLIC"), ("loader", "BEGIN; TRUNCATE a")]


def test_a_commit_whose_view_is_invalidated_while_it_locks(db):
    stack(db, IMMEDIATE, IMMEDIATE, IMMEDIATE)
    play(db, *WARM_WRITER, *INVALIDATE_AND_TRUNCATE, ("writer", "COMMIT"), ("loader", "COMMIT"))


def test_a_commit_whose_view_is_invalidated_while_it_maintains(db):
    stack(db, IMMEDIATE, IMMEDIATE, IMMEDIATE)
    create(db, "early", IMMEDIATE, "SELECT count(*) FROM other")
    db.execute("BEGIN; INSERT INTO other VALUES (1); PREPARE TRANSACTION 'holder'")
    play(db, *WARM_WRITER, ("writer", "INSERT INTO other VALUES (2); COMMIT"), *INVALIDATE_AND_TRUNCATE,
         ("loader", "COMMIT"), ("owner", "COMMIT PREPARED 'holder'"))


def test_a_new_connection_and_two_refreshes_from_the_bottom_up(db):
    stack(db, IMMEDIATE, IMMEDIATE, IMMEDIATE)
    create(db, "new", IMMEDIATE, "SELECT k FROM middle JOIN other USING (k)")
    play(db, ("dba", "BEGIN; REFRESH MATERIALIZED VIEW low"), ("writer", "INSERT INTO other VALUES (1)"),
         ("dba", "REFRESH MATERIALIZED VIEW middle; COMMIT"))
