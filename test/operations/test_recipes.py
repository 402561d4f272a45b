"""The examples in the README and the docs, run as they are printed. test/scaleout has those of its page."""

import re
from pathlib import Path

import pytest

from operations.database import fails, rows_read

ROOT = Path(__file__).parents[2]
RECENT = "SELECT product, count(*), sum(amount) FROM orders WHERE placed > current_date - 30 GROUP BY product"


def examples(page, language="sql"):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [text for own, text in blocks if own == language]


def run_page(db, page, setup):
    """Runs all of a page's SQL in one psql. The rows that its comments show must be among those that it prints."""
    script = "".join(examples(page))
    printed = db.run("ivm-run", db.cluster.bindir / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1",
                     input=setup + script).stdout.splitlines()
    for row in re.findall(r"^-- (.*\|.*)", script, re.MULTILINE):
        printed.remove(row.replace(" ", ""))
    db.check()
    return printed


def test_every_page_with_sql_is_run():
    pages = {page.name for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if examples(page)}
    tests = Path(__file__).read_text() + (ROOT / "test/scaleout/test_scale_out.py").read_text()
    assert {page for page in pages if page + '"' not in tests} == set()


def test_readme(new_database):
    db = new_database("template0")
    run_page(db, "README.md", """CREATE TABLE customers AS SELECT 1 AS customer_id, 'north' AS region;
                                 CREATE TABLE orders AS SELECT 1 AS customer_id, 5 AS amount;""")
    db.execute("INSERT INTO orders VALUES (1, 7), (2, 9)")
    assert db.execute("TABLE sales") == [("north", 2, 12)]
    assert sorted(db.execute("TABLE buyers")) == [(1,), (2,)]


def test_queries(db):
    db.execute("CREATE TABLE step (recipe int, position int, action text); CREATE TABLE post (id int, words text[])")
    for name, query in zip("ab", examples("docs/queries.md")[0].splitlines()):
        db.create(name, query)
    db.execute("INSERT INTO step VALUES (1, 2, 'bake'), (1, 1, 'mix'); INSERT INTO post VALUES (1, '{b,a}')")
    assert db.execute("SELECT action, string_agg FROM a, b") == [("mix", "B A")]


def test_operations(shop):
    shop.create("stopped", "TABLE customer")
    shop.execute("ALTER TABLE customer DISABLE TRIGGER ALL; DROP MATERIALIZED VIEW v")
    update, listing = examples("docs/operations.md")[0].splitlines()
    shop.execute(update)
    assert shop.execute(listing) == [("stopped", 'its triggers on "customer" are disabled or missing')]


def test_deltas(db):
    printed = run_page(db, "docs/deltas.md", "")
    assert printed[0] == "2"
    suppliers = enumerate(["Campy", "Campy", "Shimano"], 1)
    assert sorted(row for row in printed if "brakes" in row) == [
        f"{number}|brakes|150|{supplier}|1993-09-01" for number, supplier in suppliers]
    text, json = examples("docs/deltas.md", "")[0].splitlines()
    assert db.value("SELECT %s::ivm.delta::text", [text]) == text
    assert db.value("SELECT %s::jsonb::ivm.delta::jsonb::text = %s::jsonb::text", [json, json])


def test_change_feed(db):
    run_page(db, "docs/change-feed.md", """CREATE TABLE hit AS SELECT 'home' AS page FROM generate_series(1, 41);
                                           CREATE TABLE batches AS SELECT 0 AS number;""")
    assert db.execute("SELECT * FROM ivm.changes(NULL::totals, 'cache')") == []


def test_deferred(db):
    run_page(db, "docs/deferred.md", "CREATE TABLE hit AS SELECT 'home' AS page;")
    assert db.status("totals", "mode") == "immediate"


def test_sketches(db):
    run_page(db, "docs/sketches.md", """
        CREATE TABLE requests AS SELECT '2020-01-01'::timestamp + g * interval '1 minute' AS at, g AS millis
        FROM generate_series(1, 1000) g;""")
    assert db.value("SELECT p99 FROM daily") == pytest.approx(990, rel=0.01)
    query, answer = examples("docs/sketches.md", "")[0].splitlines()
    assert db.value(query.removeprefix("=>")) == answer.strip()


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
