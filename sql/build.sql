-- ivm.build and ivm.replace in one session. test/online/ has them under writers, cancels and crashes.
\i sql/include/begin.sql

CREATE TABLE shop (id int PRIMARY KEY, town text);
CREATE TABLE sale (id int PRIMARY KEY, shop int, amount int, note text);
CREATE INDEX ON sale (shop);
INSERT INTO shop SELECT g, 'town' || g % 2 FROM generate_series(1, 4) g;
INSERT INTO sale SELECT g, g % 4 + 1, g, 'n' || g FROM generate_series(1, 12) g;
CREATE VIEW hidden AS
SELECT relname FROM pg_class WHERE relname LIKE '%ivmtwin%'
UNION ALL SELECT 'a position' FROM ivm.positions WHERE position('build ' IN name) > 0;

-- A view that was created without rows.
CREATE MATERIALIZED VIEW totals USING incremental WITH (fillfactor = 60) AS
SELECT shop, count(*) AS n, max(amount) AS top FROM sale GROUP BY shop WITH NO DATA;
CREATE UNIQUE INDEX totals_shop ON totals (shop);
CREATE INDEX totals_large ON totals ((top * 2)) WHERE n > 1;
COMMENT ON MATERIALIZED VIEW totals IS 'kept';
GRANT SELECT ON totals TO PUBLIC;
CALL ivm.build('totals');
CALL checked($$ DELETE FROM sale WHERE id = 12 $$);

-- A populated one, with a view above, a plain view and a subscriber. None of them sees a change.
CREATE MATERIALIZED VIEW overall USING incremental AS SELECT sum(n) AS n, max(top) AS top FROM totals;
CREATE MATERIALIZED VIEW later USING incremental_deferred AS SELECT top FROM ONLY totals WHERE n > 1;
SELECT ivm.set_lag('later', NULL);
CREATE VIEW plain AS SELECT shop FROM totals;
SELECT ivm.subscribe('build', 'totals');
SELECT count(*) FROM ivm.changes(NULL::totals, 'build');
CALL ivm.build('totals');
SELECT * FROM ivm.changes(NULL::totals, 'build');
SELECT view, rows_in, rebuilds, backlog FROM ivm.views WHERE view IN ('overall'::regclass, 'later'::regclass) ORDER BY view::text;

-- Another query: they get the difference, and are not rebuilt.
CALL ivm.replace('totals', $$ SELECT shop, count(*) AS n, max(amount) AS top FROM sale WHERE id <> 11 GROUP BY shop; $$);
SELECT * FROM ivm.changes(NULL::totals, 'build') ORDER BY count;
SELECT ivm.refresh('later');
SELECT view, rows_in, rebuilds FROM ivm.views WHERE view IN ('overall'::regclass, 'later'::regclass) ORDER BY view::text;
SELECT * FROM ivm.verify('later');
CALL checked($$ UPDATE sale SET amount = 50 WHERE id = 1 $$);

-- A new column, from another table. The unread change from before has NULL in it.
CALL ivm.replace('totals', $$
  SELECT shop, count(*) AS n, max(amount) AS top, repeat(town, 2) AS town
  FROM sale JOIN shop ON shop.id = sale.shop WHERE shop < 3 GROUP BY shop, town $$);
SELECT (tuple).*, count FROM ivm.changes(NULL::totals, 'build') ORDER BY count, 1;
CALL checked($$ UPDATE shop SET town = 'x' WHERE id = 1; DELETE FROM sale WHERE id = 1 $$);

-- Inside a transaction it is atomic, and includes the transaction's own writes.
BEGIN;
INSERT INTO sale VALUES (20, 1, 99, 'own');
CALL ivm.replace('totals', $$
  SELECT shop, count(*) AS n, max(amount) AS top, min(note) AS town, sum(amount) FROM sale GROUP BY shop $$);
