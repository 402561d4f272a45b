-- Subqueries of which one row matters: as-of, first-match, semi and anti joins. Also NOT IN over several columns, and
-- subqueries that are stored only for the keys that the query asks for.
\i sql/include/begin.sql
\i sql/include/rows_touched.sql

CREATE TABLE rate (currency text, at int, factor numeric, version int);
CREATE TABLE payment (id int, currency text, at bigint, amount int);
INSERT INTO rate VALUES ('eur', 10, 1, 1), ('eur', 20, 2, 1), ('eur', 20, 3, 2), ('eur', NULL, 9, 1), (NULL, 10, 8, 1),
  ('yen', 15, NULL, 1);
INSERT INTO payment VALUES (1, 'eur', 5, 6), (2, 'eur', 10, 6), (3, 'eur', 20, 6), (3, 'eur', 20, 6), (4, 'eur', 30, 0),
  (5, 'eur', NULL, 6), (6, NULL, 30, 6), (7, 'yen', 30, 6);

CREATE MATERIALIZED VIEW backwards USING incremental AS
SELECT id, r.* FROM payment p LEFT JOIN LATERAL (
  SELECT factor, amount * factor AS converted FROM rate WHERE currency = p.currency AND at <= p.at
  ORDER BY at DESC, version DESC, factor LIMIT 1) r ON true;
CREATE MATERIALIZED VIEW forwards USING incremental AS
SELECT id, r.* FROM payment p, LATERAL (
  SELECT at, factor FROM rate WHERE p.at < at AND factor > 0 AND p.amount > 0 ORDER BY at, factor DESC LIMIT 1) r;
CREATE MATERIALIZED VIEW recent USING incremental AS
SELECT id, (SELECT 12 / version FROM rate WHERE currency = p.currency AND at < p.at AND at >= p.at - 10
            ORDER BY at DESC, version DESC LIMIT 1) AS share FROM payment p;
CREATE MATERIALIZED VIEW latest USING incremental AS
SELECT id, (SELECT max(at) FROM rate WHERE currency = p.currency AND at <= p.at) FROM payment p;
CREATE MATERIALIZED VIEW paged USING incremental AS
SELECT id, r.* FROM payment p LEFT JOIN LATERAL (
  SELECT version, factor FROM rate WHERE currency = p.currency AND (at, version) < (p.at, p.id)
  ORDER BY at DESC, version DESC, factor LIMIT 1) r ON true;
CREATE MATERIALIZED VIEW cheapest USING incremental AS
SELECT id, (SELECT factor FROM rate WHERE currency = p.currency AND version <> p.id ORDER BY factor LIMIT 1) FROM payment p;
CREATE MATERIALIZED VIEW semi USING incremental AS
SELECT id FROM payment p WHERE EXISTS (SELECT FROM rate WHERE currency = p.currency AND factor <> p.id);
CREATE MATERIALIZED VIEW anti USING incremental AS
SELECT id FROM payment p WHERE NOT EXISTS (SELECT FROM rate WHERE at BETWEEN p.at - 5 AND p.at);
CREATE MATERIALIZED VIEW either USING incremental AS
SELECT id FROM payment p WHERE amount = 0 OR EXISTS (SELECT FROM rate WHERE at > p.at);
CREATE MATERIALIZED VIEW unlisted USING incremental AS
SELECT id, (currency, at) NOT IN (SELECT currency, at FROM rate) AS unlisted FROM payment;

SELECT view, substring(ivm.explain(view) FROM '(\S+ join) of') AS kind FROM incremental_views ORDER BY view::text;

CALL checked($$ INSERT INTO rate VALUES ('eur', 25, 4, 1), ('eur', 3, 5, 1) $$);
-- This row loses its tie in some views, and wins it in others.
CALL checked($$ INSERT INTO rate VALUES ('eur', 25, 6, -1) $$);
CALL checked($$ DELETE FROM rate WHERE at = 25 OR version = 2 $$);
CALL checked($$ UPDATE rate SET at = at + 11 $$);
CALL checked($$ UPDATE payment SET at = at + 1 WHERE id > 2; DELETE FROM rate WHERE at < 25;
                INSERT INTO rate VALUES ('eur', 21, 7, 3), ('eur', 21, 7, 3) $$);
