-- A change to a dimension row costs its groups, and one that the view cannot show costs nothing.
\i sql/include/begin.sql
\i sql/include/rows_touched.sql

CREATE TABLE region (id int PRIMARY KEY, title text) WITH (autovacuum_enabled = off);
CREATE TABLE shop (id int PRIMARY KEY, region int, name text, karma int) WITH (autovacuum_enabled = off);
CREATE TABLE item (id int PRIMARY KEY, kind text, price numeric) WITH (autovacuum_enabled = off);
CREATE TABLE sale (id int PRIMARY KEY, shop int, item int, at timestamp, qty int, amount numeric, weight float8)
  WITH (autovacuum_enabled = off);
INSERT INTO region SELECT i, 'r' || i FROM generate_series(0, 2) i;
INSERT INTO shop SELECT i, i % 3, 's' || i, i * 10 FROM generate_series(0, 4) i;
INSERT INTO item SELECT i, 'k' || i % 2, i + 0.5 FROM generate_series(0, 2) i;
INSERT INTO sale SELECT i, nullif(i % 4, 3), i % 3, timestamp '2025-01-01' + i * interval '20 min', nullif(i % 5, 4),
  round(i % 7 / 4.0, i % 3), i % 9 / 4.0 FROM generate_series(1, 4000) i;
CREATE INDEX ON sale (shop);
CREATE INDEX ON sale (item);
ANALYZE region, shop, item, sale;

CREATE FUNCTION partials(view regclass) RETURNS int RETURN (
  SELECT regexp_count(label, 'partial=') FROM pg_seclabel WHERE objoid = view AND provider = 'ivm');

-- Says whether each change touches at most this many rows. Every shop has 1,000 sales.
CREATE PROCEDURE bounded(most int, query text, VARIADIC changes text[]) LANGUAGE plpgsql AS $$
DECLARE
  touched numeric;
  cheap boolean[];
  change text;
BEGIN
  EXECUTE 'CREATE MATERIALIZED VIEW v USING incremental AS ' || query;
  COMMIT;
  FOREACH change IN ARRAY changes LOOP
    touched := 0;
    CALL commit_counting(change, touched);
    cheap := cheap || (touched <= most);
    PERFORM compare_views(change);
  END LOOP;
  RAISE INFO 'partial aggregates: %, within the bound: %', partials('v'), cheap;
  DROP MATERIALIZED VIEW v;
END $$;

\set move 'UPDATE shop SET region = (region + 1) % 3 WHERE id = 1'
\set rename 'UPDATE shop SET name = name || ''x'' WHERE id = 1'
\set sell 'UPDATE sale SET qty = 3 - qty, amount = amount + 1.125, weight = weight + 9, shop = 3 - shop WHERE id = 1'
\set retitle 'UPDATE region SET title = title || ''x'' WHERE id = 0'
\set reprice 'UPDATE item SET price = price + 1, kind = kind || ''x'' WHERE id = 1'
\set praise 'UPDATE shop SET karma = karma + 1 WHERE id = 2'

-- Partial aggregates.
CALL bounded(60, $$SELECT region, count(*), sum(qty), avg(amount) AS mean, sum(weight) AS weight, bool_or(qty > 2)
  FROM sale JOIN shop ON shop.id = shop GROUP BY region$$, :'move', :'sell');
CALL bounded(100, $$SELECT s.id, name, date_trunc('month', at), min(qty), max(weight)
  FROM sale JOIN shop s ON s.id = shop GROUP BY s.id, 3$$, :'rename', :'sell', 'UPDATE sale SET weight = 0 WHERE id = 1');
CALL bounded(60, $$SELECT name, count(*), count(sale.id) AS sales, count(*) FILTER (WHERE qty IS NULL) AS unknown
  FROM shop LEFT JOIN sale ON shop.id = shop GROUP BY name$$, :'rename', :'sell');
CALL bounded(60, $$SELECT title, sum(qty), sum(amount) FILTER (WHERE karma > 20) AS liked, sum(karma) AS karma
  FROM sale LEFT JOIN shop ON shop.id = shop LEFT JOIN region r ON r.id = region GROUP BY title$$,
  :'move', :'retitle', :'praise', :'sell');
CALL bounded(400, $$SELECT title, kind, sum(qty * price) FROM sale JOIN shop ON shop.id = shop
  JOIN region r ON r.id = region JOIN item ON item.id = item GROUP BY title, kind$$, :'move', :'reprice', :'sell');
CALL bounded(60, 'SELECT DISTINCT name, item FROM sale JOIN shop ON shop.id = shop', :'rename', :'sell');

-- Behind a filter that few shops pass, only those have partial groups. One that starts to pass it costs its sales.
CALL bounded(60, 'SELECT name, sum(qty) FROM sale JOIN shop ON shop.id = shop WHERE karma BETWEEN 5 AND 15 GROUP BY name',
  :'rename', :'sell', 'UPDATE shop SET karma = 6 WHERE id = 0');
-- If most shops pass it, all have partial groups, and one that leaves or returns costs only those.
CALL bounded(60, 'SELECT name, sum(qty) FROM sale JOIN shop ON shop.id = shop WHERE karma > 5 GROUP BY name',
  :'rename', :'sell', 'UPDATE shop SET karma = 0 WHERE id = 0', 'UPDATE shop SET karma = 6 WHERE id = 0');

-- There are none if the groups would be as many as the facts, if the setting asks for more facts, or without the rule.
CALL bounded(60, 'SELECT name, at, count(*) FROM sale JOIN shop ON shop.id = shop GROUP BY name, at', :'rename');
SET ivm.partial_fan_out = 1100;
CALL bounded(60, 'SELECT name, count(*) FROM sale JOIN shop ON shop.id = shop GROUP BY name', :'rename');
RESET ivm.partial_fan_out;
SET ivm.disabled_rules = 'partial_aggregates, unseen_changes';
CALL bounded(60, 'SELECT name, count(*) FROM sale JOIN shop ON shop.id = shop WHERE karma > 5 GROUP BY name',
  :'rename', :'praise');
