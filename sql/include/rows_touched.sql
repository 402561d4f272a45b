\set ECHO none
-- The rows that this transaction has read and written so far, in the test's tables and in backing tables.
CREATE FUNCTION rows_touched() RETURNS numeric LANGUAGE sql AS $$
  SELECT sum(pg_stat_get_xact_tuples_returned(oid) + pg_stat_get_xact_tuples_inserted(oid) +
             pg_stat_get_xact_tuples_updated(oid) + pg_stat_get_xact_tuples_deleted(oid))
  FROM pg_class WHERE relnamespace IN ('test'::regnamespace, 'ivm'::regnamespace) $$;
\set ECHO all
