"""Sketches keep their value on the way to another database."""

from support.cluster import PORT, Cluster

SHARD = """
    CREATE EXTENSION ivm;
    CREATE TABLE t AS SELECT i % 3 AS g, (i - 300) / 7::float8 AS x FROM generate_series(1, 1000) i;
    INSERT INTO t VALUES (0, 'NaN'), (1, '-Infinity');
    CREATE MATERIALIZED VIEW v USING incremental AS SELECT g, ivm.sketch(x) AS s FROM t GROUP BY g;
    DELETE FROM t WHERE x > 50 AND x < 90"""


def test_postgres_fdw_merges_sketches_on_either_side():
    with Cluster() as cluster, cluster.session() as shard:
        shard.execute("CREATE DATABASE report")
        shard.execute(SHARD)
        whole = shard.value("SELECT ivm.sketch(x) FROM t")
        with cluster.session("report") as report:
            report.execute("""
                CREATE EXTENSION ivm;
                CREATE EXTENSION postgres_fdw;
                CREATE SERVER shard FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %s, port %s, dbname 'postgres');
                CREATE USER MAPPING FOR CURRENT_USER SERVER shard OPTIONS (user 'postgres');
                CREATE FOREIGN TABLE v (g int, s ivm.sketch) SERVER shard""", [str(cluster.directory), str(PORT)])
            query = "SELECT ivm.sketch_merge(s) FROM v"

            def merges_remotely():
                plan = report.execute(f"EXPLAIN (VERBOSE) {query}")
                return any("Remote SQL: SELECT ivm.sketch_merge" in line for (line,) in plan)

            assert not merges_remotely()
            assert report.value(query) == whole
            report.execute("ALTER SERVER shard OPTIONS (extensions 'ivm')")
            assert merges_remotely()
            assert report.value(query) == whole
