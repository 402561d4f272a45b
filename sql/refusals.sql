-- What cannot be maintained is refused with SQLSTATE 0A000, by name, and with a remedy.
\i sql/include/begin.sql

CREATE TABLE t (id int, at timestamptz);
CREATE TYPE mood AS ENUM ('glad');
CREATE PROCEDURE refused(query text) LANGUAGE plpgsql AS
  $$BEGIN CALL fails('CREATE MATERIALIZED VIEW v USING incremental AS ' || query); END$$;

CREATE INCREMENTAL VIEW v AS SELECT id, random() FROM t;
\echo :SQLSTATE
CALL refused('SELECT id FROM t WHERE at > clock_timestamp()');
CALL refused('SELECT id, timeofday() FROM t');
CALL refused('SELECT id, enum_range(NULL::mood) FROM t');
CALL refused('SELECT id, CURRENT_USER FROM t');
CALL refused($$SELECT id, current_setting('work_mem') FROM t$$);
CALL refused('SELECT id::regclass::text FROM t');
CALL refused('SELECT id FROM t TABLESAMPLE SYSTEM (50)');
CALL refused('SELECT ctid AS place FROM t');
CALL refused('SELECT id FROM t FOR UPDATE');

CALL refused('SELECT id FROM t FOR KEY SHARE');
CALL refused('SELECT s.tableoid AS source FROM t s');
CALL refused('SELECT percentile_disc((SELECT 0.5::float8 FROM t)) WITHIN GROUP (ORDER BY id) FROM t');
CALL refused('SELECT sum(id) OVER (ORDER BY id ROWS (SELECT max(id) FROM t) PRECEDING) FROM t');
CALL refused('SELECT s.n FROM t o, LATERAL (
  WITH RECURSIVE walk(n) AS (
    SELECT o.id UNION SELECT x.n FROM t, LATERAL (SELECT t.id AS n FROM walk WHERE walk.n = t.id - 1) x)
  TABLE walk) s');
-- The view is also named when the construct is deep inside an expression.
CALL refused('SELECT abs(id + random()) FROM t');
-- A function that the query does not name is reported together with the operator, cast or view that calls it.
CREATE FUNCTION lookup(int, int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN LOOP RETURN $1; END LOOP; END';
CREATE OPERATOR ### (LEFTARG = int, RIGHTARG = int, FUNCTION = lookup);
CREATE AGGREGATE looked_up(int) (SFUNC = lookup, STYPE = int);
CREATE VIEW recent AS SELECT id FROM t WHERE at > clock_timestamp();
CALL refused('SELECT id ### 1 FROM t');
CALL refused('SELECT looked_up(id) FROM t');
CALL refused('SELECT id FROM t WHERE id IN (TABLE recent)');
CALL refused('SELECT id FROM t ORDER BY random() LIMIT 1');
CALL refused('SELECT at::time::timetz FROM t');
CALL refused($$SELECT at::timetz AT TIME ZONE 'Europe/Paris' FROM t$$);
-- A function is VOLATILE unless it says otherwise, so the hint gives the command that corrects its label.
CREATE FUNCTION doubled(int) RETURNS int LANGUAGE plpgsql AS 'BEGIN LOOP RETURN $1 * 2; END LOOP; END';
CALL refused('SELECT doubled(id) FROM t');
-- When a command makes a view unacceptable, the error names that view, and not one above or beneath it.
ALTER FUNCTION test.doubled(integer) IMMUTABLE;
CREATE VIEW plain AS SELECT id FROM t;
CREATE INCREMENTAL VIEW beneath AS SELECT id FROM t;
CREATE INCREMENTAL VIEW middle AS SELECT doubled(id) FROM beneath JOIN plain USING (id);
CREATE INCREMENTAL VIEW above AS TABLE middle;
CALL fails('ALTER FUNCTION doubled VOLATILE');
CALL fails('CREATE OR REPLACE VIEW plain AS SELECT id FROM t TABLESAMPLE SYSTEM (50)');
CALL refused('SELECT random() FROM above');
DROP INCREMENTAL VIEW above, middle, beneath;
-- The queries that the hints above suggest are accepted.
CREATE INCREMENTAL VIEW sampled AS SELECT id FROM t WHERE hashtext(id::text) % 100 = 0;
CREATE INCREMENTAL VIEW median AS
SELECT percentile_disc(f.fraction) WITHIN GROUP (ORDER BY id) FROM t, (SELECT 0.5::float8 AS fraction FROM t) f
GROUP BY f.fraction;
CREATE INCREMENTAL VIEW walked AS SELECT s.n FROM t o, LATERAL (
  WITH RECURSIVE walk(n) AS (SELECT o.id UNION SELECT t.id FROM t, walk WHERE walk.n = t.id - 1) TABLE walk) s;
CREATE INCREMENTAL VIEW shifted AS
SELECT (at AT TIME ZONE 'Europe/Paris')::time AS paris, at::timetz AT TIME ZONE INTERVAL '2 hours' AS fixed FROM t;
DROP INCREMENTAL VIEW sampled, median, walked, shifted;

-- Relations whose changes cannot be followed.
CREATE UNLOGGED TABLE scratch (id int);
CREATE SEQUENCE counter;
CALL refused('TABLE scratch');
CALL refused('SELECT last_value FROM counter');
CALL refused('SELECT relname FROM pg_class');

-- Other routes to the access method.
CREATE MATERIALIZED VIEW dice AS SELECT random() FROM t;
CALL fails('ALTER MATERIALIZED VIEW dice SET ACCESS METHOD incremental');
CALL fails('ALTER MATERIALIZED VIEW ivm.log SET ACCESS METHOD incremental');
CALL fails('ALTER MATERIALIZED VIEW ivm.positions SET ACCESS METHOD incremental_deferred');
CALL fails('ALTER TABLE t SET ACCESS METHOD incremental');
CALL fails('CREATE TABLE v (id int) USING incremental');
CALL fails('EXPLAIN ANALYZE CREATE MATERIALIZED VIEW v USING incremental AS TABLE t');

-- None of it left anything behind.
TABLE incremental_views;
SELECT tgname FROM pg_trigger WHERE tgrelid = 't'::regclass;

\i sql/include/end.sql
