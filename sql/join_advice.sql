-- With the indexes that ivm advises, a write to either side of a join reads few rows, or ivm has said that it scans.
\i sql/include/begin.sql
\i sql/include/rows_touched.sql
\pset format unaligned
\pset tuples_only on
CREATE EXTENSION ltree;

CREATE TABLE a WITH (autovacuum_enabled = off) AS
SELECT i AS id, i % 2 AS kind, i * 10 AS n, i * 10 + 15 AS high, i * 10.5 AS x, 's' || i AS s, 'p' || i * 2 AS phone,
       CASE WHEN i % 2 = 0 THEN i END AS code, ARRAY[i, i + 1] AS list, int4range(i * 10, i * 10 + 15) AS r,
       timestamptz '2000-01-01' + i * interval '3 days' AS at, ('a' || i / 2 || '.b' || i)::ltree AS path,
       jsonb_build_object('id', i) AS doc
FROM generate_series(1, 1000) i;
CREATE TABLE b WITH (autovacuum_enabled = off) AS TABLE a;
CREATE VIEW groups AS SELECT id, max(n) AS n, max(high) AS high, max(s) AS s, array_agg(s) AS words FROM b GROUP BY id;
ANALYZE a, b;

-- Shows the advice, follows it, and writes one row to each table and to both.
CREATE PROCEDURE measure(query text) LANGUAGE plpgsql AS $$
DECLARE
  finding record;
  most numeric := 0;
  change text;
BEGIN
  FOR finding IN SELECT * FROM ivm.assess(query) WHERE kind IN ('index', 'scan') LOOP
    RAISE INFO '%', CASE finding.kind WHEN 'index' THEN finding.remedy ELSE finding.message END;
    IF finding.kind = 'index' THEN EXECUTE finding.remedy; END IF;
  END LOOP;
  EXECUTE 'CREATE MATERIALIZED VIEW v USING incremental AS ' || query;
  IF ivm.explain('v') LIKE '%CREATE INDEX%' THEN RAISE WARNING 'an index is still missing'; END IF;
  CREATE TEMP TABLE added AS SELECT * FROM a WHERE id = 500;
  UPDATE added SET id = 0;
  COMMIT;
  FOREACH change IN ARRAY ARRAY['INSERT INTO a TABLE added', 'INSERT INTO b TABLE added',
    'INSERT INTO a TABLE added; INSERT INTO b TABLE added']
  LOOP
    CALL commit_counting(change, most);
  END LOOP;
  RAISE INFO '% 100 rows', CASE WHEN most < 100 THEN 'under' ELSE 'over' END;
  DROP MATERIALIZED VIEW v;
  DROP TABLE added;
  DELETE FROM a WHERE id = 0;
  DELETE FROM b WHERE id = 0;
  FOR change IN SELECT indexname FROM pg_indexes WHERE schemaname = 'test' AND tablename IN ('a', 'b') LOOP
    EXECUTE format('DROP INDEX %I', change);
  END LOOP;
END $$;
CREATE PROCEDURE measure_join(condition text, other text = 'b') LANGUAGE plpgsql AS $$
BEGIN
  CALL measure(format('SELECT a.id, b.id AS other FROM a LEFT JOIN %s b ON %s', other, condition));
END $$;

CALL measure_join('a.s = b.s AND a.at >= b.at');
CALL measure_join('a.n BETWEEN b.n - 5 AND b.n + 5');
CALL measure_join('a.x - b.x BETWEEN -5 AND 5');
CALL measure_join('abs(a.n - b.n) < 15', 'a');
CALL measure_join($$a.at BETWEEN b.at - interval '1 day' AND b.at + interval '1 day'$$);
CALL measure_join('a.n >= b.n AND a.n < b.high');
CALL measure_join('a.kind = b.kind AND a.n >= b.n AND a.n < b.high');
CALL measure_join('a.kind = b.kind AND (lower(a.s) = lower(b.s) OR a.phone = b.phone)');
CALL measure_join('a.code IS NOT DISTINCT FROM b.code');
CALL measure_join('a.id = ANY (b.list)');
CALL measure_join('b.r @> a.n');
CALL measure_join('a.path <@ b.path');
CALL measure('SELECT id FROM a WHERE NOT EXISTS (SELECT FROM b WHERE a.code IS NOT DISTINCT FROM b.code AND a.n <> b.n)');
CALL measure('SELECT id FROM a WHERE EXISTS (SELECT FROM b WHERE a.n BETWEEN b.n - 5 AND b.n + 5)');

-- A backing table gets indexes of ivm's own.
CALL measure_join('a.n >= b.n AND a.n < b.high', 'groups');
CALL measure_join('a.s = ANY (b.words)', 'groups');
CALL measure_join('b.s = ANY (ARRAY[a.s, a.phone])', 'groups');
-- So does a copy of a table, where no index on the table can hold the key.
CALL measure_join($$a.kind = b.kind AND to_char(a.at, 'YYYY-MM-DD') = to_char(b.at, 'YYYY-MM-DD')$$);
CALL measure($$SELECT a.s FROM a JOIN b ON (a.doc ->> 'id')::int = b.id WHERE a.kind = 0$$);

