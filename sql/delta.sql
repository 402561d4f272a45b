-- Deltas as values. The laws are tested in test/delta/.
CREATE SCHEMA shop;
SET search_path = shop;
SET DateStyle = ISO;
\set SHOW_CONTEXT never

-- The example of docs/deltas.md.
CREATE TABLE suppliers (supplier text, part text, PRIMARY KEY (supplier, part));
CREATE TABLE orders (part text PRIMARY KEY, quantity int, supplier text, expected date,
    FOREIGN KEY (supplier, part) REFERENCES suppliers);
INSERT INTO suppliers VALUES ('Trek', 'frame'), ('Campy', 'brakes'), ('Trek', 'pedals');
INSERT INTO orders VALUES ('frame', 400, 'Trek', '1993-08-31'), ('brakes', 150, 'Campy', '1993-09-01');
CREATE MATERIALIZED VIEW due USING incremental AS
SELECT supplier, part, quantity FROM suppliers JOIN orders USING (supplier, part);

CREATE TABLE versions (number int PRIMARY KEY, change ivm.delta);
INSERT INTO versions VALUES
    (1, (SELECT ivm.merge_agg(ivm.plus(s)) FROM suppliers s) & (SELECT ivm.merge_agg(ivm.plus(o)) FROM orders o)),
    (2, ivm.plus(ROW('Shimano', 'brakes')::suppliers));
INSERT INTO versions SELECT 3, ivm.minus(o) & ivm.plus(ROW(part, quantity, 'Shimano', expected)::orders)
FROM orders o WHERE part = 'brakes';
SELECT change FROM versions WHERE number = 3;
SELECT a.* FROM versions, ivm.atoms(change) a WHERE number = 3;
SELECT jsonb_pretty(change::jsonb) FROM versions WHERE number = 2;

SELECT ivm.smash_agg(change ORDER BY number) AS move FROM versions WHERE number > 1 \gset
SELECT (tuple).*, count FROM ivm.preview(NULL::due, :'move') ORDER BY count;
SELECT * FROM due ORDER BY part;
SELECT ivm.apply(:'move');
SELECT * FROM due ORDER BY part;
SELECT ivm.apply(:'move');

SELECT number, o.*
FROM (SELECT number, ivm.smash_agg(change) OVER (ORDER BY number) AS state FROM versions) v,
    ivm.inserted(NULL::orders, state) o
ORDER BY number, part;
SELECT * FROM ivm.deleted(NULL::orders, :'move');
SELECT ivm.apply(ivm.invert(:'move'));
SELECT * FROM due ORDER BY part;

-- NULL and nothing.
SELECT ivm.smash_agg(change), ivm.merge_agg(NULL) FROM versions WHERE false;
SELECT ivm.merge_agg(NULL), ivm.plus(NULL::orders) IS NULL AS plus, ivm.apply('{}') AS applied;
SELECT count(*) FROM ivm.inserted(NULL::orders, NULL);
SELECT count(*) FROM ivm.preview(NULL::due, NULL);

-- Text.
SELECT ' { + S . T ( B = null , a = -1.50 ), -"a ""b"."1"(x=''it''''s'', y='''', z=''1.''), +s.t(a=-1.50,b=NULL), +s.e() } '::ivm.delta;
SELECT ''::text::ivm.delta;
SELECT '{s.t(a=1)}'::text::ivm.delta;
SELECT '{+t(a=1)}'::text::ivm.delta;
SELECT '{+s.t(a=one)}'::text::ivm.delta;
SELECT '{+s.t(a=''1)}'::text::ivm.delta;
SELECT '{+s.t(a=1 b=2)}'::text::ivm.delta;
SELECT '{+s.t(a=1), -s.t(a=1, A=2)}'::text::ivm.delta;
SELECT '{+s.""(a=1)}'::text::ivm.delta;
SELECT ('{+s.' || repeat('t', 64) || '()}')::ivm.delta;
SELECT '{+s.t(a=1),}'::text::ivm.delta;
SELECT '{} {}'::text::ivm.delta;

-- jsonb.
SELECT '[{"sign": "-", "schema": "s", "table": "T", "tuple": {"aa": 1.0, "b": true, "c": null, "d": "x"}}]'::jsonb::ivm.delta;
SELECT '1'::jsonb::ivm.delta;
SELECT '[[]]'::jsonb::ivm.delta;
SELECT '[{"sign": "+", "schema": "s", "table": "t", "row": {}}]'::jsonb::ivm.delta;
SELECT '[{"sign": 1, "schema": "s", "table": "t", "tuple": {}}]'::jsonb::ivm.delta;
SELECT '[{"sign": "+", "schema": "", "table": "t", "tuple": {}}]'::jsonb::ivm.delta;
SELECT '[{"sign": "+", "schema": "s", "table": "t", "tuple": []}]'::jsonb::ivm.delta;
SELECT '[{"sign": "+", "schema": "s", "table": "t", "tuple": {"a": [1]}}]'::jsonb::ivm.delta;

