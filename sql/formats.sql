-- What release 0.1 stores, byte for byte, on a little-endian machine. That release wrote the expected output, and a
-- difference means that existing databases would be misread or rebuilt: see docs/formats.md before you accept one.
\i sql/include/begin.sql
\pset format unaligned

-- Shows a session the rows that the extension hides. The transaction must roll back.
CREATE PROCEDURE expose() LANGUAGE sql AS $$
  UPDATE pg_class SET relam = (SELECT oid FROM pg_am WHERE amname = 'heap'), relispopulated = true
  WHERE oid IN ('ivm.log'::regclass, 'ivm.positions'::regclass)
     OR relam = (SELECT oid FROM pg_am WHERE amname = 'ivm_part') $$;
CREATE VIEW parts AS
SELECT refobjid::regclass AS view, objid::regclass AS part, substring(pg_get_viewdef(objid) FROM 'step \d+') AS step
FROM pg_depend JOIN pg_class c ON c.oid = objid
WHERE classid = c.tableoid AND refclassid = c.tableoid AND deptype = 'a' AND relkind = 'm';
CREATE FUNCTION stored(regclass) RETURNS TABLE (step text, fields text) LANGUAGE sql AS $$
  SELECT step, unnest(rows_of('TABLE ' || part)) COLLATE "C" FROM parts WHERE view = $1 ORDER BY 1, 2 $$;
CREATE FUNCTION label_of(regclass) RETURNS text LANGUAGE sql AS $$
  SELECT label FROM pg_seclabel WHERE objoid = $1 AND provider = 'ivm' $$;

-- Hashes and images of values.
CREATE FUNCTION forms(value text, OUT row_hash bigint, OUT key_hash bigint, OUT image bytea) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('SELECT ivm.row_hash(%1$s), ivm.key_hash(%1$s), ivm.image(%1$s)', value) INTO row_hash, key_hash, image;
END $$;
SELECT value, f.* FROM unnest(ARRAY[
  'NULL::int', 'true', '-7::int2', '-7::int4', '-7::int8', '1.5::float4', '1.5::float8', '1.0', '1.00', '1e40',
  $$'abc'::text$$, $$'abc'::name$$, $$'abc '::char(4)$$, $$'\x00ff'::bytea$$, $$date '2020-02-29'$$, $$time '01:02'$$,
  $$timestamp '2020-02-29 01:02'$$, $$timestamptz '2020-02-29 01:02+00'$$, $$timetz '01:02+03'$$, $$interval '1 day'$$,
  $$uuid '00112233-4455-6677-8899-aabbccddeeff'$$, $$inet '10.0.0.1'$$, $$jsonb '{"a": [1]}'$$, $$json '{}'$$,
  $$B'101'$$, '5::money', $$tsvector 'a:1'$$, $$tsquery 'a'$$, 'point(1, 2)', 'int4range(1, 5)', 'ARRAY[1, NULL]',
  $$ROW(1, 'a'::text, NULL::date)$$, 'ARRAY[ROW(1), NULL]']) value, forms(value) f;
SELECT ivm.row_hash(1, 2), ivm.row_hash(1, NULL::int), ivm.row_hash(1, 'a'::text), ivm.row_hash('a'::text, 1),
  ivm.row_hash(1, 2, 3), ivm.row_hash(NULL::int, date '2020-02-29', 1.0);
SELECT ivm.is_short(repeat('x', 296)), ivm.is_short(repeat('x', 297)), ivm.is_short(NULL::text), ivm.is_short(1);

