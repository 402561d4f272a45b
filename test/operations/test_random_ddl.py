"""Seeded mixes of schema changes, writes and rollbacks, from sessions both old and new. IVM_SEEDS asks for more."""

import os
import random

import psycopg2
import pytest

SCHEMA = """
CREATE TABLE a (id int PRIMARY KEY, k int, x int);
CREATE TABLE b (id int CONSTRAINT b_key PRIMARY KEY, k int, x int);
CREATE TABLE p (id int, k int, x int) PARTITION BY LIST (k);
CREATE TABLE p0 PARTITION OF p FOR VALUES IN (0, 1);
CREATE TABLE p1 PARTITION OF p FOR VALUES IN (2, 3);
CREATE TABLE child (LIKE a);
CREATE VIEW plain AS SELECT id, k, x FROM a;
CREATE FUNCTION f(int) RETURNS int IMMUTABLE RETURN $1 % 3;
CREATE SEQUENCE ids;
"""
TABLES = "a", "b", "p", "p0", "p1", "child"
VIEWS = "v0", "v1", "v2", "v3"
# Each has the columns id, k and x, so that any can read any other.
QUERIES = [
    "SELECT id, k, x FROM {source} WHERE x > 2",
    "SELECT max(id) AS id, k, sum(x)::int AS x FROM {source} GROUP BY k",
    "SELECT s.id, b.k, s.x FROM {source} s JOIN b ON b.id = s.x",
    "SELECT s.id, s.k, t.x FROM {source} s LEFT JOIN {table} t USING (k)",
    "SELECT DISTINCT 0 AS id, k, f(x) AS x FROM {source}",
    "SELECT id, k, rank() OVER (PARTITION BY k ORDER BY x)::int AS x FROM {source}",
    "WITH RECURSIVE r AS (SELECT k, x FROM {source} UNION SELECT r.k, t.x FROM r JOIN {table} t ON t.k = r.x) "
    "SELECT 0 AS id, k, x FROM r",
]
WRITES = [
    "INSERT INTO {table} (id, k, x) SELECT nextval('ids'), {n} % 4, g + {n} FROM generate_series(0, 2) g",
    "UPDATE {table} SET x = (x + {n}) % 9 WHERE id % 3 = {n} % 3",
    "UPDATE {table} SET k = {n} % 4 WHERE x = {n}",
    "DELETE FROM {table} WHERE x = {n}",
]
REPLACEMENTS = ["CALL ivm.replace('{view}', $${query}$$)",
                "CALL ivm.replace('{view}', $$SELECT *, x + {n} AS y FROM ({query}) q$$)"]
CHANGES = 3 * ["CREATE MATERIALIZED VIEW {view} USING {method} AS {query}",
               "DROP MATERIALIZED VIEW {view} CASCADE; CREATE MATERIALIZED VIEW {view} USING {method} AS {query}"] + [
    "DROP MATERIALIZED VIEW {view} CASCADE",
    "ALTER MATERIALIZED VIEW {view} SET ACCESS METHOD {method}",
    "REFRESH MATERIALIZED VIEW {view}",
    "REFRESH MATERIALIZED VIEW CONCURRENTLY {view}",
    "REFRESH MATERIALIZED VIEW {view} WITH NO DATA",
    "SELECT ivm.refresh('{view}')",
    "CREATE OR REPLACE VIEW plain AS SELECT id, k, x FROM {table}",
    "CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE RETURN $1 % ({n} + 1)",
    "TRUNCATE {table}",
    "CLUSTER a USING a_pkey",
    "ALTER TABLE {table} ADD spare int DEFAULT nextval('ids')",
    "ALTER TABLE {table} DROP spare",
    "ALTER TABLE b DROP CONSTRAINT b_key; INSERT INTO b (id, k, x) VALUES ({n}, 0, 0), ({n}, 1, 1)",
    "DELETE FROM b WHERE id < 9; ALTER TABLE b ADD CONSTRAINT b_key PRIMARY KEY (id)",
    "ALTER TABLE p DETACH PARTITION p1",
    "ALTER TABLE p ATTACH PARTITION p1 FOR VALUES IN (2, 3)",
    "DROP TABLE p1 CASCADE; CREATE TABLE p1 PARTITION OF p FOR VALUES IN (2, 3)",
    "ALTER TABLE child ALTER id SET NOT NULL; ALTER TABLE child INHERIT a",
    "ALTER TABLE child NO INHERIT a",
    "ALTER TABLE {table} DISABLE TRIGGER ALL",
    "ALTER TABLE {table} ENABLE TRIGGER ALL",
    "CALL ivm.build('{view}')",
    "SELECT ivm.freeze('{view}', 'k', {n} % 4)",
    "SELECT ivm.freeze('{view}', 'x', {n})",
] + 2 * [*REPLACEMENTS, "ALTER TABLE {table} ALTER {column} TYPE {type}"]
# These run outside a transaction block.
ONLINE = [*REPLACEMENTS, "CALL ivm.build('{view}', '{method}')"]
SAVEPOINTS = ["SAVEPOINT s", "ROLLBACK TO s", "RELEASE s"]
ENDINGS = [["COMMIT"], ["COMMIT"], ["ROLLBACK"], ["PREPARE TRANSACTION 't'", "COMMIT PREPARED 't'"],
           ["PREPARE TRANSACTION 't'", "ROLLBACK PREPARED 't'"]]
