"""A view that shows its counts and sums as they are keeps its groups' state in its own rows."""

import pytest

from operations.database import fails
from support.rows import rows_touched

QUERY = "SELECT sum(x) AS total, k, count(*) AS n, sum(price) AS price, count(x) AS xs FROM item GROUP BY k"


@pytest.fixture
def items(db):
    db.execute("""CREATE TABLE item (id int PRIMARY KEY, k text, x int, price numeric);
                  INSERT INTO item SELECT g, 'k' || g % 3, g, 1.50 FROM generate_series(1, 9) g""")
    db.create("v", QUERY)
    return db


def backing_rows(db):
    return db.value(f"SELECT count(*) FROM {db.backing_table('v')}")


@pytest.mark.parametrize("value", ["NULL", "2.125", "'NaN'"])
def test_only_a_group_whose_row_hides_something_has_a_backing_row(items, value):
    assert backing_rows(items) == 0
    for sql, rows in [(f"UPDATE item SET price = {value} WHERE id = 1", 1),
                      ("REFRESH MATERIALIZED VIEW v", 1),
                      ("INSERT INTO item VALUES (10, 'k1', 1, 1.00), (11, NULL, NULL, NULL)", 1),
                      ("DELETE FROM item WHERE id = 1", 0),
                      (f"UPDATE item SET price = {value} WHERE id = 2", 1),
                      ("DELETE FROM item WHERE k = 'k2'", 0)]:
        items.execute(f"BEGIN; {sql}")
        items.check()
        items.execute("COMMIT")
        items.check()
        assert backing_rows(items) == rows, sql
    assert items.status("v", "rebuilds") == 0


@pytest.mark.parametrize("kind", ["char(5)", "varchar(5)", "numeric(5, 2)", "bigint"])
def test_the_type_of_the_key(db, kind):
    db.execute(f"CREATE TABLE keyed (k {kind}); INSERT INTO keyed VALUES ('1'), ('2')")
    db.create("v", "SELECT k, count(*) FROM keyed GROUP BY k")
    db.execute("INSERT INTO keyed VALUES ('1 '), ('3'), (NULL); DELETE FROM keyed WHERE k = '2'")
    db.check()
    assert backing_rows(db) == 0


def test_a_change_to_a_group_is_one_write(items):
    items.execute("UPDATE item SET x = 0 WHERE id = 1")
    before = rows_touched(items)
    items.execute("INSERT INTO item VALUES (10, 'k1', 1, 1.00)")
    # The insert, and the lookup and the update of the view's row.
    assert rows_touched(items) - before == 3


def index_scans(db):
    db.execute("SELECT pg_stat_force_next_flush()")
    return db.value("SELECT idx_scan FROM pg_stat_all_tables WHERE relid = %s::regclass", [db.backing_table("v")])


def test_an_empty_backing_table_is_not_searched_until_another_session_fills_it(items):
    items.execute("UPDATE item SET x = 0 WHERE id = 1")
    before = index_scans(items)
    items.execute("UPDATE item SET x = 1 WHERE id = 1")
    assert index_scans(items) == before
    items.session().execute("UPDATE item SET price = NULL WHERE k = 'k1' AND id > 1")
    items.execute("UPDATE item SET price = NULL WHERE id = 1")
    assert items.value("SELECT price FROM v WHERE k = 'k1'") is None
    assert items.status("v", "rebuilds") == 0


def test_a_rollback_brings_back_the_states_that_a_rebuild_removed(items):
    items.execute("UPDATE item SET price = NULL WHERE k = 'k1' AND id > 1")
    items.execute("""BEGIN; UPDATE item SET price = 1.50; REFRESH MATERIALIZED VIEW v;
                     UPDATE item SET x = 0; SELECT * FROM v; ROLLBACK""")
    items.execute("UPDATE item SET price = NULL WHERE id = 1")
    assert items.value("SELECT price FROM v WHERE k = 'k1'") is None


def test_a_unique_index_checks_only_the_final_rows(items):
    items.execute("CREATE UNIQUE INDEX ON v (total)")
    items.execute("UPDATE item SET k = CASE k WHEN 'k0' THEN 'k1' WHEN 'k1' THEN 'k2' ELSE 'a new one' END")
    items.check()
    with fails("23505", "duplicate key"):
        items.execute("INSERT INTO item VALUES (10, 'k2', 3, 1)")
    items.execute("SET enable_seqscan = off")
    assert items.execute("SELECT k FROM v WHERE total = 18") == [("k1",)]


def test_an_index_of_the_users_on_another_hash_is_not_taken_for_the_locator(items):
    items.execute("CREATE INDEX mine ON v (ivm.row_hash(total))")
    items.execute("DROP INDEX v_ivm_rows")
    for _ in range(2):
        items.execute("UPDATE item SET x = x + 1 WHERE id = 1")
        items.check()


def test_the_views_above_get_the_groups_that_were_written_before_damage_showed(items):
    items.execute("""CREATE FUNCTION shifted(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
                     AS $$ BEGIN RETURN $1 + (current_setting('application_name') = 'odd')::int * 100; END $$""")
    items.create("lower", "SELECT shifted(id) AS k, count(*), sum(x) FROM item GROUP BY 1")
    items.create("upper", "TABLE lower")
    items.execute("BEGIN; SET LOCAL application_name = 'odd'; INSERT INTO item VALUES (20, 'k1', 1, 1); COMMIT")
    items.execute("UPDATE item SET x = 100 WHERE id = 1; DELETE FROM item WHERE id = 20")
    assert items.status("lower", "rebuilds") == 1
    items.check()
