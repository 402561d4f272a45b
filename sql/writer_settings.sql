-- No setting of a writer or a reader reaches a view, even if all that the view calls is labelled IMMUTABLE.
\i sql/include/begin.sql

CREATE EXTENSION pg_trgm;
CREATE TABLE t (g int, at timestamptz, s text, f float8, b bytea);
CREATE VIEW plain AS SELECT g FROM t;
CREATE FUNCTION escaped(s text) RETURNS int IMMUTABLE LANGUAGE sql AS $$SELECT length(s || '\n')$$;
CREATE FUNCTION unknown(s text) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT s = NULL';
CREATE FUNCTION alike(s text) RETURNS bool IMMUTABLE LANGUAGE sql AS $$SELECT s % 'words'$$;
CREATE INCREMENTAL VIEW framed AS SELECT count(*) OVER (PARTITION BY g ORDER BY at RANGE '1 day' PRECEDING) FROM t;
CREATE INCREMENTAL VIEW built_in AS
SELECT at AT TIME ZONE 'IST' AS local, quote_ident(s), textin(float8out(f)) AS f, textin(byteaout(b)) AS b FROM t;
CREATE INCREMENTAL VIEW bodies AS SELECT escaped(s), unknown(s), alike(s) FROM t;
CREATE INCREMENTAL VIEW through_view AS TABLE plain;
CREATE MATERIALIZED VIEW deferred USING incremental_deferred AS SELECT at AT TIME ZONE 'IST' AS local, escaped(s) FROM t;
SELECT ivm.set_lag('deferred', NULL);

CREATE TABLE doc (tags int[]);
INSERT INTO doc SELECT ARRAY[i % 2] FROM generate_series(1, 4000) i;
CREATE INDEX ON doc USING gin (tags);
CREATE INCREMENTAL VIEW tagged AS SELECT count(*) FROM t JOIN doc ON tags @> ARRAY[g];

-- The creator's own choice is kept.
SET standard_conforming_strings = off;
SET escape_string_warning = off;
SET pg_trgm.similarity_threshold = 0.9;
CREATE INCREMENTAL VIEW chosen AS SELECT escaped(s), alike(s) FROM t;
SELECT objoid::regclass, regexp_matches(label, '^(?:standard|backslash|transform|pg_trgm).*$', 'gn')
FROM pg_seclabel WHERE objoid IN ('chosen'::regclass, 'bodies'::regclass);

CREATE PROCEDURE be_odd() LANGUAGE sql AS $$
  SET TimeZone = 'America/New_York';
  SET timezone_abbreviations = 'India';
  SET quote_all_identifiers = on;
  SET extra_float_digits = -10;
  SET bytea_output = escape;
  SET gin_fuzzy_search_limit = 10;
  SET standard_conforming_strings = off;
  SET transform_null_equals = on;
  SET pg_trgm.similarity_threshold = 0.8;
  SELECT set_config(name, 'view', false) FROM pg_settings WHERE name = 'restrict_nonsystem_relation_kind';
$$;
\set all 'SELECT (SELECT max(count) FROM framed) AS framed, (TABLE tagged) AS tagged, (SELECT count(*) FROM through_view), * FROM built_in, (SELECT DISTINCT * FROM bodies) b, (SELECT DISTINCT * FROM chosen) c ORDER BY local'
\connect
SET client_min_messages = warning;
SET escape_string_warning = off;
SET search_path = test;
SET DateStyle = ISO;
CALL be_odd();

-- The same rows in a read of one's own writes, after the commit, and after a rebuild.
BEGIN;
INSERT INTO t VALUES (1, '2024-03-09 12:30+00', 'word', 1 / 3.0, 'a'), (1, '2024-03-10 12:00+00', 'word', 1 / 3.0, 'a');
:all;
COMMIT;
:all;
SELECT ivm.refresh('deferred');
SELECT * FROM deferred ORDER BY local;
REFRESH INCREMENTAL VIEW built_in;
REFRESH INCREMENTAL VIEW bodies;
REFRESH INCREMENTAL VIEW through_view;
REFRESH INCREMENTAL VIEW tagged;
:all;
SELECT * FROM ivm.verify('built_in');
SELECT * FROM ivm.verify('bodies');
SELECT * FROM ivm.verify('through_view');
SELECT (tuple).* FROM ivm.preview(NULL::built_in, $${+test.t(g=1, at='2024-01-01 00:00+00', s='word', f=0.123456789, b='a')}$$);
SELECT current_setting('TimeZone') AS zone, current_setting('pg_trgm.similarity_threshold') AS threshold;

-- A session that has not loaded the extension finds the same rows to delete, and keeps its own default.
\connect
SET client_min_messages = warning;
SET search_path = test;
SET escape_string_warning = off;
DELETE FROM t;
SELECT (SELECT count(*) FROM built_in) AS built_in, (SELECT count(*) FROM chosen) AS chosen, (TABLE tagged) AS tagged;
SHOW pg_trgm.similarity_threshold;

-- A time zone that the system no longer has does not stop the writers of a view that has no use for it.
REFRESH INCREMENTAL VIEW through_view WITH NO DATA;
SECURITY LABEL FOR ivm ON MATERIALIZED VIEW through_view IS E'format=1\nTimeZone=Atlantis/Poseidonia';
REFRESH INCREMENTAL VIEW through_view;
INSERT INTO t (g) VALUES (7);
TABLE through_view;

\i sql/include/end.sql
