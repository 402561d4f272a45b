"""A group that loses its min or max looks for the next one from the old value on."""

import pytest

from support.rows import rows_touched


@pytest.fixture
def queue(db):
    db.execute("""CREATE TABLE job (queue int, due int);
                  INSERT INTO job SELECT g % 2, g FROM generate_series(1, 4000) g; ANALYZE job""")
    db.create("v", "SELECT queue, min(due), max(due) FROM job GROUP BY queue")
    return db


def work_of_commit(db, sql):
    before = rows_touched(db)
    db.execute(f"BEGIN; {sql}; ROLLBACK")
    middle = rows_touched(db)
    db.execute(sql)
    return (rows_touched(db) - middle) - (middle - before)


@pytest.mark.parametrize("gone, last", [("due < 1000", 1000), ("due > 3000", 3000)])
def test_rows_that_left_earlier_are_not_stepped_over(queue, gone, last):
    queue.execute("CREATE INDEX ON job (queue, due)")
    # An old snapshot keeps their index entries from being marked as dead.
    queue.session().execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    queue.execute(f"DELETE FROM job WHERE {gone}")
    assert work_of_commit(queue, f"DELETE FROM job WHERE queue = 0 AND due = {last}") < 20
    queue.check()


def test_without_that_index_the_group_is_read_once(queue):
    queue.execute("CREATE INDEX ON job (queue)")
    assert 2000 <= work_of_commit(queue, "DELETE FROM job WHERE due = 1") < 2100
    queue.check()
