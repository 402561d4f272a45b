-- Edge cases of the fast paths: inline capture, integer sums of numerics, deltas on disk, and joins of batches.
\i sql/include/begin.sql

-- An update may reach a column that it does not name, through a trigger or a generated column.
CREATE TABLE t (id int, shown int, hidden int, doubled int GENERATED ALWAYS AS (2 * hidden) STORED, unread int);
INSERT INTO t (id, shown, hidden) SELECT i, i, i FROM generate_series(1, 9) i;
CREATE INCREMENTAL VIEW shown AS SELECT id, shown FROM t;
CREATE INCREMENTAL VIEW doubled AS SELECT sum(doubled) FROM t;
CALL checked('UPDATE t SET unread = 1');
CALL checked('UPDATE t SET hidden = CASE WHEN id > 5 THEN 0 ELSE hidden END');
CALL checked('UPDATE t SET shown = CASE WHEN id > 5 THEN 0 ELSE shown END');
CALL checked($$MERGE INTO t USING generate_series(1, 9) i ON id = i
               WHEN MATCHED AND i < 5 THEN UPDATE SET unread = 2 WHEN MATCHED THEN UPDATE SET shown = 1$$);
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF NEW.id > 5 THEN NEW.shown := NEW.shown + 1; END IF;
  RETURN NEW;
END $$;
CREATE TRIGGER meddle BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION meddle();
CALL checked('UPDATE t SET unread = 3');
DROP TRIGGER meddle ON t;

-- The user's own triggers still see every row.
CREATE TABLE seen (id int);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO seen VALUES (NEW.id); RETURN NULL; END $$;
CREATE TRIGGER note AFTER UPDATE ON t FOR EACH ROW EXECUTE FUNCTION note();
UPDATE t SET unread = 4;
SELECT count(*) FROM seen;
DROP TABLE t CASCADE;

-- A DELETE records the rows that it has deleted, which may be fewer than it has found. Some are older than a column.
CREATE TABLE d AS SELECT i AS id FROM generate_series(1, 1000) i;
ALTER TABLE d ADD extra text DEFAULT 'old';
CREATE INCREMENTAL VIEW remaining AS TABLE d;
CALL checked('DELETE FROM d USING generate_series(1, 900) i WHERE id = 3 * (i / 3)');
CALL checked('EXPLAIN ANALYZE DELETE FROM d WHERE id % 7 = 0');
CALL checked('WITH gone AS (DELETE FROM d WHERE id < 10) DELETE FROM d WHERE id < 20');
CALL checked('DO $$ BEGIN DELETE FROM d WHERE 1 / (500 - id) >= 0; EXCEPTION WHEN division_by_zero THEN END $$');
CREATE FUNCTION agrees() RETURNS bool VOLATILE LANGUAGE sql AS 'SELECT (SELECT count(*) FROM d) = (SELECT count(*) FROM remaining)';
DELETE FROM d WHERE id < 30 AND agrees();
DELETE FROM d WHERE id < 35 RETURNING id, agrees();
CREATE RULE also AS ON INSERT TO seen DO ALSO DELETE FROM d WHERE id = NEW.id;
CALL checked('INSERT INTO seen VALUES (40), (41)');
DROP TABLE d CASCADE;

-- One statement writes a partition both directly and through its parent, and a cascade writes the statement's table.
CREATE TABLE p (k int, x int) PARTITION BY LIST (k);
CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2);
INSERT INTO p VALUES (1, 1), (2, 2);
CREATE TABLE tree (id int PRIMARY KEY, up int REFERENCES tree ON DELETE CASCADE ON UPDATE CASCADE);
INSERT INTO tree SELECT i, nullif(i / 2, 0) FROM generate_series(1, 15) i;
CREATE INCREMENTAL VIEW parts AS TABLE p;
CREATE INCREMENTAL VIEW nodes AS TABLE tree;
CALL checked('WITH old AS (UPDATE p1 SET x = x + 1 RETURNING *) INSERT INTO p TABLE old');
CALL checked('UPDATE p SET k = 3 - k');
CALL checked('DELETE FROM p WHERE k = 1');
CALL checked('UPDATE tree SET id = 100 WHERE id = 3');
CALL checked('DELETE FROM tree WHERE id = 2');
DROP TABLE p, tree CASCADE;

