"""Partitions and inheritance."""

import pytest

from operations.database import fails, rows_read

TABLES = """
CREATE TABLE kind (id int PRIMARY KEY, name text);
INSERT INTO kind SELECT g, 'k' || g FROM generate_series(0, 4) g;
CREATE TABLE event (day int, kind int, size int) PARTITION BY RANGE (day);
CREATE TABLE early PARTITION OF event FOR VALUES FROM (0) TO (10);
CREATE TABLE middle PARTITION OF event FOR VALUES FROM (10) TO (20) PARTITION BY LIST (kind);
CREATE TABLE middle_zero PARTITION OF middle FOR VALUES IN (0);
CREATE TABLE middle_rest PARTITION OF middle FOR VALUES IN (1, 2, 3, 4);
CREATE TABLE late PARTITION OF event FOR VALUES FROM (20) TO (30);
INSERT INTO event SELECT g % 30, g % 5, g % 30 * 1000 + g FROM generate_series(1, 300) g;
CREATE TABLE loose (gone int, size int, kind int, day int);
ALTER TABLE loose DROP gone;
INSERT INTO loose SELECT g, g % 5, 30 + g % 10 FROM generate_series(1, 20) g;
"""
ATTACH = "ALTER TABLE event ATTACH PARTITION loose FOR VALUES FROM (30) TO (40)"


@pytest.fixture
def events(db):
    db.execute(TABLES)
    db.create("extremes", "SELECT kind, count(*), min(size), max(size) FROM event GROUP BY kind")
    db.create("named", "SELECT name, day, size FROM event JOIN kind ON kind.id = event.kind")
    return db


def with_triggers(db):
    return {name for (name,) in db.execute("SELECT tgrelid::regclass::text FROM pg_trigger")}


@pytest.mark.parametrize("commands", [
    "INSERT INTO middle_zero VALUES (11, 0, -5)",
    "UPDATE event SET day = (day + 7) % 30, kind = (kind + 1) % 5",
    "MERGE INTO event e USING kind k ON e.kind = k.id WHEN MATCHED AND k.id = 1 THEN UPDATE SET day = 29 - day",
    "CREATE TABLE next PARTITION OF event FOR VALUES FROM (30) TO (40); INSERT INTO next VALUES (31, 1, 99999)",
    ATTACH + "; UPDATE loose SET size = -size",
    "ALTER TABLE event DETACH PARTITION late; DELETE FROM late",
    "ALTER TABLE event DETACH PARTITION middle; DELETE FROM middle",
    "ALTER TABLE event DETACH PARTITION late CONCURRENTLY; DELETE FROM late",
    "ALTER TABLE event DETACH PARTITION middle CONCURRENTLY; DELETE FROM middle",
    "TRUNCATE late",
    "TRUNCATE middle",
    "DROP TABLE late",
    "DROP TABLE middle, middle_zero, early",
    f"BEGIN; DELETE FROM late WHERE kind = 1; {ATTACH}; SAVEPOINT s; DROP TABLE loose; ROLLBACK TO s; "
    "DROP TABLE late; COMMIT",
])
def test_rows_follow_without_a_rebuild(events, commands):
    other = events.session()
    other.execute("UPDATE kind SET name = name || '1'")
    for command in commands.split(";"):
        events.execute(command)
        events.check()
    other.execute("UPDATE kind SET name = name || '2'")
    other.execute("UPDATE event SET size = size + 1")
    events.check()
    assert events.value("SELECT sum(rebuilds) FROM ivm.views") == 0
    leaves = events.execute("SELECT relid::text FROM pg_partition_tree('event') WHERE isleaf")
    assert with_triggers(events) == {"kind", *(name for (name,) in leaves)}


def test_partition_dropped_with_its_schema(events):
    events.execute("CREATE SCHEMA old; ALTER TABLE late SET SCHEMA old")
    events.execute("DROP SCHEMA old CASCADE")
    events.check()


def test_interrupted_concurrent_detach(events):
    reader, detacher = events.session(), events.session()
    reader.execute("BEGIN; SELECT count(*) FROM event")
    detaching = events.start_blocked(detacher, "ALTER TABLE event DETACH PARTITION late CONCURRENTLY")
    events.check()
    detacher.connection.cancel()
    with fails("57014", "canceling"):
        detaching.result()
    reader.execute("COMMIT")
    events.execute("INSERT INTO late VALUES (25, 1, 1)")
    events.check()
    events.execute("ALTER TABLE event DETACH PARTITION late FINALIZE")
    events.check()
    assert "late" not in with_triggers(events)


