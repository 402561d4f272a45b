\set ECHO none
-- The rows that this session has read and written, in the test's tables and in backing tables. The counts are flushed
-- when it next goes idle, so they only grow within one call.
CREATE FUNCTION rows_touched() RETURNS numeric LANGUAGE sql AS $$
  SELECT sum(pg_stat_get_xact_tuples_returned(oid) + pg_stat_get_xact_tuples_inserted(oid) +
             pg_stat_get_xact_tuples_updated(oid) + pg_stat_get_xact_tuples_deleted(oid))
  FROM pg_class WHERE relnamespace IN ('test'::regnamespace, 'ivm'::regnamespace) $$;

-- Commits a change, and raises `most` to the number of rows that it has touched.
CREATE PROCEDURE commit_counting(change text, INOUT most numeric) LANGUAGE plpgsql AS $$
DECLARE
  start numeric := rows_touched();
BEGIN
  EXECUTE change;
  COMMIT;
  most := greatest(most, rows_touched() - start);
END $$;
\set ECHO all