CALL checked($$ INSERT INTO rate VALUES (NULL, NULL, 1, 1); INSERT INTO payment VALUES (8, NULL, NULL, 1) $$);
CALL checked($$ DELETE FROM rate; DELETE FROM payment WHERE id = 3 $$);

-- A later field of a row comparison is computed only where the earlier ones tie.
CREATE MATERIALIZED VIEW next_id USING incremental AS SELECT id, (SELECT version FROM rate
  WHERE (at, version) < (p.at, p.id + 1) ORDER BY at DESC, version DESC LIMIT 1) FROM payment p;
CALL checked($$ INSERT INTO payment VALUES (2147483647, 'eur', 99, 1); INSERT INTO rate VALUES ('eur', 5, 1, 1) $$);
DROP MATERIALIZED VIEW next_id;
DELETE FROM payment WHERE at = 99;
DELETE FROM rate;

-- Where rows tie, the view may choose another than its query does, and ivm.verify accepts that.
DROP MATERIALIZED VIEW backwards, forwards, recent, latest, paged, cheapest, semi, anti, either, unlisted;
INSERT INTO rate VALUES ('eur', 1, 1, 5), ('eur', 1, 1, 4), ('eur', 1, 1, 6);
-- This is not immutable, which is how the test corrupts the view.
CREATE TABLE setting AS SELECT 0 AS shift;
CREATE FUNCTION shifted(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
  'BEGIN RETURN $1 + (SELECT shift FROM test.setting); END';
CREATE MATERIALIZED VIEW tied USING incremental AS
SELECT id, (SELECT shifted(version) FROM rate WHERE at <= p.at ORDER BY at DESC LIMIT 1) FROM payment p WHERE id = 1;
SELECT shifted, (SELECT count(*) FROM ivm.verify('tied')) AS wrong FROM tied;
DELETE FROM rate WHERE version = 4;
SELECT shifted, (SELECT count(*) FROM ivm.verify('tied')) AS wrong FROM tied;
UPDATE setting SET shift = 10;
SELECT count(*) AS wrong FROM ivm.verify('tied');
DROP TABLE rate, payment CASCADE;

-- Work. Parent 1 has half of all children.
CREATE TABLE parent (id int PRIMARY KEY, kind int, at int) WITH (autovacuum_enabled = off);
CREATE TABLE child (id int PRIMARY KEY, parent int, kind int, at int) WITH (autovacuum_enabled = off);
INSERT INTO parent SELECT i, i % 2, 10 * i FROM generate_series(1, 2000) i;
INSERT INTO child SELECT i, greatest(i - 2000, 1), i % 2, 5 * i FROM generate_series(1, 4000) i;
CREATE INDEX ON parent (kind, at);
CREATE INDEX ON parent (at);
CREATE INDEX ON child (parent);
CREATE INDEX ON child (kind, at);
CREATE INDEX ON child (at);
ANALYZE parent, child;

CREATE FUNCTION stored_rows() RETURNS bigint LANGUAGE sql AS $$
  SELECT coalesce(sum(pg_stat_get_xact_tuples_inserted(oid)), 0) FROM pg_class
  WHERE relnamespace = 'ivm'::regnamespace AND relkind = 'm' $$;

CREATE PROCEDURE measure(query text, bound int DEFAULT 100) LANGUAGE plpgsql AS $$
DECLARE
  start numeric := stored_rows();
  stored numeric;
  touched numeric;
  change text;
BEGIN
  EXECUTE 'CREATE MATERIALIZED VIEW v USING incremental AS ' || query;
  stored := stored_rows() - start;
  COMMIT;
  FOREACH change IN ARRAY ARRAY[
    'INSERT INTO parent VALUES (5000, 1, 7003)',
    'INSERT INTO child VALUES (5000, 1, 1, 9001)',
    'UPDATE child SET at = 11001 WHERE id = 5000',
    'DELETE FROM child WHERE id = 5000',
    'UPDATE parent SET at = 13003 WHERE id = 5000',
    'DELETE FROM parent WHERE id = 5000']
  LOOP
    touched := 0;
    CALL commit_counting(change, touched);
    IF touched > bound THEN
      RAISE WARNING '% touches % rows', change, touched;
    END IF;
  END LOOP;
  PERFORM compare_views('at the end');
  DROP MATERIALIZED VIEW v;
  RAISE INFO 'stored rows: %', stored;
END $$;

CALL measure($$ SELECT p.id, c.id AS child FROM parent p LEFT JOIN LATERAL (
  SELECT id FROM child WHERE kind = p.kind AND at <= p.at ORDER BY at DESC LIMIT 1) c ON true $$);
CALL measure($$ SELECT id, (SELECT min(at) FROM child WHERE at > p.at) FROM parent p $$);
CALL measure($$ SELECT id, (SELECT c.at - at FROM child WHERE kind = c.kind AND at < c.at ORDER BY at DESC LIMIT 1) AS gap
  FROM child c $$);
CALL measure($$ SELECT id, (SELECT c.at - at FROM child WHERE kind = c.kind AND (at, id) < (c.at, c.id)
  ORDER BY at DESC, id DESC LIMIT 1) AS gap FROM child c $$);
CALL measure($$ SELECT p.id, c.id AS child FROM parent p, LATERAL (
  SELECT id FROM child WHERE at > p.at OR (at = p.at AND id >= p.id) ORDER BY at, id LIMIT 1) c $$);
CALL measure($$ SELECT id FROM child c WHERE NOT EXISTS (SELECT FROM child WHERE kind = c.kind AND at > c.at) $$);
CALL measure($$ SELECT id FROM parent p WHERE EXISTS (SELECT FROM child WHERE parent = p.id AND at >= p.at) $$);
CALL measure($$ SELECT id FROM parent p WHERE kind = 0 OR NOT EXISTS (
  SELECT FROM child WHERE parent = p.id AND kind <> p.kind + 1) $$);
CALL measure($$ SELECT id FROM parent WHERE (kind, at) NOT IN (SELECT kind, at FROM child) $$);
-- These ask for 9 parents.
CALL measure($$ SELECT id FROM parent p WHERE at < 100 AND EXISTS (SELECT FROM child WHERE parent = p.id AND kind < at) $$);
CALL measure($$ SELECT id, (SELECT sum(at) FROM child WHERE parent = p.id) FROM parent p WHERE at < 100 $$);
CALL measure($$ SELECT id, (SELECT sum(at) FROM child WHERE parent = p.id) FROM parent p
  WHERE id IN (SELECT id FROM child WHERE at < 50) $$);
SET ivm.disabled_rules = 'narrowed_subqueries';
CALL measure($$ SELECT id, (SELECT sum(at) FROM child WHERE parent = p.id) FROM parent p WHERE at < 100 $$);
RESET ivm.disabled_rules;

-- Neither the build nor a batch is quadratic, and the build needs no index.
CREATE TABLE event AS SELECT i AS at FROM generate_series(1, 2000) i;
DO $$
DECLARE
  start numeric := rows_touched();
BEGIN
  CREATE MATERIALIZED VIEW v USING incremental AS SELECT at, (SELECT max(at) FROM event WHERE at < e.at) FROM event e;
  RAISE INFO 'the build is linear: %', rows_touched() - start < 20000;
  CREATE INDEX ON event (at);
  COMMIT;
  start := rows_touched();
  DELETE FROM event WHERE at BETWEEN 500 AND 999;
  COMMIT;
  RAISE INFO 'the batch is linear: %', rows_touched() - start < 20000;
  PERFORM compare_views('at the end');
END $$;

\i sql/include/end.sql