RESET ivm.disabled_rules;

-- Updates that no row of the view shows.
CALL bounded(10, 'SELECT sale.id, name FROM sale JOIN shop ON shop.id = shop WHERE karma > 5', :'praise');
CALL bounded(10, 'SELECT sale.id, karma > 5 AS liked FROM shop LEFT JOIN sale ON shop.id = shop', :'praise');
CALL bounded(10, 'SELECT sale.id, name FROM sale LEFT JOIN shop ON shop.id = shop AND karma > 5', :'praise');
CALL bounded(10, 'SELECT sale.id, name FROM shop LEFT JOIN sale ON shop.id = shop AND karma > 5', :'praise');
CALL bounded(30, $$SELECT sale.id, karma / 100 AS tier, left(name, 1), kind
  FROM sale LEFT JOIN shop ON shop.id = shop JOIN item ON item.id = item$$, :'praise', :'rename');

-- An expression is not held against a row that the query never computes it for.
CREATE MATERIALIZED VIEW risky USING incremental AS
SELECT name, 100 / karma AS share, sum(qty * 100000000), sum(60 / (qty + 1)) AS quotient
FROM sale JOIN shop ON shop.id = shop GROUP BY 1, 2;
SELECT partials('risky');
CALL checked('UPDATE shop SET karma = 0 WHERE id = 4');
CALL checked('INSERT INTO sale (id, shop, qty) VALUES (5001, 9, 1000), (5002, 9, -1)');
CALL fails('UPDATE shop SET karma = 0 WHERE id = 1; SELECT count(*) FROM risky');
DROP MATERIALIZED VIEW risky;
CREATE MATERIALIZED VIEW risky USING incremental AS
SELECT name, sum(CASE WHEN amount > 0 THEN qty END * 2000000) FROM sale JOIN shop ON shop.id = shop WHERE karma > 5 GROUP BY 1;
SELECT partials('risky');
CALL checked('UPDATE sale SET qty = 5000, amount = 1 WHERE id = 5001');
DROP MATERIALIZED VIEW risky;

-- The choice is also made where the rows have a column that cannot be grouped by, on either side of the join.
CREATE TABLE memo AS SELECT id AS shop, to_json(name) AS body FROM shop;
CALL bounded(60, $$SELECT json_agg(body ORDER BY shop) FROM memo LEFT JOIN generate_series(0, shop) ON true
  WHERE 0 IN (SELECT sum(0) FROM region WHERE id = memo.shop)$$, 'DELETE FROM memo WHERE shop = 0');
CALL bounded(10000, $$SELECT name, count(*) FROM shop JOIN memo ON id = shop
  WHERE (SELECT count(*) FROM region WHERE title <> body::text) > 0 GROUP BY name$$, :'rename');
DROP TABLE memo;

-- Partial sums of floats lose nothing, ivm.counts still counts the facts, and a key that repeats counts twice.
CREATE MATERIALIZED VIEW total USING incremental AS
SELECT name > 's' AS named, sum(weight) FROM sale JOIN shop ON shop.id = shop GROUP BY 1;
SELECT *, partials('total') FROM ivm.counts('total');
INSERT INTO sale (id, shop, weight) VALUES (6001, 0, 1e308), (6002, 0, 1e308), (6003, 1, -1e308), (6004, 1, -1e308);
TABLE total;
DELETE FROM sale WHERE id > 6000;
ALTER TABLE shop DROP CONSTRAINT shop_pkey;
CALL checked('INSERT INTO shop SELECT * FROM shop WHERE id = 1');
SELECT * FROM ivm.counts('total');
SELECT count(*) FROM ivm.verify('total');

-- REFRESH chooses again, unless it is concurrent.
CREATE UNIQUE INDEX ON total (named);
SET ivm.partial_fan_out = 5000;
REFRESH MATERIALIZED VIEW CONCURRENTLY total;
SELECT partials('total');
REFRESH MATERIALIZED VIEW total;
SELECT partials('total');
RESET ivm.partial_fan_out;
CALL checked(:'sell');
REFRESH MATERIALIZED VIEW total;
SELECT partials('total');
CALL checked(:'sell');
DROP MATERIALIZED VIEW total;

-- A change that fans out to every row computes the stored steps above the join anew. One that only might does not.
CREATE TABLE rate (currency int, factor int) WITH (autovacuum_enabled = off);
INSERT INTO rate VALUES (0, 2);
ANALYZE rate, sale;
SET ivm.rebuild_threshold = 0.2;
CREATE MATERIALIZED VIEW converted USING incremental AS
SELECT item, sum(amount * factor) FROM sale JOIN rate ON currency = id / 100000 GROUP BY item;
CREATE MATERIALIZED VIEW dear USING incremental AS
SELECT id FROM sale JOIN rate ON currency = id / 100000 WHERE (id * factor) % 3 = 0;
CREATE MATERIALIZED VIEW above USING incremental AS SELECT count(*) FROM dear;
CALL checked('UPDATE rate SET factor = 3');
SELECT view, recomputed_steps, rebuilds FROM ivm.views ORDER BY view::text;
CALL checked('INSERT INTO rate VALUES (1, 5), (2, 5), (3, 5)');
CALL checked(:'sell');
SELECT view, recomputed_steps, rebuilds FROM ivm.views ORDER BY view::text;
RESET ivm.rebuild_threshold;
DROP MATERIALIZED VIEW converted, dear, above;

\i sql/include/end.sql
