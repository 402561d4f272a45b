-- A view inside a larger query, after a write. Each query must return what it returns after the commit.
\i sql/include/begin.sql

CREATE TABLE t (k int, s text, n numeric);
INSERT INTO t SELECT g, 's' || g % 7, g % 50 FROM generate_series(1, 2000) g;
INSERT INTO t VALUES (NULL, NULL, NULL), (0, 'twin', 1), (0, 'twin', 1);
CREATE TABLE u AS SELECT g AS k, 'u' || g AS s, 3.0 AS n FROM generate_series(1, 5) g;
CREATE INCREMENTAL VIEW v AS TABLE t;
CREATE INCREMENTAL VIEW totals AS SELECT s, sum(n) AS n FROM t GROUP BY s;
CREATE INDEX ON v (k);
CREATE UNIQUE INDEX ON totals (s);
ANALYZE t, u, v, totals;
CREATE FUNCTION inlined(int) RETURNS SETOF v LANGUAGE sql STABLE AS 'SELECT * FROM v WHERE k = $1';
CREATE FUNCTION in_worker(int) RETURNS bigint LANGUAGE plpgsql STABLE PARALLEL SAFE AS
  'BEGIN RETURN (SELECT count(*) FROM v WHERE k = $1); END';

CREATE TABLE reads (name text, query text);
\set ECHO none
INSERT INTO reads VALUES
  ('pruned branch', $$SELECT count(*), max(s), sum(n)
     FROM (SELECT 'u'::text AS source, * FROM u UNION ALL SELECT 'v', * FROM v) q WHERE source = 'u'$$),
  ('kept branch', $$SELECT k, s FROM (SELECT 'u'::text AS source, * FROM u UNION ALL SELECT 'v', * FROM v) q
     WHERE source = 'v' AND k < 4$$),
  ('false condition', $$SELECT count(*) FROM v WHERE false$$),
  ('false join', $$SELECT * FROM u LEFT JOIN v ON false$$),
  ('contradiction', $$SELECT * FROM v WHERE k < 2 AND k > 3$$),
  ('whole row', $$SELECT v, to_jsonb(v) FROM u LEFT JOIN v USING (k)$$),
  ('no column', $$SELECT count(*) FROM v$$),
  ('extremes', $$SELECT min(k), max(k) FROM v$$),
  ('ordered', $$SELECT k FROM v ORDER BY k DESC NULLS LAST LIMIT 3$$),
  ('lateral', $$SELECT u.k, q.* FROM u, LATERAL (SELECT n FROM v WHERE v.k >= u.k ORDER BY k, n LIMIT 2) q$$),
  ('lateral branches', $$SELECT * FROM u,
     LATERAL (SELECT u.k + n FROM v WHERE v.k = u.k UNION ALL SELECT u.k + n FROM totals) q$$),
  ('subqueries', $$SELECT k, (SELECT count(*) FROM v WHERE v.k = u.k), k NOT IN (SELECT k FROM v WHERE k < 9) FROM u$$),
  ('anti join', $$SELECT k FROM u WHERE NOT EXISTS (SELECT FROM v WHERE v.k = u.k)$$),
  ('full join', $$SELECT count(u.k), count(v.k) FROM u FULL JOIN v USING (k)$$),
  ('recursion', $$WITH RECURSIVE r (k) AS (SELECT 1 UNION SELECT v.k + 1 FROM r JOIN v USING (k)) TABLE r$$),
  ('functions', $$SELECT k, in_worker(k), (SELECT count(*) FROM inlined(u.k)) FROM u$$),
  ('tableoid', $$SELECT DISTINCT tableoid::regclass FROM v$$),
  ('xmin', $$SELECT k, xmin, xmax FROM v$$),
  ('xmin by key', $$SELECT u.k, v.xmin FROM u JOIN v USING (k) WHERE v.cmin IS NOT NULL$$),
  ('xmin as a filter', $$SELECT * FROM v WHERE xmin <> (SELECT xmin FROM v WHERE k = 100)$$),
  ('ctid of an old row', $$SELECT k, ctid FROM v WHERE k BETWEEN 100 AND 900$$),
  ('ctid as a filter', $$SELECT * FROM v WHERE ctid = '(3,3)'$$),
  ('ctid in a join', $$SELECT a.k, b.k FROM v a JOIN v b ON a.ctid = b.ctid WHERE a.k IN (0, 1, 3000, 77)$$),
  ('distinct ctids', $$SELECT count(DISTINCT ctid) FROM v$$),
  ('empty sample', $$SELECT count(*) FROM v TABLESAMPLE BERNOULLI (0)$$),
  ('full sample', $$SELECT * FROM v TABLESAMPLE SYSTEM (100)$$),
  ('rows sampled', $$SELECT * FROM v TABLESAMPLE BERNOULLI (10) REPEATABLE (1) WHERE k BETWEEN 100 AND 1500$$),
  ('pages sampled', $$SELECT * FROM v TABLESAMPLE SYSTEM (50) REPEATABLE (2) WHERE k BETWEEN 100 AND 1500$$),
  ('lateral sample', $$SELECT p, (SELECT count(*) FROM v TABLESAMPLE BERNOULLI (p)) FROM unnest('{0,100,0}'::int[]) p$$),
  ('joined sample', $$SELECT p, count(k) FROM unnest('{0,100}'::int[]) p
     LEFT JOIN LATERAL (SELECT k FROM v TABLESAMPLE BERNOULLI (p)) q ON true GROUP BY p$$),
  ('sampled branch', $$SELECT k FROM v TABLESAMPLE SYSTEM (0) UNION ALL SELECT k FROM u$$),
  ('xmin of a branch', $$SELECT * FROM (SELECT k, xmin, v FROM v UNION ALL SELECT k, xmin, NULL FROM u) q WHERE k < 4$$),
  ('extreme by xmin', $$SELECT max(k) FROM v WHERE xmin <> '0'$$),
  ('sampled count', $$SELECT count(*) FROM v TABLESAMPLE system_rows (17)$$);
