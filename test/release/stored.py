"""Every kind of thing that release 0.1 can store. This runs on 0.1, so it may use nothing newer."""

from collections import Counter
from types import SimpleNamespace

TABLES = """
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE DOMAIN size AS int CHECK (VALUE >= 0);
CREATE TYPE pair AS (a int, b text);
CREATE FUNCTION tax(int) RETURNS int IMMUTABLE RETURN $1 / 10;
CREATE AGGREGATE product(numeric) (SFUNC = numeric_mul, STYPE = numeric);
CREATE TABLE shop (id int PRIMARY KEY, region text, parent int);
CREATE TABLE sale (id int PRIMARY KEY, shop int, small int2, big int8, price numeric, weight float8, light float4,
    cash money, wait interval, day date, at timestamptz, paid bool, flags bit(4), note text, mood mood, size size,
    pair pair, tags int[], doc jsonb, key uuid, raw bytea);
CREATE INDEX ON sale (shop);
CREATE FUNCTION sale_of(i int) RETURNS sale RETURN ROW(i, nullif(i % 13, 0), i % 7, i * 10000000000, i % 17 * 1.25,
    i % 9 * 0.25, i % 5 * 0.5, i::money, i * interval '1 hour', date '2024-01-01' + i % 6,
    timestamptz '2024-01-01 12:00Z' + i * interval '50 min', i % 3 > 0, i::bit(4),
    nullif(repeat('n', i % 4 * 200), ''), CASE WHEN i % 2 = 0 THEN 'low' ELSE 'high' END, i % 4, ROW(i % 3, 'p'),
    ARRAY[i % 2, i % 5], jsonb_build_object('k', i % 3), md5((i % 5)::text), int4send(i % 4))::sale;
INSERT INTO shop SELECT i, 'r' || i % 3, nullif(i / 2, 0) FROM generate_series(1, 14) i;
INSERT INTO sale SELECT (sale_of(i)).* FROM generate_series(1, 200) i;
CREATE VIEW taxed AS SELECT shop, tax(id) AS due FROM sale;
CREATE TABLE visit (id int, mood mood) PARTITION BY LIST (mood);
CREATE TABLE visit_low PARTITION OF visit FOR VALUES IN ('low');
CREATE TABLE visit_high PARTITION OF visit FOR VALUES IN ('high');
INSERT INTO visit SELECT id, mood FROM sale;
CREATE TABLE animal (legs int);
CREATE TABLE bird () INHERITS (animal);
INSERT INTO bird VALUES (2);
CREATE TABLE loaded AS SELECT generate_series(1, 5) AS x;
"""


def by_shop(aggregates):
    return f"SELECT shop, {', '.join(f'{one} AS a{i}' for i, one in enumerate(aggregates))} FROM sale GROUP BY shop"