SELECT * FROM totals ORDER BY shop;
SELECT * FROM overall;
ROLLBACK;
SELECT * FROM totals ORDER BY shop;
SELECT count(*) FROM ivm.changes(NULL::totals, 'build');
CALL checked($$
  INSERT INTO sale VALUES (20, 1, 99, 'own');
  CALL ivm.replace('totals', 'SELECT shop, count(*) AS n, max(amount) AS top, min(note) AS town, sum(amount)
                              FROM sale GROUP BY shop');
  DELETE FROM sale WHERE id = 2 $$);
SELECT (tuple).*, count FROM ivm.changes(NULL::totals, 'build') ORDER BY count, 1;
SELECT ivm.refresh('later');
SELECT * FROM ivm.verify('later');

-- The view has kept what was attached to it, and shop has lost its triggers.
SELECT indexrelid::regclass::text, indisvalid FROM pg_index WHERE indrelid = 'totals'::regclass ORDER BY 1;
SELECT reloptions, obj_description(oid), relacl IS NOT NULL AS granted FROM pg_class WHERE oid = 'totals'::regclass;
SELECT count(*) FROM plain;
SELECT tgrelid::regclass, count(*) FROM pg_trigger WHERE tgrelid IN ('sale'::regclass, 'shop'::regclass) GROUP BY 1;
SET enable_seqscan = off;
SELECT shop FROM totals WHERE top * 2 = 198 AND n > 1;
RESET enable_seqscan;

-- Errors name the view and its index, and leave it as it was.
CALL ivm.replace('totals', 'SELECT shop, 1::bigint AS n, amount AS top, note AS town, 0::bigint AS sum FROM sale WHERE shop = 1');
CALL ivm.replace('totals', 'SELECT shop, 1::bigint AS n, (random() * 9)::int AS top, note AS town, 0::bigint AS sum FROM sale');
CALL ivm.replace('totals', 'SELECT id AS shop, 1::bigint AS n, 1 / (id - 3) AS top, town, 0::bigint AS sum FROM shop');
CALL ivm.replace('totals', 'SELECT shop FROM sale');
CALL ivm.replace('totals', 'SELECT id, 1::bigint AS n, 1 AS top, town, 0::bigint AS sum FROM shop');
CALL ivm.replace('totals', 'SELECT id AS shop, 1 AS n, 1 AS top, town, 0::bigint AS sum FROM shop');
CALL ivm.replace('totals', 'SELECT id AS shop, 1::bigint AS n, 1 AS top, town COLLATE "C", 0::bigint AS sum FROM shop');
CALL ivm.replace('totals', 'SELECT *, 1 AS n FROM totals');
CALL ivm.replace('totals', 'SELECT shop, 1::bigint AS n, 1 AS top, ''a'' AS town, 0::bigint AS sum FROM plain');
CALL ivm.replace('totals', 'SELECT nothing FROM sale');
CALL ivm.replace('totals', 'DELETE FROM sale');
CALL ivm.replace('totals', NULL);
CALL ivm.replace('plain', 'SELECT 1');
CALL ivm.build('sale');
CALL ivm.build('totals', 'soon');
CALL ivm.build(NULL);
TABLE hidden;
SELECT tgrelid::regclass, count(*) FROM pg_trigger WHERE tgrelid IN ('sale'::regclass, 'shop'::regclass) GROUP BY 1;
CALL checked($$ DELETE FROM sale WHERE id = 20 $$);

-- The mode can change too, and the views that were suspended above are built again.
CALL ivm.build('totals', ' Deferred');
SELECT ivm.set_lag('totals', NULL);
INSERT INTO sale VALUES (21, 2, 77, 'late');
SELECT mode, backlog FROM ivm.views WHERE view = 'totals'::regclass;
CALL ivm.build('totals');
SELECT mode, max_lag, backlog FROM ivm.views WHERE view = 'totals'::regclass;
TABLE overall;
REFRESH MATERIALIZED VIEW totals WITH NO DATA;
CALL ivm.build('totals', 'immediate');
SELECT view, mode, state FROM ivm.views WHERE 'totals'::regclass IN (view, bases[1]) ORDER BY view::text;
CALL checked($$ DELETE FROM sale WHERE id = 21 $$);
DROP MATERIALIZED VIEW totals CASCADE;

-- An ordinary materialized view becomes incremental. The view above it gets the rows that it was behind by.
CREATE MATERIALIZED VIEW ordinary (place, notes) AS
SELECT shop, string_agg(repeat(md5(note), 400), '' ORDER BY id) FROM sale GROUP BY shop;
ALTER MATERIALIZED VIEW ordinary ALTER notes SET STORAGE EXTERNAL;
REFRESH MATERIALIZED VIEW ordinary;
CREATE MATERIALIZED VIEW lengths USING incremental AS SELECT place, length(notes) FROM ordinary;
DELETE FROM sale WHERE id = 3;
CALL ivm.build('ordinary');
SELECT view, mode, rows_in, rebuilds FROM ivm.views WHERE 'ordinary'::regclass IN (view, bases[1]) ORDER BY view::text;
CALL checked($$ DELETE FROM sale WHERE id = 4 $$);
SELECT reltoastrelid::regclass::text = 'pg_toast.pg_toast_' || oid FROM pg_class WHERE oid = 'ordinary'::regclass;
CREATE MATERIALIZED VIEW atomic AS SELECT DISTINCT shop FROM sale;
CALL checked($$ DELETE FROM sale WHERE shop = 4; CALL ivm.build('atomic') $$);

-- A view that uses the whole row of one that gains a column, whose domain allows no NULL.
CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
CREATE MATERIALIZED VIEW whole USING incremental AS SELECT to_jsonb(atomic) FROM atomic;
CALL ivm.replace('atomic', 'SELECT DISTINCT shop, (shop * 2)::positive AS twice FROM sale');
SELECT DISTINCT pg_typeof(twice) FROM atomic;
SELECT * FROM whole ORDER BY 1;

-- The statement creates a view, or replaces it. Running it again changes nothing.
SELECT ivm.execute($$ CREATE OR REPLACE INCREMENTAL VIEW counted (total) AS SELECT count(*) FROM sale $$);
SELECT relfilenode AS file FROM pg_class WHERE oid = 'counted'::regclass \gset
SELECT ivm.execute($$ create or replace incremental view counted (total) as select count(*) from sale $$);
SELECT relfilenode = :file AS same FROM pg_class WHERE oid = 'counted'::regclass;
SELECT ivm.execute($$
  CREATE OR REPLACE DEFERRED INCREMENTAL VIEW counted (total, large) WITH (fillfactor = 50) AS
  SELECT count(*), count(*) FILTER (WHERE note <> '$ivm$') FROM sale; -- a comment $$);
SELECT mode, reloptions FROM ivm.views JOIN pg_class ON oid = view WHERE view = 'counted'::regclass;
TABLE counted;
SELECT ivm.execute($$ CREATE OR REPLACE INCREMENTAL VIEW shop AS SELECT 1 $$);
SELECT ivm.execute($$ CREATE OR REPLACE INCREMENTAL VIEW IF NOT EXISTS counted AS SELECT 1 $$);
TABLE hidden;

\i sql/include/end.sql
