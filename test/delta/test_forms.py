"""A delta keeps its meaning through text, jsonb, the binary protocol, other settings, and dump and restore."""

import io
import random
import re

import psycopg2
import pytest

SCHEMA = '''
    CREATE TYPE mood AS ENUM ('low', 'high');
    CREATE DOMAIN stance AS mood;
    CREATE TYPE pair AS (day date, relation regclass);
    CREATE TABLE "Every ""thing" (id int, stance stance, "é, (x)" text, f float8, n numeric, at timestamptz,
        span interval, bytes bytea, doc json, days daterange, words text[], pair pair, spot point, code char(3),
        PRIMARY KEY (id, stance));
    CREATE TABLE versions (number int PRIMARY KEY, change ivm.delta CHECK (ivm.is_consistent(change)))'''
TABLE = '"Every ""thing"'
STYLES = ["SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kathmandu'; SET extra_float_digits = -5",
          "SET DateStyle = German; SET IntervalStyle = sql_standard; SET bytea_output = escape; SET array_nulls = off",
          "SET search_path = pg_catalog; SET IntervalStyle = iso_8601; SET quote_all_identifiers = on"]


def random_row(rng, number):
    def text():
        return "".join(rng.choices(["'", '"', "\\", ",", ")", "}", " ", "\n", "NULL", "-", "1", ".", "é", "😀"],
                                   k=rng.randint(0, 4)))

    day = f"{rng.randint(1900, 2100)}-{rng.randint(1, 12)}-{rng.randint(1, 12)}"
    values = [text(), rng.choice([repr(rng.random()), "NaN", "-0", "-Infinity", "1e-310"]),
              rng.choice(["1.0", "1.00", "-7", "NaN"]), f"{day} 01:02:03.456+05",
              f"{rng.randint(-9, 9)} days {rng.randint(-9, 9)} hours", rng.randbytes(3), '{"a":  [1.0]}', f"[{day},)",
              [text(), None], f"({day},versions)", f"({rng.random()},1)", "a"]
    return (number, rng.choice(["low", "high"]), *(None if rng.random() < 0.15 else value for value in values))


@pytest.fixture
def rows(session):
    """Fills the table, and stores version n as the insertion of the rows whose id ends in n."""
    rng = random.Random(5)
    session.execute(SCHEMA)
    for number in range(200):
        session.execute(f"INSERT INTO {TABLE} VALUES %s", [random_row(rng, number)])
    session.execute(f"INSERT INTO versions SELECT id % 10, ivm.merge_agg(ivm.plus(t)) FROM {TABLE} t GROUP BY 1")
    return contents(session)


def contents(session):
    return session.execute(f"SELECT t::text FROM public.{TABLE} t ORDER BY id")


def test_round_trips(session, rows):
    stored = session.execute("SELECT change FROM versions ORDER BY number")
    for casts in ["::text::ivm.delta", "::jsonb::ivm.delta", "::jsonb::text::jsonb::ivm.delta"]:
        assert session.execute(f"SELECT change{casts} FROM versions ORDER BY number") == stored
    with session.connection.cursor() as cursor, io.BytesIO() as file:
        cursor.copy_expert("COPY versions TO STDOUT (FORMAT binary)", file)
        file.seek(0)
        cursor.copy_expert("TRUNCATE versions; COPY versions FROM STDIN (FORMAT binary)", file)
    assert session.execute("SELECT change FROM versions ORDER BY number") == stored
    assert session.execute(f"SELECT t::text FROM versions, ivm.inserted(NULL::{TABLE}, change) t ORDER BY id") == rows


@pytest.mark.parametrize("style", STYLES)
def test_settings_change_neither_text_nor_meaning(cluster, session, rows, style):
    whole = session.value("SELECT ivm.merge_agg(change) FROM versions")
    with cluster.session() as styled:
        styled.execute(style)
        assert styled.value(f"SELECT ivm.merge_agg(ivm.plus(t)) FROM public.{TABLE} t") == whole
        assert styled.value("SELECT ivm.apply(%s)", [whole]) == 0
        assert styled.value("SELECT ivm.apply(ivm.invert(%s))", [whole]) == len(rows)
        assert styled.value("SELECT ivm.apply(%s)", [whole]) == len(rows)
    assert contents(session) == rows


def test_dump_and_restore(cluster, session, rows):
    # The default is read before its table exists, and all the data before any primary key does.
    session.execute("""CREATE TABLE a_first (change ivm.delta DEFAULT '{+public.z_last(id=1)}');
        CREATE TABLE z_last (id int PRIMARY KEY); INSERT INTO a_first DEFAULT VALUES;
        CREATE VIEW undo AS SELECT ivm.invert(change) ! change & change AS change FROM a_first""")
    session.execute(f"DELETE FROM {TABLE}")
    session.execute("CREATE DATABASE restored")
    cluster.run("psql", "-X", "-v", "ON_ERROR_STOP=1", database="restored", input=cluster.run("pg_dump").stdout)
    with cluster.session("restored") as restored:
        assert restored.value("SELECT ivm.apply(ivm.smash_agg(change ORDER BY number)) FROM versions") == len(rows)
        assert contents(restored) == rows
        assert restored.value("SELECT ivm.apply(change) FROM undo") == 1


def test_damaged_text_is_refused_with_a_position_or_reads_back_the_same(session):
    rng = random.Random(6)
    refused = 0
    for _ in range(500):
        text = list("""{+s.t(a=-1.5, "B é"='it''s'), -"x""y".u(c=NULL), +s.e()}""")
        at = rng.randrange(len(text))
        text[at:at + rng.randint(0, 2)] = rng.choices("{}()+-.,='\" é1a", k=rng.randint(0, 2))
        try:
            printed = session.value("SELECT %s::ivm.delta", ["".join(text)])
        except psycopg2.errors.InvalidTextRepresentation as error:
            assert 1 <= int(re.search(r"at position (\d+): ", str(error))[1]) <= len(text) + 1
            refused += 1
        else:
            assert session.value("SELECT %s::ivm.delta", [printed]) == printed
    assert 100 < refused < 450
    with pytest.raises(psycopg2.errors.InvalidTextRepresentation, match="position 8: "):
        session.execute("SELECT '{+é.é()!'::ivm.delta")