@pytest.mark.parametrize("planning", [
    "UPDATE kind SET name = 'first' WHERE id = 1; TABLE named",
    "SELECT ivm.preview(NULL::named, ivm.minus(k) & ivm.plus((1, 'first')::kind)) FROM kind k WHERE id = 1",
])
@pytest.mark.parametrize("emptied", [False, True])
def test_a_plan_made_under_a_snapshot_from_before_a_concurrent_detach(events, planning, emptied):
    """The server plans such a query with the partition, and does not invalidate the plan until the detach ends."""
    holder, detacher, writer = events.session(), events.session(), events.session()
    if emptied:
        events.execute("DELETE FROM late")
    holder.execute("BEGIN; LOCK ONLY event IN ACCESS SHARE MODE")
    writer.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    detaching = events.start_blocked(detacher, "ALTER TABLE event DETACH PARTITION late CONCURRENTLY")
    writer.execute(planning)
    writer.execute("COMMIT")
    events.execute("INSERT INTO late VALUES (25, 1, 1)")
    writer.execute("UPDATE kind SET name = 'second' WHERE id = 1")
    events.check()
    holder.execute("COMMIT")
    detaching.result()
    events.check()
    assert events.status("named", "rebuilds") == 0


def test_a_writer_that_waits_for_an_attach_joins_the_new_partition(events):
    attacher, writer = events.session(), events.session()
    writer.execute("UPDATE kind SET name = 'planned' WHERE id = 1")
    attacher.execute(f"BEGIN; {ATTACH}; PREPARE TRANSACTION 'attach'")
    writing = events.start_blocked(writer, "UPDATE kind SET name = 'again' WHERE id = 1")
    attacher.execute("COMMIT PREPARED 'attach'")
    writing.result()
    events.check()


def test_partition_added_while_the_view_is_suspended(events):
    events.execute("ALTER TABLE late DISABLE TRIGGER ALL")
    events.execute(ATTACH)
    events.execute("DROP TABLE late")
    events.execute("DELETE FROM loose WHERE kind = 1")
    events.check()


def test_partitions_that_a_crash_would_empty_are_refused(events):
    for command in ("ALTER TABLE late SET UNLOGGED", "ALTER TABLE loose SET UNLOGGED; " + ATTACH,
                    "CREATE UNLOGGED TABLE next PARTITION OF event FOR VALUES FROM (30) TO (40)"):
        with fails("0A000", "unlogged table.*SET LOGGED"):
            events.execute(command)


def test_foreign_tables_are_refused(events):
    events.execute("CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing")
    events.execute("CREATE FOREIGN TABLE alone (x int) SERVER nowhere")
    with fails("0A000", "foreign table"):
        events.create("w", "TABLE alone")
    with fails("0A000", "foreign table"):
        events.execute("CREATE FOREIGN TABLE far PARTITION OF event FOR VALUES FROM (30) TO (40) SERVER nowhere")


def test_inheritance(db):
    db.execute("""CREATE TABLE top (a int); CREATE TABLE one (b int) INHERITS (top); CREATE TABLE two () INHERITS (top);
                  CREATE TABLE loose (b int, a int); INSERT INTO loose VALUES (1, 2)""")
    db.create("everything", "SELECT a, count(*) FROM top GROUP BY a")
    db.create("only_top", "SELECT a FROM ONLY top")
    db.create("from_one", "SELECT a, b FROM one")
    for command in ("INSERT INTO top VALUES (1)", "INSERT INTO one VALUES (1, 1)", "ALTER TABLE loose INHERIT one",
                    "CREATE TABLE diamond () INHERITS (one, two)", "INSERT INTO diamond VALUES (3, 3)",
                    "UPDATE top SET a = a + 1", "ALTER TABLE diamond NO INHERIT one", "TRUNCATE ONLY top",
                    "ALTER TABLE loose NO INHERIT one", "DELETE FROM loose", "DROP TABLE two CASCADE", "TRUNCATE top"):
        db.execute(command)
        db.check()


@pytest.mark.parametrize("command", [
    "ALTER TABLE big ATTACH PARTITION loose FOR VALUES IN (2)", "ALTER TABLE big DETACH PARTITION small",
    "ALTER TABLE big DETACH PARTITION small CONCURRENTLY", "TRUNCATE small", "DROP TABLE small"])