-- Settings do not reach the text, and are left as they were.
CREATE TABLE styled (at timestamptz, span interval, f float8[], b bytea, r regclass, m money);
INSERT INTO styled VALUES ('2001-02-03 04:05:06+00', '-1 day +2 hours', ARRAY[0.1::float8 + 0.2], 'a', 'orders', 1.5);
BEGIN;
SET LOCAL DateStyle = 'SQL, DMY';
SET LOCAL TimeZone = 'Asia/Tokyo';
SET LOCAL IntervalStyle = sql_standard;
SET LOCAL extra_float_digits = -3;
SET LOCAL bytea_output = escape;
SET LOCAL quote_all_identifiers = on;
SELECT ivm.minus(s), at FROM styled s;
SELECT ivm.apply(ivm.minus(s)) FROM styled s;
ROLLBACK;

-- Failed deltas. Values and keys are compared as the table's types read them.
CREATE TABLE prices (id numeric PRIMARY KEY, cents int);
SELECT d, ivm.is_consistent(d) FROM unnest(ARRAY[
    '{+shop.prices(id=1, cents=5), -shop.prices(id=1, cents=5)}',
    '{+shop.prices(id=1, cents=5), -shop.prices(id=1, cents=05)}',
    '{+shop.prices(id=1, cents=5), +shop.prices(id=1, cents=05)}',
    '{+shop.prices(id=1, cents=5), +shop.prices(id=1.0, cents=5)}',
    '{+shop.prices(id=1, cents=5), -shop.prices(id=1, cents=6), -shop.prices(id=1, cents=7)}',
    '{+shop.absent(id=1), +shop.absent(id=2)}',
    '{+shop.absent(id=1), -shop.absent(id=1)}']::ivm.delta[]) d;
SELECT ivm.apply('{+shop.prices(id=2, cents=1), +shop.prices(id=1, cents=5), -shop.prices(id=1, cents=5)}');
SELECT ivm.apply('{+shop.prices(id=2, cents=1), +shop.prices(id=1, cents=5), +shop.prices(id=1, cents=6)}');
SELECT * FROM ivm.preview(NULL::due, '{+shop.prices(id=1, cents=5), +shop.prices(id=1, cents=6)}');
SELECT ivm.apply('{+shop.prices(id=2, cents=1), +shop.orders(part=''bell'', quantity=1, supplier=''Trek'', expected=NULL)}');
SELECT count(*) FROM prices;

-- Atoms that fit no table.
SELECT ivm.apply('{+shop.absent(id=1)}');
SELECT ivm.apply('{+shop.prices(id=1)}');
SELECT ivm.apply('{+shop.prices(id=1, cents=1, ctid=1)}');
\set SHOW_CONTEXT errors
SELECT ivm.apply('{+shop.prices(id=1, cents=''x'')}');
\set SHOW_CONTEXT never
SELECT ivm.apply('{+shop.due(supplier=NULL, part=NULL, quantity=NULL)}');
SELECT ivm.plus(ROW(1, 2));
SELECT ivm.plus(d) FROM due d;
SELECT * FROM ivm.inserted(1, '{}');
SELECT * FROM ivm.preview(NULL::orders, '{}');

-- A minus and a plus with one key are an UPDATE of the columns that differ. Triggers keep the caller's settings.
CREATE TABLE items (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, gone int, size int UNIQUE, doc json, spot point,
    twice int GENERATED ALWAYS AS (size * 2) STORED, ticket int GENERATED ALWAYS AS IDENTITY);
ALTER TABLE items DROP gone;
INSERT INTO items (size, doc, spot) VALUES (1, '{"a":  1}', '(1,2)'), (2, NULL, NULL);
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE '% %: % to % in %', TG_NAME, TG_OP, OLD, NEW, current_setting('search_path'); RETURN NULL; END $$;
CREATE TRIGGER any_write AFTER INSERT OR UPDATE OR DELETE ON items FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER of_doc AFTER UPDATE OF doc ON items FOR EACH ROW EXECUTE FUNCTION tell();
SELECT ivm.plus(i) FROM items i WHERE id = 1;
SELECT f.* FROM items i, ivm.inserted(NULL::items, ivm.plus(i)) f ORDER BY id;
SELECT ivm.apply(ivm.merge_agg(ivm.minus(i)) & ivm.plus(ROW(1, 2, '{"a":  1}', '(1,2)', NULL, 1)::items)
    & ivm.plus(ROW(9, 1, '[]', NULL, NULL, 9)::items)) FROM items i;
