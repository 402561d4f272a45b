-- What cannot be maintained is refused with SQLSTATE 0A000, by name, and with a remedy.
\i sql/include/begin.sql

CREATE TABLE t (id int, at timestamptz);
CREATE PROCEDURE refused(query text) LANGUAGE plpgsql AS
  $$BEGIN CALL fails('CREATE MATERIALIZED VIEW v USING incremental AS ' || query); END$$;

CREATE INCREMENTAL VIEW v AS SELECT id, random() FROM t;
\echo :SQLSTATE
CALL refused('SELECT id FROM t WHERE at > now()');
CALL refused('SELECT age(at) FROM t');
CALL refused('SELECT id, CURRENT_DATE FROM t');
CALL refused('SELECT id, CURRENT_USER FROM t');
CALL refused($$SELECT id, current_setting('work_mem') FROM t$$);
CALL refused('SELECT id::regclass::text FROM t');
CALL refused('SELECT id FROM t TABLESAMPLE SYSTEM (50)');
CALL refused('SELECT ctid AS place FROM t');
CALL refused('SELECT id FROM t FOR UPDATE');

-- Wherever it hides.
CREATE FUNCTION lookup(int, int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
CREATE OPERATOR ### (LEFTARG = int, RIGHTARG = int, FUNCTION = lookup);
CREATE AGGREGATE looked_up(int) (SFUNC = lookup, STYPE = int);
CREATE VIEW recent AS SELECT id FROM t WHERE at > clock_timestamp();
CALL refused('SELECT id ### 1 FROM t');
CALL refused('SELECT looked_up(id) FROM t');
CALL refused('SELECT id FROM t WHERE id IN (TABLE recent)');
CALL refused('SELECT id FROM t ORDER BY random() LIMIT 1');

-- Relations whose changes cannot be followed.
CREATE UNLOGGED TABLE scratch (id int);
CREATE MATERIALIZED VIEW snapshot AS TABLE t;
CREATE SEQUENCE counter;
CALL refused('TABLE scratch');
CALL refused('TABLE snapshot');
CALL refused('SELECT last_value FROM counter');
CALL refused('SELECT relname FROM pg_class');

-- Other routes to the access method.
CREATE MATERIALIZED VIEW dice AS SELECT random() FROM t;
CALL fails('ALTER MATERIALIZED VIEW dice SET ACCESS METHOD incremental');
CALL fails('ALTER TABLE t SET ACCESS METHOD incremental');
CALL fails('CREATE TABLE v (id int) USING incremental');
CALL fails('EXPLAIN ANALYZE CREATE MATERIALIZED VIEW v USING incremental AS TABLE t');

-- None of it left anything behind.
TABLE incremental_views;
SELECT tgname FROM pg_trigger WHERE tgrelid = 't'::regclass;

\i sql/include/end.sql