-- An index on another expression, of another kind, or on an unselective part of the key is not enough.
CREATE INDEX ON b (subpath(path, 1, 1));
CREATE INDEX ON a (subpath(path, 0, 1));
CALL measure_join('subpath(a.path, 0, 1) = subpath(b.path, 0, 1)');
CREATE INDEX ON a (r);
CREATE INDEX ON b USING spgist (r);
CALL measure_join('a.r && b.r');
CREATE INDEX ON a (kind);
CREATE INDEX ON b (n);
CALL measure_join('a.kind = b.kind AND a.n = b.n');
-- An index must have the operator's type and collation.
CALL measure_join('a.s::varchar::bpchar = b.phone::bpchar');
CALL measure_join('a.s COLLATE "POSIX" = b.phone');

-- A table that inherits from another needs its own.
CREATE TABLE old_b () INHERITS (b);
SELECT remedy FROM ivm.assess('SELECT a.id FROM a JOIN b ON a.n = b.n');
CREATE INDEX ON b (n);
SELECT remedy FROM ivm.assess('SELECT a.id FROM a JOIN b ON a.n = b.n');
DROP TABLE old_b;
DROP INDEX b_n_idx;

-- One index serves several lookups.
CALL measure('SELECT a.id FROM a JOIN b ON a.kind = b.kind AND a.n = b.n UNION ALL SELECT a.id FROM a JOIN b USING (n)');

-- Where a key has many rows and few pass the filter, an index on the key alone is not enough.
CREATE INDEX ON a (kind);
CALL measure($$SELECT a.id, b.s FROM a JOIN b ON a.kind = b.id WHERE a.n < 100$$);
CREATE FUNCTION wants_partial_index(source text, filter text) RETURNS boolean RETURN EXISTS (
  SELECT FROM ivm.assess(format('SELECT a.id, b.s FROM %s a JOIN b ON a.kind = b.id WHERE %s', source, filter))
  WHERE remedy ~ 'WHERE');
CREATE INDEX ON a (kind, x);
SELECT filter, wants_partial_index('a', filter) FROM unnest(ARRAY['a.n > 100', 'a.n BETWEEN 4000 AND 4100', 'a.x < 100',
  'a.n < 100 AND a.x > 0', $$a.doc ->> 'gone' IS NULL$$]) filter;
DROP INDEX a_kind_x_idx;
-- A key that is mostly NULL has few rows for each value, and a filter on the partition key needs no index.
CREATE TABLE sparse AS SELECT id, CASE WHEN id <= 5 THEN id END AS kind, n FROM a;
CREATE TABLE parted (id int, kind int, n int) PARTITION BY RANGE (n);
CREATE TABLE first_part PARTITION OF parted FOR VALUES FROM (0) TO (100);
CREATE TABLE other_part PARTITION OF parted DEFAULT;
INSERT INTO parted SELECT id, kind, n FROM a;
ANALYZE sparse, parted;
SELECT wants_partial_index('sparse', 'a.n < 100'), wants_partial_index('parted', 'a.n < 100'),
       wants_partial_index('parted', 'a.id < 10');
DROP TABLE sparse, parted;

-- A batch on two tables that are joined through a third does not pair all their rows.
CREATE TABLE hub AS SELECT generate_series(1, 1000) AS id;
CREATE MATERIALIZED VIEW linked USING incremental AS SELECT a.n FROM a JOIN hub USING (id) JOIN b ON b.id = hub.id;
BEGIN;
SET LOCAL work_mem = '64kB';
SET LOCAL temp_file_limit = '1MB';
UPDATE a SET n = n + 1 WHERE id <= 200;
INSERT INTO b (id) SELECT generate_series(-200, -1);
COMMIT;
DROP TABLE hub CASCADE;
UPDATE a SET n = n - 1 WHERE id <= 200;
DELETE FROM b WHERE id < 0;

-- The scans that no index cures are declared.
CALL measure_join('a.doc @> b.doc');
CALL measure('SELECT a.id FROM a JOIN b ON a.n * b.n = 100');
SET ivm.disabled_rules = 'join_ranges';
CALL measure_join('a.s = b.s OR a.phone = b.phone');
RESET ivm.disabled_rules;

-- One of many intervals that moves far reads its old and its new rows, and not those in between.
CREATE INDEX ON a (n);
CREATE UNIQUE INDEX ON b (id);
CREATE MATERIALIZED VIEW covered USING incremental AS SELECT a.id FROM a JOIN b ON a.n BETWEEN b.n AND b.high;
DO $$
DECLARE
  start numeric := rows_touched();
BEGIN
  UPDATE b SET n = 9000, high = 9015 WHERE id = 1;
  COMMIT;
  RAISE INFO 'under 100 rows: %', rows_touched() - start < 100;
  PERFORM compare_views('after the move');
END $$;

\i sql/include/end.sql
