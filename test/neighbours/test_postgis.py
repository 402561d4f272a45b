"""A spatial join names the GiST indexes that it lacks, and with those a write to either side reads only its matches."""

import re

import pytest

from support.cluster import Cluster
from support.rows import rows_touched

SETUP = """
    CREATE TABLE zone AS SELECT i AS id, ST_MakeEnvelope(i, 0, i + 1.5, 1) AS shape FROM generate_series(1, 2000) i;
    CREATE TABLE stop AS
    SELECT i AS id, ST_Point(i + 0.25, 0.5) AS shape, ST_Point(i / 100.0, 50)::geography AS place
    FROM generate_series(1, 2000) i;
    ANALYZE"""
CHANGES = ["INSERT INTO stop VALUES (0, ST_Point(700.3, 0.5), ST_Point(7.001, 50))",
           "UPDATE zone SET shape = ST_Translate(shape, 1, 0) WHERE ctid = '(0,7)'",
           "INSERT INTO zone VALUES (0, ST_MakeEnvelope(699, 0, 701, 1)); INSERT INTO stop VALUES (-1, NULL, NULL)"]
QUERIES = ["SELECT z.id, s.id AS stop FROM zone z JOIN stop s ON ST_Intersects(z.shape, s.shape)",
           "SELECT z.id, count(s.id) FROM zone z LEFT JOIN stop s ON ST_Contains(z.shape, s.shape) GROUP BY z.id",
           "SELECT id FROM stop s WHERE NOT EXISTS (SELECT FROM zone z WHERE z.shape && s.shape)",
           "SELECT a.id, b.id AS near FROM stop a JOIN stop b ON ST_DWithin(a.place, b.place, 1000)"]


@pytest.fixture(scope="module")
def session():
    with Cluster({"autovacuum": "off", "jit": "off"}) as cluster, cluster.session() as own:
        if not own.value("SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'postgis')"):
            pytest.skip("not applicable: the installation has no PostGIS")
        own.execute("CREATE EXTENSION postgis; CREATE EXTENSION ivm")
        yield own


@pytest.mark.parametrize("query", QUERIES)
def test_a_write_reads_its_matches(session, query):
    session.execute(f"DROP TABLE IF EXISTS zone, stop CASCADE; {SETUP}")
    del session.connection.notices[:]
    session.execute(f"CREATE MATERIALIZED VIEW v USING incremental AS {query}")
    advice = re.findall(r"CREATE INDEX [^;]+;", "".join(session.connection.notices))
    assert advice and all("USING gist" in statement for statement in advice)
    session.execute("".join(advice))
    assert "scan" not in session.value("SELECT ivm.explain('v')")
    for change in CHANGES:
        before = rows_touched(session)
        session.execute(change)
        assert rows_touched(session) - before < 100, change
        assert session.execute("TABLE v ORDER BY v") == session.execute(f"SELECT * FROM ({query}) v ORDER BY v")