-- Accumulators. Each view gets one row from its build and the others from maintenance.
CREATE TABLE t (id int PRIMARY KEY, g int, s int2, n numeric, f float8, i interval, w text);
CREATE TABLE edge (a int, b int);
INSERT INTO t VALUES (1, 1, 5, 1.0, 0.1, '1 mon 2 days 3 s', 'a');
INSERT INTO edge VALUES (1, 2), (2, 3);
SET client_min_messages = error;
CREATE INCREMENTAL VIEW counts AS SELECT g, count(*) AS a, count(w) AS b, bool_or(s > 5) FROM t GROUP BY g;
CREATE INCREMENTAL VIEW integers AS SELECT sum(s) AS a, sum(id::bigint) AS b, sum(s::int::money) AS c FROM t;
CREATE INCREMENTAL VIEW numerics AS SELECT sum(n) AS a, sum(n * 1e40) AS b, sum(nullif(n, 1) + 'NaN') AS c FROM t;
CREATE INCREMENTAL VIEW intervals AS SELECT sum(i) FROM t;
CREATE INCREMENTAL VIEW floats AS SELECT sum(f) AS a, sum(f * 'Infinity') AS b, regr_sxy(f, s) FROM t;
CREATE INCREMENTAL VIEW bits AS SELECT bit_and(s), bit_or(s), bit_xor(s) FROM t;
CREATE INCREMENTAL VIEW extremes AS SELECT w, min(g), max(n), array_agg(id ORDER BY id) FROM t GROUP BY w;
CREATE INCREMENTAL VIEW lowest AS SELECT min(g), max(w) FROM t;
CREATE INCREMENTAL VIEW spelled AS SELECT n, count(*) FROM t GROUP BY n;
CREATE INCREMENTAL VIEW sketches AS
  SELECT ivm.sketch_merge(k) FROM (SELECT ivm.sketch(f, 0.1 / id) AS k FROM t GROUP BY id) s;
CREATE INCREMENTAL VIEW boxes AS SELECT r::text FROM (SELECT DISTINCT ROW(g, w) AS r FROM t) s;
CREATE INCREMENTAL VIEW reach AS
  WITH RECURSIVE r (a, b) AS (TABLE edge UNION SELECT r.a, e.b FROM r JOIN edge e ON e.a = r.b) TABLE r;
CREATE INCREMENTAL VIEW paths AS
  WITH RECURSIVE r (a, b) AS (TABLE edge UNION ALL SELECT r.a, e.b FROM r JOIN edge e ON e.a = r.b) TABLE r;
INSERT INTO t VALUES (2, 1, 6, 1.00, 1e20, '-1 day', 'a'), (3, 2, -1, 2.5, -3, NULL, NULL);
INSERT INTO edge VALUES (1, 3);
BEGIN;
CALL expose();
SELECT view, s.* FROM (SELECT DISTINCT view FROM parts ORDER BY 1) v, stored(view) s;
ROLLBACK;

-- Fingerprints, and the indexes by which rows are found. Every operator and every kind of aggregate is among these.
-- Release 0.1 had none of the planner's optional rules.
SET ivm.disabled_rules = 'all';
CREATE INCREMENTAL VIEW projected AS SELECT id, w FROM t WHERE g > 0;
CREATE INCREMENTAL VIEW joined AS SELECT w, b FROM t JOIN edge ON a = id;
CREATE INCREMENTAL VIEW padded AS SELECT w, b FROM t FULL JOIN edge ON a = id;
CREATE INCREMENTAL VIEW anti AS SELECT id FROM t WHERE NOT EXISTS (SELECT FROM edge WHERE a = id);
CREATE INCREMENTAL VIEW not_in AS SELECT id FROM t WHERE id NOT IN (SELECT a FROM edge);
CREATE INCREMENTAL VIEW correlated AS SELECT id, (SELECT count(*) FROM edge WHERE a < id) FROM t;
CREATE INCREMENTAL VIEW lateral_rows AS SELECT id, x FROM t, generate_series(1, g) x;
CREATE INCREMENTAL VIEW both_sides AS SELECT g FROM t UNION ALL SELECT a FROM edge UNION ALL VALUES (0);
CREATE INCREMENTAL VIEW one_side AS SELECT g FROM t EXCEPT ALL SELECT a FROM edge;
CREATE INCREMENTAL VIEW rolled AS SELECT g, w, count(DISTINCT s), avg(n), stddev(f) FROM t GROUP BY ROLLUP (g, w);
CREATE INCREMENTAL VIEW dependent AS SELECT id, w, count(b) FROM t LEFT JOIN edge ON a = id GROUP BY id;
CREATE INCREMENTAL VIEW ranked AS SELECT id, rank() OVER (PARTITION BY w ORDER BY id) FROM t;
CREATE INCREMENTAL VIEW top AS SELECT id, w FROM t ORDER BY w, id LIMIT 2;
CREATE INCREMENTAL VIEW firsts AS SELECT DISTINCT ON (g) g, id FROM t ORDER BY g, id;
CREATE INCREMENTAL VIEW shared AS WITH c AS (SELECT g, count(*) FROM t GROUP BY g) SELECT x.g FROM c x JOIN c y USING (count);
CREATE INCREMENTAL VIEW recomputed AS
  WITH RECURSIVE r (a) AS (SELECT 1 UNION (SELECT b FROM r JOIN edge USING (a) ORDER BY b LIMIT 1)) TABLE r;
