"""The waits that ivm.explain announces are those that writers meet."""

import re

import psycopg2.errors
import pytest

JOIN = "SELECT s.id, c.spare FROM sale s JOIN customer c ON c.id = s.customer"
WRITES = {"sale": "UPDATE sale SET amount = -amount, id = -id WHERE id = {key} - 1 + 10 * {writer}",
          "customer": "UPDATE customer SET spare = -spare WHERE id = {key}"}


def announced(db, table, other):
    """Whom the line for `table` says that it waits for among the writers of `other`."""
    line = re.search(rf"^  {table}: .*", db.value("SELECT ivm.explain('w')"), re.MULTILINE)[0]
    clauses = [clause for clause in line.partition("Waits for ")[2].split(", and for ") if f'"{other}"' in clause]
    return "all" if any(clause.startswith("all") for clause in clauses) else "same key" if clauses else "nobody"


def waits(db, table, other, key):
    """A prepared transaction keeps the locks of its commit. It has written customer 1, or one of that one's sales."""
    db.execute(f"BEGIN; {WRITES[other].format(key=1, writer=1)}; PREPARE TRANSACTION 'holder'")
    writer = db.session()
    writer.execute(f"BEGIN; {WRITES[table].format(key=key, writer=2)}; SET lock_timeout = '200ms'")
    try:
        assert writer.execute("SELECT FROM ivm.dry_run() WHERE rows_in > 0")
        return False
    except psycopg2.errors.LockNotAvailable:
        return True
    finally:
        writer.execute("ROLLBACK")
        db.execute("ROLLBACK PREPARED 'holder'")


@pytest.mark.parametrize("query, table, other, whom", [
    ("SELECT id FROM sale", "sale", "sale", "nobody"),
    (JOIN, "sale", "sale", "nobody"),
    (JOIN, "sale", "customer", "same key"),
    (JOIN, "customer", "sale", "same key"),
    (JOIN.replace("c.id =", "c.id <"), "sale", "customer", "all"),
    ("SELECT c.id, s.amount FROM customer c LEFT JOIN sale s ON s.customer = c.id", "sale", "sale", "same key"),
    ("SELECT customer, sum(amount) FROM sale GROUP BY customer", "sale", "sale", "nobody"),
    ("SELECT customer, min(amount) FROM sale GROUP BY customer", "sale", "sale", "same key"),
    ("SELECT sum(amount) FROM sale", "sale", "sale", "nobody"),
    ("SELECT 1 / sum(amount) FROM sale", "sale", "sale", "all"),
    ("SELECT id, rank() OVER (PARTITION BY customer ORDER BY amount) FROM sale", "sale", "sale", "same key"),
    ("SELECT id FROM sale ORDER BY id LIMIT 3", "sale", "sale", "all"),
])
def test_writers_wait_as_announced(shop, query, table, other, whom):
    shop.execute("DROP MATERIALIZED VIEW v")
    shop.create("w", query)
    assert announced(shop, table, other) == whom
    assert waits(shop, table, other, key=1) == (whom != "nobody")
    assert waits(shop, table, other, key=2) == (whom == "all")