\set ECHO all
CREATE EXTENSION tsm_system_rows;

CREATE FUNCTION answers() RETURNS jsonb LANGUAGE sql AS 'SELECT jsonb_object_agg(name, rows_of(query)) FROM reads';
CREATE PROCEDURE compare_reads(statements text) LANGUAGE plpgsql AS $$
DECLARE
  earlier jsonb := answers();
  pending jsonb;
  later jsonb;
BEGIN
  EXECUTE statements;
  pending := answers();
  COMMIT;
  later := answers();
  RAISE INFO 'changed: %; wrong before the commit: %',
    (SELECT count(*) FROM jsonb_each(later) WHERE value <> earlier -> key),
    (SELECT coalesce(string_agg(key, ', '), 'none') FROM jsonb_each(later) WHERE value <> pending -> key);
END $$;

-- A small change: the read adds the pending delta to the stored rows.
CALL compare_reads($$INSERT INTO t VALUES (3000, 'new', 1), (1, 's1', 9), (1, 's1', 9); DELETE FROM t WHERE k = 4$$);
-- Too many captured rows for that, so the query runs. Parallel plans and constraint exclusion are encouraged.
SET constraint_exclusion = on;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET ivm.rebuild_threshold = 0;
SET work_mem = '64kB';
CALL compare_reads($$INSERT INTO t SELECT g, 'many', 2 FROM generate_series(4000, 5100) g; DELETE FROM t WHERE k = 3$$);
RESET parallel_setup_cost;
RESET work_mem;

BEGIN;
INSERT INTO t VALUES (2, 'second', 1);
SELECT count(*) FROM v TABLESAMPLE BERNOULLI (NULL);
ROLLBACK;

-- Until the commit the rows may violate a unique index, so the planner must not use it to remove a join.
CREATE INCREMENTAL VIEW keyed AS TABLE u;
CREATE UNIQUE INDEX ON keyed (k);
BEGIN;
INSERT INTO u VALUES (1, 'again', 0);
SELECT count(*) FROM (VALUES (1), (2)) o (k) LEFT JOIN keyed USING (k);
SELECT count(*) FROM (VALUES (1), (2)) o (k) JOIN keyed USING (k);
ROLLBACK;

-- Statements that lock or write rows, and a cursor that scrolls backwards.
BEGIN;
INSERT INTO t VALUES (4, 'back', 40);
UPDATE u SET n = v.n FROM v WHERE v.k = u.k AND v.xmin = pg_current_xact_id()::xid RETURNING u.*;
MERGE INTO u USING (SELECT * FROM v TABLESAMPLE SYSTEM (100) WHERE s = 'back') q ON q.k = u.k
  WHEN MATCHED THEN UPDATE SET s = q.s;
SELECT u.*, v.ctid IS NOT NULL AS placed FROM u JOIN v USING (k, s) FOR UPDATE OF u;
DECLARE c SCROLL CURSOR FOR SELECT k, s, xmin = pg_current_xact_id()::xid AS own FROM v WHERE k = 4;
FETCH ALL c;
FETCH BACKWARD ALL c;
ROLLBACK;

\i sql/include/end.sql