SELECT view, substring(label_of(view) FROM 'layout=([^\n]*)') AS fingerprint,
  (SELECT string_agg(substring(pg_get_indexdef(indexrelid) FROM 'btree (.*)'), '; ' ORDER BY step, indexrelid)
   FROM pg_index LEFT JOIN parts p ON part = indrelid WHERE v.view IN (indrelid, p.view)) AS indexes
FROM incremental_views v ORDER BY 1;
RESET ivm.disabled_rules;

-- Labels. Their lines for the session's locale and the like differ from one machine to the next.
CREATE TABLE logged (id int, note text);
CREATE MATERIALIZED VIEW later USING incremental_deferred AS TABLE logged;
SELECT ivm.set_lag('later', NULL);
CREATE MATERIALIZED VIEW unfilled USING incremental_deferred AS TABLE logged WITH NO DATA;
SELECT line FROM regexp_split_to_table(label_of('later'), '\n') line WHERE line ~ '^(format|layout|lag|DateStyle|TimeZone)=';
SECURITY LABEL FOR ivm ON MATERIALIZED VIEW unfilled IS E'format=1\nlayout=1\nlag=2500000\nsuspended=true\nTimeZone=Asia\\/Tokyo';
SELECT max_lag, state FROM ivm.views WHERE view = 'unfilled'::regclass;
CALL fails($$SECURITY LABEL FOR ivm ON MATERIALIZED VIEW unfilled IS 'format=1000'$$);
DROP MATERIALIZED VIEW unfilled;

-- Log entries.
INSERT INTO logged VALUES (1, 'one'), (2, NULL);
DELETE FROM logged WHERE id = 2;
TRUNCATE logged;
BEGIN;
CALL expose();
SELECT rows, payload FROM ivm.log WHERE relation = 'logged'::regclass ORDER BY transaction;
ROLLBACK;

-- A cursor: the snapshot's end, its own transaction, its command, and then the transactions that were running.
CREATE FUNCTION number(bytes bytea, start int, size int) RETURNS bigint LANGUAGE sql AS $$
  SELECT sum(get_byte(bytes, start + i)::bigint << 8 * i)::bigint FROM generate_series(0, size - 1) i $$;
BEGIN;
SELECT ivm.refresh('later');
CALL expose();
SELECT name, state, number(cursor, 0, 8) - txid_current() BETWEEN 0 AND 1000 AS xmax,
  number(cursor, 8, 8) = txid_current() AS own, number(cursor, 16, 4) BETWEEN 0 AND cmin::text::int AS command,
  (length(cursor) - 20) % 8 AS rest
FROM ivm.positions WHERE view = 'later'::regclass;
ROLLBACK;

-- Sketches and deltas: as text, as they are sent, and as a table holds them.
SELECT k, ivm.sketch_send(k), ivm.image(k)
FROM (SELECT ivm.sketch(x) AS k FROM unnest('{0, 1, 1, -2.5, 1e300, NaN, -Infinity}'::float8[]) x) s;
SELECT d, ivm.delta_send(d), ivm.image(d), d::jsonb
FROM ivm.merge(ivm.plus(ROW(1, 'one')::logged), ivm.minus(ROW(2, NULL)::logged)) d;

\i sql/include/end.sql