-- Sums that outgrow 64 and 128 bits and shrink again, in every storage format of numeric.
CREATE TABLE n (id int, x numeric);
CREATE INCREMENTAL VIEW sums AS SELECT sum(x) AS whole, sum(x) FILTER (WHERE id % 2 = 0) AS even FROM n;
CREATE INCREMENTAL VIEW singly AS SELECT id, sum(x) FROM n GROUP BY id;
CALL checked($$INSERT INTO n VALUES (1, 0), (2, 0.000), (3, -0.00001), (4, 10000), (5, 1e8), (6, -12345.678), (7, 1e-30)$$);
CALL checked($$INSERT INTO n VALUES (8, 9223372036854775807), (9, -92233720368547758.09), (10, 1e35), (11, 1e37)$$);
CALL checked($$INSERT INTO n SELECT 12, 9e37 FROM generate_series(1, 5)$$);
CALL checked($$INSERT INTO n VALUES (13, 1e-63), (14, 1e-64), (15, -1e300), (16, round(0, 300)), (17, 1 / 3::numeric)$$);
-- A build starts from subtotals, and must be able to take each value out of them again.
INSERT INTO n VALUES (18, 'NaN'), (19, 'Infinity'), (19, 'Infinity'), (20, '-Infinity'), (21, NULL), (22, 1.50), (22, -1.5);
REFRESH INCREMENTAL VIEW sums;
REFRESH INCREMENTAL VIEW singly;
CALL checked('DELETE FROM n WHERE id = 18');
CALL checked('DELETE FROM n WHERE id = 20 OR x = 1.50');
CALL checked('DELETE FROM n WHERE id > 11');
CALL checked('DELETE FROM n WHERE id > 6');
TABLE sums;
DROP TABLE n CASCADE;

-- Deltas far larger than work_mem, with rows larger than a block, read twice at once by a self join.
SET work_mem = '64kB';
SET ivm.rebuild_threshold = 0;
CREATE TABLE wide (id int PRIMARY KEY, body text);
ALTER TABLE wide ALTER body SET STORAGE EXTERNAL;
CREATE INCREMENTAL VIEW pairs AS
SELECT a.id, md5(a.body) AS own, md5(b.body) AS next FROM wide a LEFT JOIN wide b ON b.id = a.id + 1;
CALL checked($$INSERT INTO wide SELECT i, CASE WHEN i % 7 > 0 THEN repeat(i::text, CASE WHEN i % 500 = 0 THEN 40000 ELSE i % 50 END) END
               FROM generate_series(1, 3000) i$$);
CALL checked($$UPDATE wide SET body = body || '.' WHERE id % 2 = 0$$);
-- work_mem is raised after captured rows have already spilled to disk.
CALL checked($$INSERT INTO wide SELECT i, 'a' FROM generate_series(4000, 9000) i; SET LOCAL work_mem = '64MB';
               INSERT INTO wide SELECT i, 'b' FROM generate_series(10000, 15000) i$$);
DROP TABLE wide CASCADE;
RESET work_mem;

-- Builds in parallel: of groups, of a stored join that only ivm may read, and at a commit.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
CREATE TABLE many AS SELECT i, i % 50 AS g FROM generate_series(1, 5000) i;
CREATE INCREMENTAL VIEW spread AS
SELECT n, count(*), max(top) FROM (SELECT g, count(*) AS n, sum(i::bigint) AS top FROM many GROUP BY g) s GROUP BY n;
CREATE INCREMENTAL VIEW thinned AS SELECT i FROM many WHERE g = 7;
CALL checked('DELETE FROM many WHERE i % 7 = 0');
CALL checked('TRUNCATE many; INSERT INTO many SELECT i, i % 9 FROM generate_series(1, 3000) i');
DROP TABLE many CASCADE;
RESET parallel_setup_cost;