JOINED = "SELECT region, count(*) AS n, sum(price), max(s.id) FROM sale s JOIN shop h ON h.id = shop GROUP BY region"
VIEWS = {
    "copied": "TABLE sale",
    "filtered": "SELECT shop, paid, note FROM sale WHERE small > 2",
    "wide": f"SELECT {', '.join(f'small + {i} AS c{i}' for i in range(18))}, day FROM sale",
    "unnested": "SELECT id, tag FROM sale, unnest(tags) tag",
    "appended": "SELECT shop FROM sale UNION ALL SELECT id FROM shop UNION ALL VALUES (0)",
    "inner_join": "SELECT s.id, region FROM sale s JOIN shop h ON h.id = shop",
    "self_join": "SELECT a.id, b.region FROM shop a JOIN shop b ON b.id = a.parent",
    "theta_join": "SELECT a.id, b.id AS other FROM shop a JOIN shop b ON a.id < b.parent",
    "left_join": "SELECT h.id, price FROM shop h LEFT JOIN sale ON shop = h.id",
    "full_join": "SELECT h.id, price FROM shop h FULL JOIN sale ON shop = h.id",
    "semi_join": "SELECT id FROM shop h WHERE EXISTS (SELECT FROM sale WHERE shop = h.id AND small = 0 AND paid)",
    "anti_join": "SELECT id FROM shop h WHERE NOT EXISTS (SELECT FROM sale WHERE shop = h.id)",
    "not_in": "SELECT id FROM shop WHERE id NOT IN (SELECT small FROM sale)",
    "quantified": "SELECT id FROM shop WHERE id > ALL (SELECT small FROM sale) OR id = ANY (SELECT size FROM sale)",
    "scalar": "SELECT id, (SELECT sum(price) FROM sale WHERE shop = h.id), (SELECT max(id) FROM sale) FROM shop h",
    "lateral_top": "SELECT h.id, top FROM shop h, LATERAL (SELECT id FROM sale WHERE shop = h.id "
                   "ORDER BY id DESC LIMIT 2) s (top)",
    "sums": by_shop(["count(*)", "count(note)", "count(*) FILTER (WHERE paid)"] + [
        f"{name}({column})" for name in ("sum", "avg")
        for column in ("small", "id", "big", "price", "weight", "light", "wait")] + ["sum(cash)"]),
    "extremes": by_shop(f"{name}({column})" for name in ("min", "max")
                        for column in ("id", "price", "weight", "day", "at", "note", "mood", "tags", "wait")),
    "logic": by_shop(["bool_and(paid)", "bool_or(paid)", "every(paid)"] + [
        f"bit_{name}({column})" for name in ("and", "or", "xor") for column in ("id", "flags")]),
    "spreads": by_shop(f"{name}_{kind}({column})" for name in ("var", "stddev") for kind in ("pop", "samp")
                       for column in ("id", "price")),
    "float_statistics": by_shop(f"round({call}::numeric, 4)" for call in ["variance(weight)", "stddev(weight)"] + [
        f"{name}(weight, id)" for name in ("corr", "covar_pop", "covar_samp", "regr_count", "regr_slope", "regr_r2",
                                           "regr_intercept", "regr_avgx", "regr_avgy", "regr_sxx", "regr_sxy",
                                           "regr_syy")]),
    "distinct_aggregates": by_shop(["count(DISTINCT small)", "sum(DISTINCT price)"]),
    "holistic": by_shop(["array_agg(id ORDER BY id)", "string_agg(mood::text, ',' ORDER BY id)",
                         "jsonb_agg(doc ORDER BY id)", "mode() WITHIN GROUP (ORDER BY small)",
                         "percentile_cont(0.5) WITHIN GROUP (ORDER BY weight)", "product(small + 1)"]),
    "sketches": by_shop(["ivm.sketch(weight)", "ivm.sketch(id, 0.05)", "ivm.approx_percentile(id, 0.9)"]),
    "total": "SELECT count(*), sum(price), min(id) FROM sale",
    "by_many_types": "SELECT day, mood, size, pair, tags, doc, key, raw, note, price, weight, avg(id) FROM sale "
                     "GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11",
    "by_record": "SELECT r::text, n FROM (SELECT ROW(small, paid) AS r, count(*) AS n FROM sale GROUP BY 1) s",
    "by_key": "SELECT h.id, region, sum(due) FROM shop h LEFT JOIN taxed ON shop = h.id GROUP BY h.id",
    "busy": "SELECT shop FROM sale GROUP BY shop HAVING count(*) > 15",
    "rolled_up": "SELECT mood, paid, grouping(mood, paid), count(*) FROM sale GROUP BY ROLLUP (mood, paid)",
    "deduplicated": "SELECT DISTINCT shop, size FROM sale",
    **{"set_" + operation.lower().replace(" ", "_"): f"SELECT shop FROM sale {operation} SELECT parent FROM shop"
       for operation in ("UNION", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL")},
    "windowed": "SELECT id, rank() OVER w, sum(price) OVER w FROM sale WINDOW w AS (PARTITION BY shop ORDER BY id)",
    "numbered": "SELECT id, row_number() OVER (ORDER BY id) FROM shop",
    "top": "SELECT id FROM sale ORDER BY price DESC, id LIMIT 5 OFFSET 1",
    "tied": "SELECT id FROM sale ORDER BY small FETCH FIRST 3 ROWS WITH TIES",
    "latest": "SELECT DISTINCT ON (shop) shop, id FROM sale ORDER BY shop, id DESC",
    "shared": "WITH c AS (SELECT shop, count(*) AS n FROM sale GROUP BY 1) "
              "SELECT shop FROM c WHERE n = (SELECT max(n) FROM c)",
    "reached": "WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT id FROM r JOIN sale ON shop = n) TABLE r",
    "paths": "WITH RECURSIVE r (n, depth) AS (SELECT id, 0 FROM shop WHERE parent IS NULL "
             "UNION ALL SELECT id, depth + 1 FROM r JOIN shop ON parent = n) TABLE r",
    "daily": "SELECT at::date, count(*) FROM sale GROUP BY 1",
    "partitioned": "SELECT mood, region, count(*) FROM visit v JOIN shop h USING (id) GROUP BY 1, 2",
    "inherited": "SELECT legs, count(*) FROM animal GROUP BY legs",
    "joined": JOINED,
    "second_floor": "SELECT n % 2 AS odd, sum(sum) FROM joined GROUP BY 1",
    "third_floor": "SELECT max(sum) FROM second_floor",
    "merged": "SELECT ivm.quantile(ivm.sketch_merge(a0), 0.5) FROM sketches",
}
# Refreshed by hand, so their backlog stays.
DEFERRED = {
    "later": JOINED,
    "later_copy": "TABLE sale",
    "later_visits": "SELECT mood, avg(id) FROM visit GROUP BY mood",
    "later_above": "SELECT sum(n) FROM later",
    "later_over_immediate": "SELECT sum(n) FROM joined",
}
ZONE = "SET TimeZone = 'Asia/Tokyo';"
EXTRAS = """
CREATE UNIQUE INDEX ON joined (region);
CREATE INDEX ON filtered (length(note)) WHERE paid;
CREATE INDEX ON copied USING gin (doc);
CREATE MATERIALIZED VIEW above_later USING incremental AS SELECT max(n) FROM later;
CREATE MATERIALIZED VIEW unfilled USING incremental AS SELECT avg(id) FROM sale WITH NO DATA;
CREATE MATERIALIZED VIEW paused USING incremental AS SELECT x % 2 AS odd, avg(x) FROM loaded GROUP BY 1;
ALTER TABLE loaded DISABLE TRIGGER ALL;
INSERT INTO loaded VALUES (6);
CREATE TABLE kept_sketch AS SELECT shop, ivm.sketch(id) FROM sale GROUP BY shop;
CREATE INDEX ON kept_sketch (sketch);
CREATE INDEX ON kept_sketch USING hash (sketch);
CREATE TABLE kept_delta AS
SELECT ivm.merge_agg(ivm.plus(sale_of(i))) & ivm.minus(sale_of(199)) AS change FROM generate_series(901, 903) i;
"""
VALUES = """
SELECT change::text, change::jsonb::text, ivm.delta_send(change)::text FROM kept_delta UNION ALL
SELECT sketch::text, ivm.quantile(sketch, 0.9)::text, ivm.sketch_send(sketch)::text FROM kept_sketch ORDER BY 1
"""
SUBSCRIBED = "joined", "copied", "later"


def write(session, turn):
    """Inserts, updates and deletes in every table. The rows that go include extremes and a whole group."""
    session.execute(f"""
        INSERT INTO sale SELECT (sale_of(i)).* FROM generate_series({200 + 5 * turn + 1}, {200 + 5 * turn + 5}) i;
        DELETE FROM sale WHERE id = (SELECT min(id) FROM sale) OR id = {190 + turn} OR shop = {8 + turn};
        UPDATE sale SET price = price + 1, small = 0, note = 'changed', shop = 14 WHERE id % 41 = {turn};
        UPDATE shop SET region = region || '+', parent = 1 WHERE id = {4 + turn};
        UPDATE visit SET mood = 'low' WHERE id = {2 * turn + 1};
        INSERT INTO bird VALUES ({turn}); INSERT INTO loaded VALUES ({turn})""")


def changes(session, view):
    return Counter(dict(session.execute(f"SELECT tuple::text, count FROM ivm.changes(NULL::{view}, %s)", [view])))


def fill(db):
    """Returns what the subscribers have read so far, and how the stored deltas and sketches read."""
    alice = db.session("alice")
    alice.execute(ZONE + TABLES)
    for name, query in VIEWS.items():
        db.create(name, query, alice)
    for name, query in DEFERRED.items():
        db.defer(name, query, None, alice)
    alice.execute(EXTRAS + "RESET TimeZone")
    for view in SUBSCRIBED:
        alice.execute("SELECT ivm.subscribe(%s, %s)", [view, view])
    copies = {view: changes(alice, view) for view in SUBSCRIBED}
    write(alice, 0)
    alice.execute("SELECT ivm.refresh('later')")
    write(alice, 1)
    assert db.status("later", "backlog") > 0
    return SimpleNamespace(copies=copies, values=db.execute(VALUES))


WRONG = {
    "differing": "SELECT id, a IS DISTINCT FROM b AS differs FROM word",
    "newest": "SELECT DISTINCT ON (a) a::text, id FROM (SELECT * FROM word ORDER BY a, id DESC) sorted",
}


def fill_with_faults(db):
    """Views to which 0.1 gave wrong rows, one that it should have refused, and views above and beside them."""
    alice = db.session("alice")
    db.execute("CREATE EXTENSION citext")
    alice.execute("""CREATE TABLE word (id int, a citext, b citext, source regclass);
                     INSERT INTO word SELECT i, 'a' || i % 3, 'A' || i % 2, 'word' FROM generate_series(1, 12) i""")
    for name, query in WRONG.items():
        db.create(name, query, alice)
        assert not db.is_current(name)
    db.defer("later_differing", WRONG["differing"], None, alice)
    db.create("above_wrong", "SELECT differs, count(*) FROM differing GROUP BY 1", alice)
    db.create("refused", "SELECT 'x' || source AS name, count(*) FROM word GROUP BY 1", alice)
    db.create("above_refused", "SELECT max(count) FROM refused", alice)
    db.defer("later_refused", "SELECT 'x' || source FROM word", None, alice)
    db.create("sound", "SELECT avg(id) FROM word", alice)
    db.create("padded", "SELECT a::char(4), avg(id) FROM word GROUP BY 1", alice)
