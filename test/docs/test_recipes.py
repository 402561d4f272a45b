"""Pages whose examples need a setup, or that claim more about them than the output shows."""

from docs.pages import blocks, run_page
from operations.database import Database, rows_read
from support.cluster import Cluster

RECENT = "SELECT product, count(*), sum(amount) FROM orders WHERE placed > now() - interval %s GROUP BY product"


def test_readme(new_database):
    db = new_database("template0")
    run_page(db, "README.md", launcher=True)
    db.check("sales", "buyers")


def test_the_first_example_needs_no_launcher(new_database):
    db = new_database("template0")
    db.run("psql", "-X", "-v", "ON_ERROR_STOP=1", input=blocks("README.md", "sql")[0])
    db.check("sales")


def test_slow_writes():
    with Cluster({"shared_preload_libraries": "pg_stat_statements"}) as cluster, Database(cluster) as db:
        run_page(db, "docs/slow-writes.md", setup="CREATE EXTENSION ivm;")


def test_queries(db):
    db.execute("CREATE TABLE step (recipe int, position int, action text); CREATE TABLE post (id int, words text[])")
    run_page(db, "docs/queries.md")
    for name, query in zip("ab", blocks("docs/queries.md", "sql")[0].splitlines()):
        db.create(name, query)
    db.execute("INSERT INTO step VALUES (1, 2, 'bake'), (1, 1, 'mix'); INSERT INTO post VALUES (1, '{b,a}')")
    assert db.execute("SELECT action, string_agg FROM a, b") == [("mix", "B A")]


def test_operations(shop):
    shop.create("stopped", "TABLE customer")
    shop.execute("ALTER TABLE customer DISABLE TRIGGER ALL; DROP MATERIALIZED VIEW v")
    run_page(shop, "docs/operations.md")
    update, listing = blocks("docs/operations.md", "sql")[0].splitlines()
    shop.execute(update)
    assert shop.execute(listing) == [("stopped", 'its triggers on "customer" are disabled or missing')]


def test_deltas(db):
    run_page(db, "docs/deltas.md")
    text, json = blocks("docs/deltas.md", "")[0].splitlines()
    assert db.value("SELECT %s::ivm.delta::text", [text]) == text
    assert db.value("SELECT %s::jsonb::ivm.delta::jsonb::text = %s::jsonb::text", [json, json])


def test_the_clock(db):
    run_page(db, "docs/clock.md")
    tick = blocks("docs/clock.md", "sql")[-1]
    db.execute("UPDATE clock SET closed = closed - interval '2 days'")
    db.execute("""INSERT INTO orders SELECT g, 'p' || g % 3, g, now() - interval '1 hour' * (g + 0.5)
                  FROM generate_series(1, 20000) g; ANALYZE""")
    wanted = sorted(db.execute(RECENT, ["30 days"]))
    assert sorted(db.execute("TABLE last_30_days")) != wanted
    assert rows_read(db, "orders", tick) < 100
    assert sorted(db.execute("TABLE last_30_days")) == wanted
    assert sorted(db.execute("TABLE last_day")) == sorted(db.execute(RECENT, ["24 hours"]))


def test_migrating(db):
    db.execute("""CREATE TABLE sales AS SELECT 1 AS customer, 5 AS amount;
                  CREATE MATERIALIZED VIEW sales_by_region AS SELECT sum(amount) FROM sales;
                  CREATE TABLE totals AS SELECT 1 AS customer, 5::bigint AS total;
                  INSERT INTO sales VALUES (2, 7)""")
    assert "2 |     7" in run_page(db, "docs/migrating.md")[2]
    db.execute("DELETE FROM sales WHERE customer = 1")
    db.check("sales_by_region", "totals_new")
