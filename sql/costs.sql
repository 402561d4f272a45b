-- What ivm.explain says a write costs, beside the rows that its commit really reads.
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on

-- 50 sales for each of 400 shops. `plain` is a copy of `sale` with no index but its key.
CREATE TABLE shop (id int PRIMARY KEY, size int) WITH (autovacuum_enabled = off);
CREATE TABLE sale (id int PRIMARY KEY, shop_id int, amount int) WITH (autovacuum_enabled = off);
CREATE TABLE plain (LIKE sale INCLUDING ALL) WITH (autovacuum_enabled = off);
INSERT INTO shop SELECT i, i FROM generate_series(0, 399) i;
INSERT INTO sale SELECT i, i / 50, i FROM generate_series(0, 19999) i;
INSERT INTO plain TABLE sale;
CREATE INDEX ON sale (shop_id);
ANALYZE shop, sale, plain;

-- The counts of a session are flushed only between its statements, so they keep growing throughout one CALL.
CREATE FUNCTION rows_read(target regclass) RETURNS bigint LANGUAGE sql
RETURN (SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = target);

-- Creates a view, commits a write, and shows what is said of the written table and how much of `watched` was read.
CREATE PROCEDURE compare(query text, write text, watched regclass) LANGUAGE plpgsql AS $$
DECLARE
  written text := substring(write FROM '(?:UPDATE|FROM|INTO) (\w+)');
  rows bigint;
BEGIN
  EXECUTE 'CREATE MATERIALIZED VIEW v USING incremental AS ' || query;
  COMMIT;
  EXECUTE write;
  rows := rows_read(watched);
  COMMIT;
  rows := rows_read(watched) - rows;
  RAISE INFO E'%\nread of %: %', substring(ivm.explain('v') FROM '\n  (' || written || ': [^\n]*)\. Waits'), watched,
    CASE WHEN rows = 0 THEN 'nothing' WHEN rows < 20 THEN 'a few rows' WHEN rows BETWEEN 45 AND 200 THEN 'one group'
      WHEN rows > 19000 THEN 'everything' ELSE rows::text END;
  DROP MATERIALIZED VIEW v;
END $$;

-- Sums read nothing, and joins read what matches, if an index and an equality lead there.
CALL compare('SELECT shop_id, sum(amount) FROM sale GROUP BY 1', 'UPDATE sale SET amount = 1 WHERE id = 0', 'sale');
CALL compare('SELECT size, amount FROM shop JOIN sale ON sale.id = shop.id',
  'UPDATE shop SET size = size + 1 WHERE id = 1', 'sale');
CALL compare('SELECT size, amount FROM shop JOIN sale ON shop_id = shop.id',
  'UPDATE shop SET size = size + 1 WHERE id = 1', 'sale');
CALL compare('SELECT size, amount FROM shop JOIN plain ON shop_id = shop.id',
  'UPDATE shop SET size = size + 1 WHERE id = 1', 'plain');
CALL compare('SELECT size, amount FROM shop JOIN sale ON amount < size - 395',
  'UPDATE shop SET size = size + 1 WHERE id = 1', 'sale');
CALL compare('SELECT size, amount FROM shop JOIN sale ON sale.id BETWEEN size AND size + 1',
  'UPDATE shop SET size = size + 1 WHERE id = 1', 'sale');
CREATE INDEX by_amount_and_shop ON plain (amount, shop_id);
CALL compare('SELECT size FROM shop JOIN plain ON shop_id = shop.id WHERE amount = 50',
  'UPDATE shop SET size = size + 1 WHERE id = 1', 'plain');
DROP INDEX by_amount_and_shop;
-- A change to the padded side of an outer join looks for the other matches on that side.
CALL compare('SELECT size, amount FROM shop LEFT JOIN plain ON shop_id = shop.id',
  'INSERT INTO plain VALUES (-1, 399, 0); DELETE FROM plain WHERE id BETWEEN 19900 AND 19949', 'plain');
-- A join to an aggregate reads its stored groups. If the aggregate changes, every row is compared again.
CALL compare('SELECT size, total FROM shop JOIN (SELECT shop_id, sum(amount) total FROM plain GROUP BY 1) s ON shop_id = id',
  'UPDATE shop SET size = size + 1 WHERE id = 1', 'plain');
CALL compare('SELECT id FROM sale WHERE amount < (SELECT avg(size) FROM shop)',
  'UPDATE shop SET size = size + 1 WHERE id = 1', 'sale');

-- A window keeps its own rows, and reads no table. A median reads its group.
CALL compare('SELECT id, rank() OVER (ORDER BY amount) FROM sale', 'UPDATE sale SET amount = 2 WHERE id = 0', 'sale');
CALL compare('SELECT id, rank() OVER (PARTITION BY shop_id ORDER BY amount) FROM sale',
  'UPDATE sale SET amount = 3 WHERE id = 0', 'sale');
CALL compare('SELECT shop_id, rank(7) WITHIN GROUP (ORDER BY amount) FROM plain GROUP BY 1',
  'UPDATE plain SET amount = 3 WHERE id = 0', 'plain');

-- A maximum is read again only when it is removed. It and the first rows need an index that gives their order.
CALL compare('SELECT shop_id, max(amount) FROM sale GROUP BY 1', 'DELETE FROM sale WHERE id = 50', 'sale');
CALL compare('SELECT shop_id, max(amount) FROM sale GROUP BY 1', 'DELETE FROM sale WHERE id = 99', 'sale');
CALL compare('SELECT id FROM sale ORDER BY amount DESC LIMIT 3', 'DELETE FROM sale WHERE id = 19999', 'sale');
CREATE INDEX ON sale (shop_id, amount);
CREATE INDEX ON sale (amount);
CALL compare('SELECT shop_id, max(amount) FROM sale GROUP BY 1', 'DELETE FROM sale WHERE id = 149', 'sale');
CALL compare('SELECT id FROM sale ORDER BY amount DESC LIMIT 3', 'DELETE FROM sale WHERE id = 19998', 'sale');
CALL compare('SELECT id FROM sale ORDER BY amount DESC NULLS LAST LIMIT 3',
  'DELETE FROM sale WHERE id = 19997', 'sale');

-- Each round of a recursion joins the table again.
CALL compare('WITH RECURSIVE r (n) AS (SELECT size FROM shop WHERE id = 1 UNION SELECT amount FROM r JOIN plain ON shop_id = n AND amount < 0) TABLE r',
  'UPDATE shop SET size = size + 1 WHERE id = 1', 'plain');

\i sql/include/end.sql
