-- For each view: its size, the time that REFRESH takes on an ordinary materialized view of the same query, and the
-- number of rows in which the view differs from its query.
CREATE FUNCTION pg_temp.refresh_ms(view regclass) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
  started timestamptz;
  elapsed interval;
BEGIN
  EXECUTE format('CREATE MATERIALIZED VIEW ordinary_copy USING heap AS %s', pg_get_viewdef(view));
  started := clock_timestamp();
  REFRESH MATERIALIZED VIEW ordinary_copy;
  elapsed := clock_timestamp() - started;
  DROP MATERIALIZED VIEW ordinary_copy;
  RETURN round(1000 * extract(epoch FROM elapsed), 1);
END $$;

CREATE FUNCTION pg_temp.row_count(view regclass, OUT count bigint) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('SELECT count(*) FROM %s', view) INTO count;
END $$;

CREATE TEMPORARY TABLE report AS
  SELECT view, pg_temp.row_count(view) AS rows, pg_temp.refresh_ms(view) AS refresh_ms,
         (SELECT count(*) FROM ivm.verify(view)) AS wrong_rows
  FROM unnest('{branch_totals, overdrawn_accounts, teller_activity}'::regclass[]) AS view;

\pset footer off
SELECT view, rows, refresh_ms AS "a REFRESH would take (ms)",
       CASE wrong_rows WHEN 0 THEN 'equals its query' ELSE wrong_rows || ' rows differ' END AS "ivm.verify"
FROM report;

DO $$
BEGIN
  IF EXISTS (SELECT FROM report WHERE wrong_rows > 0) THEN
    RAISE EXCEPTION 'a view differs from its query';
  END IF;
END $$;
