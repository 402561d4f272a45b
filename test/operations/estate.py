"""A database with a view of every kind, for the tests that move databases about."""

from operations.database import BY_REGION, SHOP, TRADE

TABLES = SHOP + """
CREATE SCHEMA "Reports";
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE FUNCTION tax(int) RETURNS int IMMUTABLE RETURN $1 / 10;
CREATE VIEW taxed AS SELECT customer, tax(amount) AS due FROM sale;
CREATE TABLE visit (at timestamptz, mood mood, gone int) PARTITION BY LIST (mood);
ALTER TABLE visit DROP gone;
CREATE TABLE visit_low PARTITION OF visit FOR VALUES IN ('low');
CREATE TABLE visit_high PARTITION OF visit FOR VALUES IN ('high');
INSERT INTO visit VALUES ('2024-01-01 20:00Z', 'low'), ('2024-01-02 10:00Z', 'high');
"""
VIEWS = {
    "v": BY_REGION,
    '"Reports".above': "SELECT n, string_agg(region, ',' ORDER BY region) FROM v GROUP BY n",
    "by_key": "SELECT c.id, region, sum(due) FROM customer c LEFT JOIN taxed ON customer = c.id GROUP BY c.id",
    "ranked": "SELECT id, rank() OVER (PARTITION BY customer ORDER BY amount) FROM sale",
    "reached": "WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT id FROM r JOIN sale ON customer = n) TABLE r",
    "daily": "SELECT at::date, mood, count(*) FROM visit GROUP BY 1, 2",
}
ZONE = "SET TimeZone = 'Asia/Tokyo'"


def fill(db, session=None):
    session = session or db
    session.execute(TABLES + ZONE)
    for name, query in VIEWS.items():
        db.create(name, query, session)
    session.execute("CREATE UNIQUE INDEX ON v (region); RESET TimeZone")
    db.create("unfilled", "TABLE sale WITH NO DATA", session)


def objects(db):
    return sorted(db.execute("""
        SELECT oid::regclass::text, relispopulated::text, relowner::regrole::text FROM pg_class
        WHERE relnamespace IN ('public'::regnamespace, '"Reports"'::regnamespace, 'ivm'::regnamespace)
        UNION ALL SELECT tgrelid::regclass::text, tgname, tgenabled::text FROM pg_trigger"""))


def check(db):
    """The views are right, under the time zone of their creation."""
    db.execute(ZONE)
    db.check(*VIEWS)
    db.execute("RESET TimeZone")


def write(db):
    db.execute(TRADE + "INSERT INTO visit VALUES ('2024-01-01 23:00Z', 'low')")


def check_maintained(db):
    """They are right, and stay so from their changes alone."""
    check(db)
    write(db)
    check(db)
    assert db.value("SELECT sum(rebuilds) FROM ivm.views") == 0
