"""What a mirror writes to tables of each kind."""

from mirror.tables import AUDIT, COPY, create_view, failure, operations, settle, start, status, wait_until_current
from operations.database import BY_REGION, TRADE, wait_until

CHANGE = """UPDATE sale SET amount = -amount WHERE id <= 3; DELETE FROM sale WHERE id IN (4, 5);
            INSERT INTO sale VALUES (200, 1, 1)"""
PARTITIONED = """
CREATE TABLE copy (id int, customer int, amount int, PRIMARY KEY (id, customer)) PARTITION BY LIST (customer);
CREATE TABLE low PARTITION OF copy FOR VALUES IN (1, 2);
CREATE TABLE rest (amount int, customer int NOT NULL, id int NOT NULL);
ALTER TABLE copy ATTACH PARTITION rest DEFAULT"""


def test_a_changed_row_is_an_update_and_a_refresh_is_no_change(db, method):
    start(db, method=method)
    db.execute(CHANGE)
    settle(db)
    assert operations(db) == {"UPDATE": 3, "DELETE": 2, "INSERT": 1}
    db.execute("REFRESH MATERIALIZED VIEW v WITH NO DATA")
    assert status(db, "state || ': ' || error") == "waiting: the view is not populated"
    db.execute("DELETE FROM sale WHERE id = 9; REFRESH MATERIALIZED VIEW v")
    settle(db)
    assert operations(db) == {"DELETE": 1}
    db.execute("TRUNCATE sale")
    settle(db)
    assert db.execute("TABLE ivm.subscriptions") == []


def test_a_batch_reads_only_the_rows_that_it_changes(db):
    db.execute("INSERT INTO sale SELECT g, 1, g FROM generate_series(1000, 11000) g")
    create_view(db)
    db.execute(f"""{COPY}; CREATE TABLE seen (n bigint);
        CREATE FUNCTION rows_read() RETURNS bigint RETURN (
          SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'copy');
        CREATE FUNCTION count_reads() RETURNS trigger LANGUAGE plpgsql AS $$
          BEGIN INSERT INTO seen VALUES (rows_read()); RETURN NULL; END $$;
        CREATE TRIGGER reads AFTER INSERT ON copy EXECUTE FUNCTION count_reads();
        SELECT ivm.mirror('v', 'copy', '0')""")
    wait_until_current(db)
    db.execute(CHANGE)
    settle(db)
    assert 5 <= db.value("SELECT max(n) FROM seen") <= 20


def test_columns_match_by_name_with_casts(db):
    create_view(db, "SELECT id, amount / 10.0 AS tenth, customer, note AS \"a \"\"b\" FROM sale")
    db.execute('''CREATE DOMAIN code AS varchar(9);
        CREATE TABLE copy (gone int, tenth int, "a ""b" text, id code PRIMARY KEY, extra serial,
                           customer bigint GENERATED ALWAYS AS IDENTITY,
                           twice int GENERATED ALWAYS AS (2 * tenth) STORED);
        ALTER TABLE copy DROP gone; SELECT ivm.mirror('v', 'copy', '0')''')
    wait_until_current(db)
    before = dict(db.execute("SELECT id, extra FROM copy"))
    db.execute("UPDATE sale SET amount = 77, note = NULL WHERE id = 1; UPDATE sale SET customer = 9 WHERE id = 2")
    wait_until_current(db)
    changed = """SELECT tenth, "a ""b", extra, customer, twice FROM copy WHERE id IN ('1', '2') ORDER BY id"""
    assert db.execute(changed) == [(8, None, before["1"], 2, 16), (0, "n", 101, 9, 0)]


def test_without_a_key_duplicates_and_json_work_beyond_work_mem(db):
    db.execute(f"ALTER DATABASE {db.name} SET work_mem = '64kB'")
    db.execute("INSERT INTO sale SELECT g, g % 7, g % 2000 FROM generate_series(1000, 7000) g")
    session = db.session()
    start(db, "CREATE TABLE copy (customer int, facts json)",
          "SELECT nullif(customer, 3) AS customer, ('[' || amount || ']')::json AS facts FROM sale")
    db.execute("INSERT INTO sale SELECT g, 3, 5 FROM generate_series(200, 209) g")
    settle(db)
    db.execute("DELETE FROM sale WHERE id BETWEEN 200 AND 203")
    settle(db)
    assert operations(db) == {"INSERT": 10, "DELETE": 4}
    db.execute("DELETE FROM sale WHERE id > 2000")
    settle(db)
    assert operations(db) == {"DELETE": 5000}
    session.execute("SELECT ivm.unmirror('copy'); SELECT ivm.mirror('v', 'copy')")
    assert "reads the whole table" in session.connection.notices[-1]


def test_large_values_and_batches_beyond_work_mem(db):
    db.execute(f"ALTER DATABASE {db.name} SET work_mem = '64kB'")
    db.execute("""INSERT INTO sale SELECT g, 1, g FROM generate_series(1000, 4000) g;
        UPDATE sale SET note = (SELECT string_agg(md5(g::text), '') FROM generate_series(1, 500) g) WHERE id < 5""")
    start(db, "CREATE TABLE copy (id numeric PRIMARY KEY, amount int, note text)", "SELECT id, amount, note FROM sale")
    db.execute("UPDATE sale SET amount = 0")
    settle(db)
    assert operations(db) == {"UPDATE": 3101}
    db.execute("UPDATE copy SET id = 1.0 WHERE id = 1")
    settle(db)
    assert operations(db) == {"UPDATE": 2}


