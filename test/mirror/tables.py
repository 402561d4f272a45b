"""The view, the mirror and the audit trail that the tests of mirrors share."""

from collections import Counter

from operations.database import wait_until

SALES = "SELECT id, customer, amount FROM sale"
COPY = "CREATE TABLE copy (id int PRIMARY KEY, customer int, amount int)"
# The unqualified name of the table audit is found only under the search_path of ivm.mirror.
AUDIT = """
CREATE TABLE audit (number serial, operation text, old jsonb, new jsonb, role text DEFAULT current_user);
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO audit (operation, old, new) VALUES (tg_op, to_jsonb(old), to_jsonb(new));
  RETURN NULL;
END $$;
CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON copy FOR EACH ROW EXECUTE FUNCTION audit()"""


def create_view(db, query=SALES, method="incremental", name="v"):
    db.defer(name, query) if method == "incremental_deferred" else db.create(name, query)


def start(db, table=COPY, query=SALES, method="incremental"):
    """Creates the view v and its audited mirror copy, and forgets the operations of the first sync."""
    create_view(db, query, method)
    db.execute(f"{table}; {AUDIT}; SELECT ivm.mirror('v', 'copy', '0')")
    settle(db)
    operations(db)


def status(db, column, table="copy"):
    return db.value(f"SELECT {column} FROM ivm.mirrors WHERE mirror = %s::regclass", [table])


def wait_until_current(db, table="copy"):
    wait_until(lambda: status(db, "state = 'active' AND backlog = 0", table))


def settle(db, view="v", table="copy"):
    """Once the mirror says that it is current, it must have the view's rows."""
    db.wait_for(view)
    wait_until_current(db, table)
    columns = db.value("SELECT string_agg(quote_ident(attname) || '::text', ', ') FROM pg_attribute "
                       "WHERE attrelid = %s::regclass AND attnum > 0", [view])
    assert db.bag(f"SELECT {columns} FROM {table}") == db.bag(f"SELECT {columns} FROM {view}")


def failure(db, table="copy"):
    wait_until(lambda: status(db, "state", table) == "failed")
    return status(db, "error", table)


def operations(db):
    """Counts the operations in the audit trail, and empties it."""
    return Counter(operation for (operation,) in db.execute("DELETE FROM audit RETURNING operation"))


def internal_positions(db):
    return db.value("SELECT count(*) FROM ivm.positions WHERE name <> ''")
