\set ECHO none
-- Gives a test the schema "test", and a judge that trusts nothing of ivm. end.sql drops both.
SET client_min_messages = warning;
SET DateStyle = ISO;
SET IntervalStyle = postgres;
SET TimeZone = UTC;
SET jit = off;
\pset null '(null)'
\set SHOW_CONTEXT never
CREATE SCHEMA test;
GRANT ALL ON SCHEMA test TO PUBLIC;
SET search_path = test;

CREATE VIEW incremental_views AS
SELECT c.oid::regclass AS view
FROM pg_class c JOIN pg_am m ON m.oid = c.relam
WHERE m.amname = 'incremental' AND c.relispopulated AND c.relnamespace = 'test'::regnamespace;

-- Compared as text, so that 1.0 is not 1.00 and types without equality work.
CREATE FUNCTION rows_of(query text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  result text[];
BEGIN
  EXECUTE format('SELECT ARRAY(SELECT ROW(q.*)::text FROM (%s) q ORDER BY 1)', rtrim(query, ';')) INTO result;
  RETURN result;
END $$;

-- Warns of each view that differs from its query. Returns a digest of each view's rows.
CREATE FUNCTION compare_views(moment text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  v regclass;
  found_rows text[];
  wanted_rows text[];
  digests jsonb := '{}';
BEGIN
  FOR v IN SELECT view FROM incremental_views ORDER BY view LOOP
    found_rows := rows_of(format('TABLE %s', v));
    wanted_rows := rows_of(pg_get_viewdef(v));
    IF found_rows <> wanted_rows THEN
      RAISE WARNING '% is wrong %: it has %, and its query gives %', v, moment, found_rows, wanted_rows;
    END IF;
    digests := digests || jsonb_build_object(v, md5(wanted_rows::text));
  END LOOP;
  RETURN digests;
END $$;

-- The judge is not what debug_discard_caches is there to test, and would take most of the time.
SELECT current_setting('debug_discard_caches') <> '0' AS discarding \gset
\if :discarding
GRANT SET ON PARAMETER debug_discard_caches TO PUBLIC;
ALTER FUNCTION compare_views SET debug_discard_caches = 0;
\endif

-- Runs statements as one transaction, and compares every view with its query before them, after them, and after
-- the commit. Lists the views that they changed, which shows that the comparison had something to find.
CREATE PROCEDURE checked(statements text) LANGUAGE plpgsql AS $$
DECLARE
  earlier jsonb := compare_views('at the start');
  later jsonb;
BEGIN
  EXECUTE statements;
  PERFORM compare_views('before the commit');
  COMMIT;
  later := compare_views('after the commit');
  RAISE INFO 'changed: %', (
    SELECT coalesce(string_agg(key, ', ' ORDER BY key COLLATE "C"), 'nothing')
    FROM jsonb_each(later) WHERE value IS DISTINCT FROM earlier -> key);
END $$;

-- Runs a statement that must fail, and prints the SQLSTATE, which psql shows only together with a source location.
CREATE PROCEDURE fails(statement text) LANGUAGE plpgsql AS $$
DECLARE
  hint text;
BEGIN
  EXECUTE statement;
  RAISE WARNING 'no error';
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
  RAISE INFO '%: %', SQLSTATE, SQLERRM USING HINT = coalesce(nullif(hint, ''), '(none)');
END $$;
\set ECHO all