def test_stray_writes_wait_for_nobody_and_are_undone_by_the_difference(db):
    start(db)
    first, second = db.session(), db.session()
    first.execute("BEGIN; UPDATE copy SET amount = 0 WHERE id = 1")
    second.execute("SET session_replication_role = replica; DELETE FROM copy WHERE id = 2")
    settle(db)
    assert operations(db) == {"INSERT": 1}
    first.execute("INSERT INTO copy VALUES (500); COMMIT")
    settle(db)
    assert operations(db) == {"UPDATE": 2, "INSERT": 1, "DELETE": 1}
    db.execute("TRUNCATE copy")
    settle(db)
    db.execute("ALTER TABLE copy ALTER amount TYPE bigint USING amount + (id = 7)::int")
    settle(db)
    assert operations(db) == {"INSERT": 100, "UPDATE": 1}


def test_a_batch_that_misses_a_row_is_undone_and_becomes_a_resync(db):
    start(db)
    # Nothing notices a write that is made behind the back of the trigger.
    db.execute("""UPDATE pg_trigger SET tgenabled = 'D' WHERE tgname = 'ivm_mirror'; GRANT SELECT ON copy TO bob;
                  DELETE FROM copy WHERE id IN (1, 50)""")
    operations(db)
    db.execute("UPDATE sale SET amount = 0 WHERE id < 3")
    settle(db)
    assert operations(db) == {"UPDATE": 1, "INSERT": 2}


def test_partitions(db):
    start(db, PARTITIONED)
    for change in ("UPDATE sale SET customer = 1 WHERE id = 5", "DELETE FROM low", "TRUNCATE rest", "DROP TABLE low",
                   "ALTER TABLE copy DETACH PARTITION rest; CREATE TABLE other PARTITION OF copy DEFAULT",
                   "DELETE FROM other WHERE id = 1"):
        db.execute(change)
        settle(db)
    db.execute("""ALTER TABLE copy DETACH PARTITION other; TRUNCATE rest; INSERT INTO rest VALUES (1, 5, 999);
                  ALTER TABLE copy ATTACH PARTITION rest FOR VALUES IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10)""")
    settle(db)
    db.execute("ALTER TABLE copy DETACH PARTITION rest CONCURRENTLY")
    assert "no partition" in failure(db)
    db.execute("SELECT ivm.unmirror('copy')")
    assert db.execute("SELECT FROM pg_trigger WHERE tgname LIKE 'ivm_mirror%'") == []


def test_views_and_mirrors_above_a_mirror(db):
    start(db, "CREATE TABLE copy (region text PRIMARY KEY, n bigint, total bigint, top int)", BY_REGION)
    create_view(db, "SELECT sum(total) AS total FROM copy", name="above")
    db.execute("CREATE TABLE last (total numeric); SELECT ivm.mirror('above', 'last', '0')")
    db.execute(TRADE)
    settle(db)
    settle(db, "above", "last")


def test_the_first_sync_waits_for_unlogged_writers_and_includes_deposits(db):
    create_view(db, "SELECT customer, sum(amount) AS total FROM sale GROUP BY customer")
    db.execute("BEGIN; INSERT INTO sale VALUES (200, 1, 1); PREPARE TRANSACTION 'holder'")
    db.execute("INSERT INTO sale VALUES (201, 1, 1)")
    db.execute(f"CREATE TABLE copy (customer int PRIMARY KEY, total bigint); {AUDIT}; SELECT ivm.mirror('v', 'copy')")
    wait_until(lambda: db.execute("SELECT FROM pg_locks WHERE locktype IN ('virtualxid', 'transactionid') "
                                  "AND NOT granted") or status(db, "state") != "syncing")
    db.execute("COMMIT PREPARED 'holder'")
    settle(db)
    assert operations(db) == {"INSERT": 10}


def test_a_later_column_of_the_view_is_mirrored_once_the_table_has_it(db):
    create_view(db)
    # This is the record of a mirror that began when the view had two columns.
    db.execute("""CREATE TABLE copy (id int PRIMARY KEY, customer int);
        CREATE TRIGGER ivm_mirror AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON copy WHEN (ivm.is_mirror_of('v'))
        EXECUTE FUNCTION ivm.note_mirror_write(0, '', 2)""")
    wait_until_current(db)
    db.execute("ALTER TABLE copy ADD amount int")
    settle(db)
    db.execute("ALTER TABLE copy DROP customer")
    assert 'no column "customer"' in failure(db)


def test_renamed_columns_and_a_changed_type(db):
    db.execute("CREATE TYPE mood AS ENUM ('sad')")
    start(db, "CREATE TABLE copy (id int PRIMARY KEY, customer int, amount int, mood text)",
          "SELECT id, customer, amount, 'sad'::mood FROM sale")
    db.execute("""ALTER MATERIALIZED VIEW v RENAME customer TO x; ALTER MATERIALIZED VIEW v RENAME amount TO customer;
                  ALTER MATERIALIZED VIEW v RENAME x TO amount""")
    settle(db)
    db.execute("ALTER TYPE mood RENAME VALUE 'sad' TO 'glad'")
    settle(db)


def test_the_lag_is_kept_and_a_lost_position_heals(db):
    create_view(db)
    db.execute(f"{COPY}; SELECT ivm.mirror('v', 'copy', '1 hour')")
    settle(db)
    with db.cap("64kB"):
        db.execute("DELETE FROM sale WHERE id = 1")
        assert db.execute("SELECT backlog, lag > '0' FROM ivm.mirrors") == [(1, True)]
        db.execute("INSERT INTO sale SELECT g, 1, g FROM generate_series(1000, 5000) g")
        settle(db)
    assert db.log_entries() == 0
