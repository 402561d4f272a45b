"""A session plans a view, or one of its delta queries, again only after a change that concerns it."""

import pytest

JOIN = """SELECT region, count(*) AS n, sum(amount) FROM sale s JOIN customer c ON c.id = s.customer
          WHERE spare > 0 GROUP BY region"""
WRITE = "UPDATE sale SET amount = amount + 1 WHERE id = 1"


@pytest.fixture
def writer(shop):
    shop.execute("DROP MATERIALIZED VIEW v; CREATE TABLE unrelated (x int)")
    shop.execute("""CREATE SEQUENCE calls; GRANT ALL ON calls TO alice;
                    CREATE FUNCTION counted() RETURNS boolean IMMUTABLE LANGUAGE plpgsql
                    AS $$ BEGIN RETURN nextval('public.calls') > 0; END $$;
                    ALTER TABLE customer ADD CHECK (counted())""")
    shop.execute("GRANT ALL ON sale, customer, unrelated TO alice")
    shop.execute("CREATE FUNCTION twice(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 2 * $1; END'")
    alice = shop.session("alice")
    shop.create("v", JOIN, alice)
    shop.create("above", "SELECT n + 1 AS m FROM v", alice)
    shop.create("other", "SELECT twice(x) FROM unrelated", alice)
    session = shop.session()
    session.execute(f"{WRITE}; INSERT INTO unrelated VALUES (1)")
    return session


def queries_planned(session):
    """How often a write plans the delta query of v. With that setting, each planning evaluates the constraint."""
    before = session.value("SELECT last_value FROM calls")
    session.execute("SET constraint_exclusion = on; UPDATE sale SET customer = 1 + customer % 2 WHERE id = 1")
    return session.value("SELECT last_value FROM calls") - before


@pytest.mark.parametrize("command, planned", [
    ("SELECT", 0),
    ("CREATE ROLE dave; DROP ROLE dave", 0),
    ("GRANT bob TO carol", 0),
    ("INSERT INTO sale VALUES (1000, 1, 1); ANALYZE sale", 0),
    ("ANALYZE v, above", 0),
    ("GRANT SELECT ON sale, v, above TO bob", 0),
    ("ALTER FUNCTION twice COST 7", 0),
    ("CREATE INDEX ON sale (note)", 0),
    ("ANALYZE customer", 1),
    ("CREATE INDEX ON customer (id, region)", 1),
    ("ALTER TABLE sale RENAME amount TO sum", 1),
    ("CREATE INDEX ON v (n)", 1),
    ("GRANT bob TO alice", 1),
])
def test_only_what_a_command_concerns_is_planned_again(shop, writer, command, planned):
    queries_planned(writer)
    shop.execute(command)
    assert queries_planned(writer) == planned
    shop.check()


@pytest.mark.parametrize("prepare, command", [
    ("SELECT", "REVOKE SELECT ON customer FROM alice"),
    ("GRANT ALL ON customer TO bob; GRANT carol TO alice; GRANT bob TO carol; REVOKE ALL ON customer FROM alice",
     "REVOKE bob FROM carol"),
    ("ALTER ROLE alice BYPASSRLS; ALTER TABLE customer ENABLE ROW LEVEL SECURITY", "ALTER ROLE alice NOBYPASSRLS"),
])
def test_a_kept_view_notices_a_lost_right(shop, writer, prepare, command):
    shop.execute(prepare)
    writer.execute(WRITE)
    shop.execute(f"ALTER EVENT TRIGGER ivm_ddl_end DISABLE; {command}")
    assert shop.value("SELECT relispopulated FROM pg_class WHERE relname = 'v'")
    writer.execute(WRITE)
    assert not shop.value("SELECT relispopulated FROM pg_class WHERE relname = 'v'")


def test_a_kept_view_notices_that_the_owner_of_a_plain_view_has_lost_a_right(shop, writer):
    shop.execute("""ALTER ROLE bob BYPASSRLS; ALTER ROLE alice BYPASSRLS; ALTER TABLE sale ENABLE ROW LEVEL SECURITY;
                    CREATE POLICY few ON sale USING (id < 3); GRANT SELECT ON sale TO bob;
                    CREATE VIEW between_ AS TABLE sale; ALTER VIEW between_ OWNER TO bob""")
    shop.create("w", "SELECT sum(amount) FROM between_")
    writer.execute(WRITE)
    shop.execute("ALTER ROLE bob NOBYPASSRLS")
    writer.execute(WRITE)
    assert not shop.value("SELECT relispopulated FROM pg_class WHERE relname = 'w'")


def test_a_constant_that_names_a_role_survives_its_renaming(shop):
    shop.create("w", "SELECT s.id FROM sale s JOIN customer c ON c.id = s.customer "
                     "WHERE c.spare::oid::regrole <> ALL ('{bob}'::regrole[])")
    shop.execute(WRITE.replace("amount", "customer"))
    shop.execute("ALTER ROLE bob RENAME TO robert; ANALYZE customer")
    try:
        shop.execute(WRITE.replace("amount", "customer"))
    finally:
        shop.execute("ALTER ROLE robert RENAME TO bob")
    shop.check()


def test_a_view_is_not_taken_for_current_while_the_one_beneath_it_cannot_be_loaded(db):
    db.execute("""CREATE TABLE parted (id int) PARTITION BY RANGE (id); CREATE TABLE wanted (id int);
                  CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (10); INSERT INTO wanted VALUES (15)""")
    warm, holder, admin = db.session(), db.session(), db.session()
    db.create("first", "SELECT max(id) FROM wanted", warm)
    db.create("beneath", "TABLE parted", warm)
    db.create("top", "SELECT id FROM beneath JOIN wanted USING (id)", warm)
    for _ in range(2):
        warm.execute("INSERT INTO wanted VALUES (2)")
    holder.execute("BEGIN; INSERT INTO wanted VALUES (100); PREPARE TRANSACTION 'holder'")
    commit = db.start_blocked(warm, "INSERT INTO wanted VALUES (101)")
    admin.execute("CREATE TABLE high PARTITION OF parted FOR VALUES FROM (10) TO (20)")
    admin.execute("BEGIN; LOCK ONLY parted")
    holder.execute("COMMIT PREPARED 'holder'")
    commit.result()
    admin.execute("COMMIT")
    warm.execute("BEGIN; INSERT INTO high VALUES (15)")
    assert warm.execute("TABLE top") == [(15,)]
