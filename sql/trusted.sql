-- The functions that a view may call although they are not labelled IMMUTABLE.
\i sql/include/begin.sql

CREATE PROCEDURE refused(query text) LANGUAGE plpgsql AS
  $$BEGIN CALL fails('CREATE MATERIALIZED VIEW v USING incremental AS ' || query); END$$;
CREATE FUNCTION section(view regclass, heading text) RETURNS text
  RETURN substring(ivm.explain(view) FROM heading || '(?:[^\n]|\n )*');
CREATE TABLE t (id int, at timestamp, word text);
\pset format unaligned
\pset tuples_only

-- current_setting() gives the pinned value, whatever the writer has set.
SET TimeZone = 'Asia/Tokyo';
SET client_min_messages = notice;
CREATE INCREMENTAL VIEW zoned AS
SELECT id, current_setting('timezone') AS zone, current_setting('DATESTYLE'::varchar, true) AS style FROM t;
SET client_min_messages = warning;
SET TimeZone = UTC;
SET DateStyle = German;
BEGIN;
INSERT INTO t VALUES (1, '2026-01-01 23:30', 'crème');
TABLE zoned;
COMMIT;
TABLE zoned;
SELECT section('zoned', 'Pinned');
SET DateStyle = ISO;
DROP INCREMENTAL VIEW zoned;
CALL refused($$SELECT current_setting('search_path') FROM t$$);
CALL refused('SELECT current_setting(word) FROM t');
CALL refused($$SELECT id, age('3'::xid) FROM t$$);

-- The functions of unaccent and pg_trgm, in any schema. Others of the same name do not count.
CREATE SCHEMA "Text Tools";
CREATE EXTENSION unaccent SCHEMA "Text Tools";
CREATE EXTENSION pg_trgm;
CREATE FUNCTION unaccent(text) RETURNS text STABLE LANGUAGE plpgsql AS 'BEGIN LOOP RETURN $1; END LOOP; END';
CALL refused('SELECT unaccent(word) FROM t');
CALL refused('SELECT set_limit(id) FROM t');
CREATE INCREMENTAL VIEW plain_words AS
SELECT "Text Tools".unaccent(word), "Text Tools".unaccent('"Text Tools".unaccent', word) AS named,
  pg_typeof(id) = 'int'::regtype AS typed FROM t;
CREATE INCREMENTAL VIEW alike AS
SELECT a.id, b.id AS other, a.word <% b.word AS within, a.word %>> b.word AS around FROM t a JOIN t b ON a.word % b.word;
CALL checked($$INSERT INTO t (id, word) VALUES (2, 'crèmes'), (3, 'brûlée')$$);
-- A change to the dictionary rebuilds a view that does not name it.
CREATE INCREMENTAL VIEW unnamed AS SELECT "Text Tools".unaccent(word) FROM t;
SELECT rebuilds AS earlier FROM ivm.views WHERE view = 'unnamed'::regclass \gset
ALTER TEXT SEARCH DICTIONARY "Text Tools".unaccent (RULES = 'unaccent');
SELECT rebuilds - :earlier FROM ivm.views WHERE view = 'unnamed'::regclass;
DROP INCREMENTAL VIEW plain_words, alike, unnamed;

-- An extension's aggregate whose steps have no label. The same steps in a user's aggregate need trust.
CREATE EXTENSION intagg;
CREATE AGGREGATE gathered(int) (SFUNC = int_agg_state, STYPE = internal, FINALFUNC = int_agg_final_array);
CREATE INCREMENTAL VIEW collected AS SELECT word, int_array_aggregate(id ORDER BY id) FROM t GROUP BY word;
CREATE INCREMENTAL VIEW running AS SELECT id, int_array_aggregate(id) OVER (PARTITION BY word ORDER BY id) FROM t;
CALL refused('SELECT gathered(id) FROM t');
SET ivm.trusted_functions = 'gathered(int)';
CREATE INCREMENTAL VIEW own AS SELECT gathered(id ORDER BY id) FROM t;
CALL checked($$INSERT INTO t (id, word) VALUES (4, 'crème')$$);
DROP INCREMENTAL VIEW collected, running, own;

-- The list may be written in any way that DROP FUNCTION accepts.
CREATE TYPE "Mood" AS ENUM ('glad');
CREATE FUNCTION digits(text) RETURNS int LANGUAGE plpgsql AS
  'BEGIN RETURN $1::int; EXCEPTION WHEN invalid_text_representation THEN RETURN NULL; END';
