"""The SQL in docs/recent-rows.md and docs/migrating.md, run as it is printed."""

import re
from pathlib import Path

from operations.database import fails, rows_read

ROOT = Path(__file__).parents[2]
RECENT = "SELECT product, count(*), sum(amount) FROM orders WHERE placed > current_date - 30 GROUP BY product"


def examples(page):
    return re.findall(r"```sql\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_last_thirty_days(db):
    setup, tick, without_job = examples("docs/recent-rows.md")
    db.execute(setup + without_job + "UPDATE clock SET today = today - 2")
    db.execute("INSERT INTO orders SELECT g, 'p' || g % 3, g, current_date - g / 10 FROM generate_series(1, 20000) g")
    db.execute("ANALYZE")
    wanted = sorted(db.execute(RECENT))
    assert sorted(db.execute("TABLE last_30_days")) != wanted
    assert rows_read(db, "orders", tick) < 1000
    assert sorted(db.execute("TABLE last_30_days")) == wanted
    assert sorted(db.execute("TABLE recent")) == wanted


def test_the_refusal_of_the_clock_names_the_page(shop):
    for clock in "now()", "current_date":
        with fails("0A000", "reads the clock.*docs/recent-rows.md"):
            shop.create("w", f"SELECT id, {clock} FROM sale")


def test_migrating(db):
    convert, compare = examples("docs/migrating.md")
    db.execute("""CREATE TABLE sales AS SELECT 1 AS customer, 5 AS amount;
                  CREATE MATERIALIZED VIEW sales_by_region AS SELECT sum(amount) FROM sales;
                  CREATE TABLE totals AS SELECT 1 AS customer, 5::bigint AS total;
                  INSERT INTO sales VALUES (2, 7)""")
    db.execute(convert)
    assert db.execute(compare) == [(2, 7)]
    db.execute("DELETE FROM sales WHERE customer = 1")
    db.check("sales_by_region", "totals_new")