NOT_READABLE = "55000"


def statement(rng, choices=None):
    names = {"table": rng.choice(TABLES), "view": rng.choice(VIEWS), "n": rng.randrange(9),
             "source": rng.choice([*TABLES, *VIEWS, "plain", "plain"]),
             "column": rng.choice(["id", "k", "x"]), "type": rng.choice(["int", "int", "bigint", "numeric(12)"]),
             "method": rng.choice(["incremental", "incremental", "incremental_deferred"])}
    query = rng.choice(QUERIES).format(**names)
    return rng.choice(choices or rng.choices([WRITES, CHANGES, SAVEPOINTS], [5, 5, 1])[0]).format(query=query, **names)


def write_everywhere(rng, session):
    for table in "a", "b", "p", "child":
        attempt(session, rng.choice(WRITES).format(table=table, n=rng.randrange(9)))


def attempt(session, sql):
    """The server may refuse what makes no sense in the present state, but not with an internal error."""
    print(f"{sql};  -- {session.pid}")
    try:
        session.execute(sql if sql in SAVEPOINTS else f"SAVEPOINT own; {sql}; RELEASE own")
    except psycopg2.Error as error:
        assert error.pgcode and not error.pgcode.startswith("XX"), error
        session.execute("ROLLBACK; BEGIN" if sql in SAVEPOINTS else "ROLLBACK TO own; RELEASE own")


def attempt_online(session, sql):
    print(f"{sql};  -- {session.pid}")
    try:
        session.execute(sql)
    except psycopg2.Error as error:
        assert error.pgcode and not error.pgcode.startswith("XX"), error


def check(db, session):
    """Returns how many views it could read. It leaves the transaction as it was."""
    readable = 0
    for view, mode in session.execute("SELECT view::text, mode FROM ivm.views"):
        session.execute("SAVEPOINT look")
        try:
            if mode == "deferred":
                session.execute("SELECT ivm.refresh(%s)", [view])
            db.check(view, session=session)
            readable += 1
        except psycopg2.Error as error:
            assert error.pgcode == NOT_READABLE, error
        session.execute("ROLLBACK TO look; RELEASE look")
    return readable


@pytest.mark.parametrize("seed", range(int(os.environ.get("IVM_SEEDS", 15))))
def test_views_equal_their_queries_or_say_why_not(db, seed):
    rng = random.Random(seed)
    db.execute(SCHEMA)
    if seed % 2:
        db.execute(f"ALTER DATABASE {db.name} SET ivm.max_switch_rows = 0")
    for view, source in zip(VIEWS, ["plain", "a", "p", "v2"]):
        db.create(view, rng.choice(QUERIES).format(source=source, table=rng.choice(TABLES)))
    sessions = [db.session(), db.session()]
    compared = 0
    for _ in range(40):
        if rng.random() < 0.5:
            sessions.pop(0).close()
            sessions.append(db.session())
        session = rng.choice(sessions)
        session.execute("BEGIN")
        for _ in range(rng.randint(1, 5)):
            attempt(session, statement(rng))
        if rng.random() < 0.6:
            write_everywhere(rng, session)
        if rng.random() < 0.2:
            check(db, session)
        for command in rng.choice(ENDINGS):
            print(command + ";")
            session.execute(command)
        if rng.random() < 0.3:
            attempt_online(session, statement(rng, ONLINE))
        for writer in sessions:
            writer.execute("BEGIN")
            write_everywhere(rng, writer)
            writer.execute("COMMIT")
        db.execute("BEGIN")
        compared += check(db, db)
        db.execute("COMMIT")
    assert compared > 0