CREATE FUNCTION plus(int, int) RETURNS int STABLE STRICT LANGUAGE plpgsql AS 'BEGIN LOOP RETURN $1 + $2; END LOOP; END';
CREATE FUNCTION plus(int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
CREATE FUNCTION "Text Tools"."a.""b(, c"("Mood"[], varchar) RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN $2; END';
SET ivm.trusted_functions = ' DIGITS ,test.plus( a INTEGER,int4 ),
  "Text Tools"."a.""b(, c"("Mood"[], character varying(5)), random(), clock_timestamp, ';
CREATE INCREMENTAL VIEW vouched AS
SELECT plus(id, digits(word)), "Text Tools"."a.""b(, c"('{glad}', word) AS odd FROM t;
SELECT section('vouched', 'Trusted');
SELECT regexp_matches(label, '^trusted.*$', 'gn') FROM pg_seclabel WHERE objoid = 'vouched'::regclass;
CALL refused('SELECT random() FROM t');
CALL refused('SELECT clock_timestamp() FROM t');

-- Trust covers a function that the query does not name.
CREATE OPERATOR ### (LEFTARG = int, RIGHTARG = int, FUNCTION = plus);
CREATE AGGREGATE added(int) (SFUNC = plus, STYPE = int);
CREATE DOMAIN small AS int CHECK (plus(VALUE, 1) < 100);
CREATE FUNCTION mood_of(int) RETURNS "Mood" LANGUAGE plpgsql AS $$BEGIN LOOP RETURN 'glad'; END LOOP; END$$;
CREATE CAST (int AS "Mood") WITH FUNCTION mood_of;
SET ivm.trusted_functions = 'plus(int, int)';
CALL refused('SELECT id::"Mood" FROM t');
SET ivm.trusted_functions = 'plus(int, int)', mood_of;
CREATE MATERIALIZED VIEW indirect AS SELECT id::"Mood" AS mood, added((id ### 1)::small) FROM t GROUP BY 1;
ALTER MATERIALIZED VIEW indirect SET ACCESS METHOD incremental;

-- Trust in an SQL function covers what it calls, unless it reads a table.
CREATE FUNCTION digits_of_word(text) RETURNS int LANGUAGE sql AS 'SELECT digits($1)';
CREATE FUNCTION most_digits() RETURNS int LANGUAGE sql AS 'SELECT max(digits(word)) FROM t';
SET ivm.trusted_functions = 'digits_of_word, most_digits';
CREATE INCREMENTAL VIEW wrapped AS SELECT digits_of_word(word) FROM t;
DROP INCREMENTAL VIEW wrapped;
CALL refused('SELECT most_digits()');

-- A trusted VOLATILE function keeps no index from being used, however it is called.
CREATE FUNCTION second_of(a anyelement, b anyelement, c int DEFAULT 0) RETURNS anyelement STRICT LANGUAGE plpgsql AS
  'BEGIN RETURN b; END';
CREATE TABLE big (id int PRIMARY KEY);
INSERT INTO big SELECT generate_series(1, 2000);
ANALYZE big;
SET ivm.trusted_functions = 'digits, second_of';
CREATE INCREMENTAL VIEW matched AS
SELECT t.id, second_of(b => word, a => 'x'), second_of(NULL, t.id) AS strict, n
FROM t JOIN big ON big.id = digits(word), digits(word) n;
BEGIN;
SELECT pg_stat_get_xact_tuples_returned('big'::regclass) AS earlier \gset
INSERT INTO t (id, word) VALUES (8, '15');
SELECT count(*) > 0 FROM ivm.dry_run();
SELECT pg_stat_get_xact_tuples_returned('big'::regclass) - :earlier AS scanned;
COMMIT;
TABLE matched;
DROP INCREMENTAL VIEW matched;
-- Which error this raises depends on the server's release.
DO $$
BEGIN
  PERFORM ivm.call_trusted(NULL, 1);
  RAISE WARNING 'no error';
EXCEPTION WHEN feature_not_supported OR undefined_function THEN
END $$;

-- A bad entry.
SET ivm.trusted_functions = 'digits(int)';
CALL refused('TABLE t');
SET ivm.trusted_functions = 'plus';
CALL refused('TABLE t');
SET ivm.trusted_functions = 'digits(txet)';
CALL refused('TABLE t');
SET ivm.trusted_functions = 'digits(text) plus(int)';
CALL refused('TABLE t');
SET ivm.trusted_functions = 'digits(text); SELECT 1';
CALL refused('TABLE t');

-- A view keeps its own list, whatever the session has.
CALL checked($$INSERT INTO t (id, word) VALUES (5, '12')$$);
REFRESH INCREMENTAL VIEW vouched;
ALTER MATERIALIZED VIEW vouched SET ACCESS METHOD incremental_deferred;
ALTER MATERIALIZED VIEW vouched SET ACCESS METHOD incremental;
RESET ivm.trusted_functions;
CALL refused('SELECT digits(word) FROM t');
CALL refused('SELECT id::small FROM t');

-- The list follows a rename of a function, its schema or the type of an argument.
ALTER FUNCTION digits RENAME TO "Number";
ALTER FUNCTION plus(int, int) SET SCHEMA "Text Tools";
ALTER SCHEMA "Text Tools" RENAME TO tools;
ALTER TYPE "Mood" RENAME TO mood;
SELECT section('vouched', 'Trusted');
CALL checked($$INSERT INTO t (id, word) VALUES (6, '13')$$);
CALL checked($$CREATE OR REPLACE FUNCTION "Number"(text) RETURNS int LANGUAGE plpgsql AS 'BEGIN LOOP RETURN 7; END LOOP; END'$$);

-- If ivm misses a rename, the view is suspended, and its table can still be written.
ALTER EVENT TRIGGER ivm_ddl_start DISABLE;
ALTER FUNCTION "Number" RENAME TO digits;
ALTER EVENT TRIGGER ivm_ddl_start ENABLE ALWAYS;
\set VERBOSITY terse
INSERT INTO t (id, word) VALUES (7, '14');
\set VERBOSITY default
SELECT state FROM ivm.views WHERE view = 'vouched'::regclass;

DROP SCHEMA tools CASCADE;
\i sql/include/end.sql