SELECT ivm.apply(ivm.minus(i) & ivm.plus(ROW(id, size, doc, spot, NULL, 10)::items)) FROM items i WHERE id = 9;
-- The minus is absent, as its JSON is spaced differently, so the plus is an insertion.
SELECT ivm.apply(ivm.minus(ROW(1, 2, '{"a": 1}', '(1,2)', NULL, 1)::items) & ivm.plus(ROW(1, 3, NULL, NULL, NULL, 1)::items));

CREATE TABLE folded (word text, lowered text GENERATED ALWAYS AS (lower(word)) STORED PRIMARY KEY);
SELECT ivm.is_consistent('{+shop.folded(word=''a''), +shop.folded(word=''A'')}');

-- Foreign keys in a cycle, and a cascade that must not catch a row that moves away.
CREATE TABLE teams (id int PRIMARY KEY, captain int);
CREATE TABLE players (id int PRIMARY KEY, team int REFERENCES teams ON DELETE CASCADE);
ALTER TABLE teams ADD FOREIGN KEY (captain) REFERENCES players ON DELETE RESTRICT;
SELECT ivm.apply('{+shop.teams(id=1, captain=7), +shop.players(id=7, team=1), +shop.players(id=8, team=1)}');
SELECT ivm.apply('{-shop.teams(id=1, captain=7), +shop.teams(id=2, captain=7),
    -shop.players(id=7, team=1), +shop.players(id=7, team=2)}');
TABLE players;

-- Without a key, a minus takes every copy. Children of a table are tables of their own; partitions are not.
CREATE TABLE "odd; ""name" ("a'b" text, t int, d int);
CREATE INDEX ON "odd; ""name" (t, d);
CREATE TABLE heir () INHERITS ("odd; ""name");
INSERT INTO "odd; ""name" VALUES ('x''); --', 1, NULL), ('x''); --', 1, NULL), ('y', 1, 2);
INSERT INTO heir VALUES ('x''); --', 1, NULL);
SELECT ivm.diff('"odd; ""name"', 'heir');
SELECT ivm.apply(ivm.minus(ROW('x''); --', 1, NULL)::"odd; ""name"));
SELECT tableoid::regclass, * FROM "odd; ""name";
SELECT ivm.diff('"odd; ""name"', 'heir');
CREATE TABLE parted (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE low (v text, id int NOT NULL);
ALTER TABLE parted ATTACH PARTITION low FOR VALUES FROM (0) TO (10);
SELECT ivm.apply('{+shop.parted(id=1, v=''a'')}');
SELECT ivm.apply(ivm.minus(p) & '{+shop.parted(id=1, v=''b'')}') FROM parted p;
SELECT ivm.apply(ivm.minus(l) & '{+shop.parted(id=1, v=''b'')}') FROM low l;
CREATE TEMP TABLE bare ();
SELECT ivm.apply('{+pg_temp.bare()}');
SELECT ivm.minus(b) FROM bare b;

-- diff matches columns by name.
CREATE VIEW wanted AS SELECT 'c' AS v, 1 AS id;
SELECT ivm.diff('parted', 'wanted');
SELECT ivm.diff('wanted', 'parted');
SELECT ivm.diff('parted', 'prices');
SELECT ivm.diff('bare', 'prices');
SELECT ivm.diff('parted', 'heir');

-- The caller's rights.
CREATE ROLE regress_delta_clerk;
GRANT USAGE ON SCHEMA shop TO regress_delta_clerk;
GRANT SELECT, UPDATE (quantity) ON orders TO regress_delta_clerk;
SELECT ivm.minus(o) & ivm.plus(ROW(part, 1, supplier, expected)::orders) AS cut FROM orders o WHERE part = 'frame' \gset
SET ROLE regress_delta_clerk;
SELECT * FROM ivm.preview(NULL::due, :'cut');
SELECT ivm.apply(ivm.minus(o)) FROM orders o;
SELECT ivm.diff('suppliers', 'suppliers');
RESET ROLE;
GRANT SELECT ON due TO regress_delta_clerk;
SET ROLE regress_delta_clerk;
SELECT * FROM ivm.preview(NULL::due, :'cut') ORDER BY count;
SELECT * FROM ivm.preview(NULL::due, :'move');
SELECT ivm.apply(:'cut');
RESET ROLE;
GRANT DELETE ON orders TO regress_delta_clerk;
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
SET ROLE regress_delta_clerk;
SELECT ivm.apply(ivm.minus(ROW('frame', 1, 'Trek', '1993-08-31')::orders));
RESET ROLE;

-- A preview from within a statement that has written, but not yet fired its triggers.
CREATE MATERIALIZED VIEW total USING incremental AS SELECT sum(cents) FROM prices;
INSERT INTO prices VALUES (1, 10), (2, 20)
RETURNING (SELECT array_agg(p ORDER BY count) FROM ivm.preview(NULL::total, ivm.plus(ROW(-id, 1)::prices)) p);
TABLE total;

SET client_min_messages = warning;
DROP SCHEMA shop CASCADE;
DROP ROLE regress_delta_clerk;