-- Most groups change at once, so that their pages overflow. Some are new, and some go.
CREATE TABLE dense AS SELECT i % 1000 AS g, i FROM generate_series(1, 3000) i;
CREATE INCREMENTAL VIEW totals AS SELECT g, sum(i), count(*) FROM dense GROUP BY g;
CREATE INCREMENTAL VIEW copies AS SELECT g % 500 FROM dense;
CALL checked('UPDATE dense SET i = i + 1');
CALL checked('UPDATE dense SET g = g + 300');
CALL checked('DELETE FROM dense WHERE g % 3 > 0');
DROP TABLE dense CASCADE;

-- A batch of orders and their items is joined first, and only then to the other tables.
CREATE TABLE customer AS SELECT i AS id, i % 3 AS region FROM generate_series(0, 9) i;
CREATE TABLE orders AS SELECT i AS id, i % 10 AS customer FROM generate_series(1, 100) i;
CREATE TABLE item AS SELECT i % 150 AS order_id, i AS price FROM generate_series(1, 400) i;
ANALYZE customer, orders, item;
CREATE INCREMENTAL VIEW sales AS
SELECT region, price FROM customer c JOIN orders o ON o.customer = c.id JOIN item ON order_id = o.id WHERE price > region;
CALL checked($$INSERT INTO orders SELECT i, i % 11 FROM generate_series(90, 200) i;
               INSERT INTO item SELECT i, i FROM generate_series(50, 250) i$$);
CALL checked('DELETE FROM orders WHERE id % 2 = 0; UPDATE item SET order_id = order_id + 1 WHERE price % 3 = 0');
CALL checked('DELETE FROM orders WHERE id > 20; UPDATE customer SET region = 5 WHERE id < 4');

DROP TABLE customer, orders, item CASCADE;

-- A join on a unique key takes rows from the batch instead of the table, unless the key was not always enforced.
SET ivm.batch_rows = 0;
CREATE TABLE orders (id int PRIMARY KEY, note int);
CREATE TABLE item (order_id int, price int);
INSERT INTO orders SELECT i, i FROM generate_series(1, 6) i;
INSERT INTO item SELECT nullif(i % 10, 0), i FROM generate_series(1, 20) i;
CREATE INCREMENTAL VIEW by_key AS SELECT note, price FROM orders JOIN item ON order_id = id WHERE note <> 4 AND price > 2;
CREATE INCREMENTAL VIEW by_group AS
SELECT total, price FROM (SELECT order_id, sum(price) AS total FROM item GROUP BY order_id) s JOIN item USING (order_id);
CALL checked($$INSERT INTO orders VALUES (7, 7); DELETE FROM orders WHERE id = 1; UPDATE orders SET note = 6 - note WHERE id IN (2, 4);
               INSERT INTO item SELECT i, 100 + i FROM generate_series(1, 9) i; DELETE FROM item WHERE price < 9$$);
CALL checked($$UPDATE orders SET id = id + 10 WHERE id < 4; UPDATE item SET order_id = order_id + 10 WHERE price % 2 = 0$$);
ALTER TABLE orders DROP CONSTRAINT orders_pkey;
INSERT INTO orders VALUES (5, 50);
CALL checked('DELETE FROM orders WHERE note = 50; ALTER TABLE orders ADD PRIMARY KEY (id); INSERT INTO item VALUES (5, 200)');
CREATE TABLE more_orders () INHERITS (orders);
CALL checked('INSERT INTO more_orders VALUES (5, 51); INSERT INTO item VALUES (5, 201)');
CALL checked('DELETE FROM more_orders; DROP TABLE more_orders; ANALYZE orders; INSERT INTO item VALUES (5, 202)');
ALTER TABLE orders DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (id) DEFERRABLE INITIALLY DEFERRED;
CALL checked('INSERT INTO orders VALUES (5, 52); INSERT INTO item VALUES (5, 203); DELETE FROM orders WHERE note = 5');

\i sql/include/end.sql
