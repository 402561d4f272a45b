-- Creating, refreshing, converting, altering and dropping a view.
\i sql/include/begin.sql

CREATE TABLE item (id int PRIMARY KEY, kind text, price int);
INSERT INTO item VALUES (1, 'nut', 2), (2, 'nut', 3), (3, 'bolt', 7);
CREATE VIEW objects AS
SELECT relname::text AS name FROM pg_class WHERE relnamespace = 'test'::regnamespace
UNION ALL SELECT tgname FROM pg_trigger WHERE tgrelid = 'item'::regclass
UNION ALL SELECT label FROM pg_seclabel WHERE provider = 'ivm';
CREATE TEMP TABLE objects_at_start AS TABLE objects;

-- It is a materialized view with exactly the columns asked for.
CREATE INCREMENTAL VIEW kinds (name, dearest) AS SELECT kind, max(price), count(*) FROM item GROUP BY kind;
SELECT relkind, amname FROM pg_class JOIN pg_am m ON m.oid = relam WHERE pg_class.oid = 'kinds'::regclass;
SELECT attname, atttypid::regtype FROM pg_attribute WHERE attrelid = 'kinds'::regclass AND attnum > 0 ORDER BY attnum;
CREATE INCREMENTAL VIEW kinds AS SELECT 1;
CREATE INCREMENTAL VIEW IF NOT EXISTS kinds AS SELECT 1;
CREATE INCREMENTAL VIEW too_many (a, b) AS SELECT id FROM item;
TABLE kinds ORDER BY 1;

-- The other ways to say it.
CREATE MATERIALIZED VIEW by_method USING incremental AS SELECT id FROM item;
SELECT ivm.execute('CREATE INCREMENTAL VIEW by_function AS SELECT id, ''INCREMENTAL VIEW'' AS words FROM item');
SET default_table_access_method = incremental;
CREATE MATERIALIZED VIEW by_default AS SELECT id FROM item;
RESET default_table_access_method;
CALL checked($$INSERT INTO item VALUES (4, 'washer', 1)$$);
SELECT DISTINCT words FROM by_function;
SELECT ivm.execute('DROP INCREMENTAL VIEW by_function; DROP INCREMENTAL VIEW by_method, by_default');
SELECT ivm.execute('COMMIT');

-- Changes made before a creation or a refresh in the same transaction count once.
BEGIN;
INSERT INTO item VALUES (5, 'nut', 4);
CREATE INCREMENTAL VIEW total AS SELECT sum(price) FROM item;
REFRESH INCREMENTAL VIEW kinds;
INSERT INTO item VALUES (6, 'nut', 5);
COMMIT;
TABLE kinds ORDER BY 1;
TABLE total;

-- A refresh that is rolled back does not take those changes with it.
BEGIN;
DELETE FROM item WHERE id = 6;
SAVEPOINT s;
REFRESH INCREMENTAL VIEW kinds;
DROP INCREMENTAL VIEW total;
ROLLBACK TO s;
COMMIT;
TABLE kinds ORDER BY 1;
TABLE total;

-- Indexes are kept up, and allow a concurrent refresh.
CREATE UNIQUE INDEX kinds_name ON kinds (name);
CREATE INDEX kinds_doubled ON kinds ((dearest * 2)) WHERE count > 1;
REFRESH INCREMENTAL VIEW CONCURRENTLY kinds;
CALL checked($$INSERT INTO item VALUES (6, 'bolt', 9)$$);
SET enable_seqscan = off;
EXPLAIN (COSTS OFF) SELECT name FROM kinds WHERE dearest * 2 = 18 AND count > 1;
SELECT name FROM kinds WHERE dearest * 2 = 18 AND count > 1;
SELECT * FROM kinds WHERE name = 'bolt';
RESET enable_seqscan;

-- Without data it cannot be read, and a refresh catches up.
CREATE INCREMENTAL VIEW later AS SELECT DISTINCT kind FROM item WITH NO DATA;
REFRESH INCREMENTAL VIEW total WITH NO DATA;
DELETE FROM item WHERE kind = 'washer';
TABLE later;
TABLE total;
REFRESH INCREMENTAL VIEW later;
REFRESH INCREMENTAL VIEW total;
CALL checked($$INSERT INTO item VALUES (7, 'rivet', 1)$$);

-- An ordinary materialized view catches up when it is converted, and stops when it is converted back.
CREATE MATERIALIZED VIEW converted AS SELECT count(*) FROM item;
DELETE FROM item WHERE id = 7;
ALTER MATERIALIZED VIEW converted SET ACCESS METHOD incremental;
TABLE converted;
DELETE FROM item WHERE id = 6;
TABLE converted;
ALTER INCREMENTAL VIEW converted SET ACCESS METHOD heap;
DELETE FROM item WHERE id = 5;
TABLE converted;
DROP MATERIALIZED VIEW converted;

-- Names do not matter.
CREATE SCHEMA elsewhere;
ALTER INCREMENTAL VIEW kinds RENAME TO "Kinds of item";
ALTER INCREMENTAL VIEW "Kinds of item" RENAME COLUMN dearest TO top;
ALTER INCREMENTAL VIEW "Kinds of item" SET SCHEMA elsewhere;
ALTER TABLE item RENAME COLUMN price TO cost;
ALTER TABLE item ADD COLUMN note text;
DELETE FROM item WHERE cost = 3;
TABLE elsewhere."Kinds of item" ORDER BY 1;
ALTER INCREMENTAL VIEW elsewhere."Kinds of item" SET SCHEMA test;
DROP SCHEMA elsewhere;

-- Rewriting the storage moves every row.
VACUUM FULL item, "Kinds of item", total;
CALL checked($$UPDATE item SET cost = cost + 1$$);

-- Only maintenance writes to it.
INSERT INTO total VALUES (0);
UPDATE total SET sum = 0;
DELETE FROM total;
TRUNCATE total;

-- Dropping one view leaves the others working, and dropping the last leaves nothing.
CALL fails('DROP TABLE item');
BEGIN;
INSERT INTO item VALUES (8, 'pin', 1);
DROP INCREMENTAL VIEW "Kinds of item";
COMMIT;
CALL checked($$DELETE FROM item WHERE id = 8$$);
DROP INCREMENTAL VIEW IF EXISTS total, later, never_existed;
TABLE objects EXCEPT TABLE objects_at_start;

\i sql/include/end.sql