def test_work_follows_the_partition(db, command):
    db.execute("""CREATE TABLE big (k int, x int) PARTITION BY LIST (k);
                  CREATE TABLE large PARTITION OF big FOR VALUES IN (0);
                  CREATE TABLE small PARTITION OF big FOR VALUES IN (1);
                  INSERT INTO big SELECT (g <= 10)::int, g FROM generate_series(1, 5000) g;
                  CREATE TABLE loose AS SELECT 2 AS k, generate_series(1, 10) AS x""")
    db.create("v", "SELECT x % 7 AS r, sum(x) FROM big GROUP BY 1")
    assert rows_read(db, "large", command) == 0
    assert db.status("v", "rows_in") == 10
    db.check()


def create_wide(db, partitions):
    db.execute("CREATE TABLE wide (k int, x int) PARTITION BY LIST (k);"
               + "".join(f"CREATE TABLE p{k} PARTITION OF wide FOR VALUES IN ({k});" for k in range(partitions))
               + f"INSERT INTO wide SELECT g % {partitions}, g FROM generate_series(1, {3 * partitions}) g")


@pytest.mark.parametrize("query, command", [
    ("SELECT x, y FROM wide JOIN side USING (k)", "UPDATE side SET y = y + 1 WHERE k = 7"),
    ("SELECT x, y FROM side LEFT JOIN wide USING (k)", "INSERT INTO side VALUES (7, 0)"),
    ("SELECT y, sum(x) FROM side JOIN wide USING (k) GROUP BY y", "UPDATE side SET y = y + 1 WHERE k = 7"),
    ("SELECT k, max(x) FROM wide GROUP BY k", "DELETE FROM p7 WHERE x = (SELECT max(x) FROM p7)"),
    ("SELECT x, rank() OVER (PARTITION BY k ORDER BY x) FROM wide", "INSERT INTO p7 VALUES (7, 0)"),
    # The planner must not evaluate the division for the key that it is given.
    ("SELECT x, 1 / CASE WHEN side.k = 7 THEN 0 ELSE 1 END FROM side JOIN wide ON wide.k = side.k AND x < y",
     "UPDATE side SET y = y - 1 WHERE k = 7"),
])
def test_maintenance_opens_only_the_partition_of_its_key(db, query, command):
    create_wide(db, 100)
    db.execute("CREATE INDEX ON wide (k); CREATE TABLE side AS SELECT k, -k AS y FROM generate_series(0, 99) k")
    db.create("v", query)
    for _ in range(2):
        db.execute(f"BEGIN; {command}; PREPARE TRANSACTION 'one'")
        locks = db.value("SELECT count(*) FROM pg_locks WHERE pid IS NULL")
        db.execute("COMMIT PREPARED 'one'")
        assert 0 < locks < 25
        db.check()
    for other in "UPDATE side SET k = k + 1 WHERE k = 20", "DELETE FROM wide WHERE k > 97", "DELETE FROM side":
        db.execute(other)
        db.check()


def test_a_write_touches_one_of_a_thousand_partitions(db):
    create_wide(db, 1000)
    db.create("v", "SELECT x % 7 AS r, sum(x) FROM wide GROUP BY 1")
    for command in "INSERT INTO wide VALUES (500, 1)", "CREATE TABLE p1000 PARTITION OF wide FOR VALUES IN (1000)":
        # A prepared transaction has run its maintenance, and still has its locks.
        assert rows_read(db.session(), "wide", f"BEGIN; {command}; PREPARE TRANSACTION 'one'") == 0
        locks = db.value("SELECT count(*) FROM pg_locks WHERE pid IS NULL")
        db.execute("COMMIT PREPARED 'one'")
        assert 0 < locks < 25
    db.check()
    db.execute("DROP MATERIALIZED VIEW v")
    assert db.leftovers() == []


@pytest.mark.parametrize("removal", ["ALTER TABLE event DETACH PARTITION late", "DROP TABLE late", "TRUNCATE late"])
def test_an_old_snapshot_after_an_emptied_partition_has_gone(events, removal):
    """The snapshot still sees the deleted rows in the stored view, but no longer in the table."""
    reader = events.session()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    events.execute("DELETE FROM late")
    events.execute(removal)
    assert reader.value("SELECT count(*) FROM named") == reader.value("SELECT count(*) FROM event") == 200
    reader.execute("COMMIT")
