"""The shortcuts in capture and in index lookups hold no more memory or pins than the server's own ways do."""

from operations.database import Database
from support.cluster import Cluster


def test_a_delete_frees_each_large_value_that_it_has_captured(db):
    db.execute("""CREATE TABLE doc (id int, body text); ALTER TABLE doc ALTER body SET STORAGE EXTERNAL;
                  INSERT INTO doc SELECT g, repeat('x', 50000) FROM generate_series(1, 200) g;
                  CREATE FUNCTION executor_bytes() RETURNS numeric LANGUAGE sql
                  AS $$ SELECT sum(total_bytes) FROM pg_backend_memory_contexts WHERE name = 'ExecutorState' $$""")
    db.create("v", "SELECT id, length(body) FROM doc")
    db.execute("DELETE FROM doc WHERE id < 200 OR executor_bytes() < 1e6")
    assert db.execute("TABLE v") == []


def test_lookups_in_more_partitions_than_there_are_buffers():
    with Cluster({"shared_buffers": "1MB", "ivm.rebuild_threshold": 0}) as cluster, Database(cluster) as db:
        db.execute("CREATE EXTENSION ivm; CREATE TABLE parted (k int, part int) PARTITION BY LIST (part)")
        for part in range(140):
            db.execute(f"CREATE TABLE part{part} PARTITION OF parted FOR VALUES IN ({part})")
        db.execute("""INSERT INTO parted SELECT k, part FROM generate_series(1, 3) k, generate_series(0, 139) part;
                      CREATE INDEX ON parted (k); CREATE TABLE wanted (k int)""")
        db.create("v", "SELECT k, part FROM wanted JOIN parted USING (k)")
        db.execute("INSERT INTO wanted VALUES (1), (2)")
        assert db.value("SELECT count(*) FROM v") == 280


def test_an_unsigned_type_in_the_family_of_integers(db):
    internal = "LANGUAGE internal IMMUTABLE STRICT AS"
    db.execute(f"""
        CREATE TYPE unsigned;
        CREATE FUNCTION parse(cstring) RETURNS unsigned {internal} 'oidin';
        CREATE FUNCTION print(unsigned) RETURNS cstring {internal} 'oidout';
        CREATE TYPE unsigned (INPUT = parse, OUTPUT = print, LIKE = oid);
        CREATE CAST (unsigned AS oid) WITHOUT FUNCTION;
        CREATE FUNCTION compare(unsigned, unsigned) RETURNS int {internal} 'btoidcmp';
        CREATE FUNCTION less(unsigned, unsigned) RETURNS bool {internal} 'oidlt';
        CREATE FUNCTION same(unsigned, unsigned) RETURNS bool {internal} 'oideq';
        CREATE FUNCTION compare(unsigned, int8) RETURNS int IMMUTABLE RETURN btint8cmp($1::oid::int8, $2);
        CREATE FUNCTION same(unsigned, int8) RETURNS bool LANGUAGE plpgsql IMMUTABLE STRICT
        AS 'BEGIN RETURN compare($1, $2) = 0; END';
        CREATE OPERATOR < (LEFTARG = unsigned, RIGHTARG = unsigned, FUNCTION = less);
        CREATE OPERATOR = (LEFTARG = unsigned, RIGHTARG = unsigned, FUNCTION = same);
        CREATE OPERATOR = (LEFTARG = unsigned, RIGHTARG = int8, FUNCTION = same, RESTRICT = eqsel, JOIN = eqjoinsel);
        CREATE OPERATOR CLASS unsigned_ops DEFAULT FOR TYPE unsigned USING btree FAMILY integer_ops
        AS OPERATOR 1 <, OPERATOR 3 =, FUNCTION 1 compare(unsigned, unsigned);
        ALTER OPERATOR FAMILY integer_ops USING btree ADD OPERATOR 3 = (unsigned, int8),
            FUNCTION 1 compare(unsigned, int8);
        CREATE TABLE host AS SELECT (g * 1000000::int8)::text::unsigned AS address FROM generate_series(1, 4000) g;
        CREATE INDEX ON host (address); CREATE TABLE hit (address int8); ANALYZE host""")
    db.create("v", "SELECT hit.address FROM hit JOIN host ON host.address = hit.address")
    db.execute("INSERT INTO hit VALUES (5000000), (3000000000)")
    assert db.execute("TABLE v ORDER BY 1") == [(5000000,), (3000000000,)]
