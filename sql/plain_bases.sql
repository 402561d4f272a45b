-- Views over ordinary materialized views, which change only when they are refreshed.
\i sql/include/begin.sql

CREATE TABLE catch (id int PRIMARY KEY, boat int, kg numeric, note text);
CREATE TABLE boat (id int PRIMARY KEY, port text);
INSERT INTO catch VALUES (1, 1, 10), (2, 1, 20), (3, 2, 70);
INSERT INTO boat VALUES (1, 'east'), (2, 'west');
CREATE MATERIALIZED VIEW nightly AS TABLE catch;
CREATE UNIQUE INDEX ON nightly (id);
CREATE INDEX ON nightly (boat);
CREATE VIEW landed AS SELECT boat, kg FROM nightly;

CREATE INCREMENTAL VIEW ports AS SELECT port, sum(kg) AS kg FROM landed JOIN boat ON boat.id = boat GROUP BY port;
CREATE INCREMENTAL VIEW best AS SELECT max(kg) FROM ports;
CREATE INCREMENTAL VIEW notes AS SELECT id, note FROM ONLY nightly WHERE note IS NOT NULL;
CREATE DEFERRED INCREMENTAL VIEW later AS SELECT count(*), sum(kg) FROM nightly;
SELECT ivm.set_lag('later', NULL), ivm.subscribe('feed', 'ports');
CREATE VIEW states AS SELECT view, state, reason, rebuilds FROM ivm.views ORDER BY view::text;
CREATE VIEW feed AS SELECT (tuple).*, count FROM ivm.changes(NULL::ports, 'feed') ORDER BY port, count;
TABLE feed;

-- The views follow the base, and not its table. A concurrent refresh rebuilds nothing.
CALL checked($$INSERT INTO catch VALUES (4, 2, 5); DELETE FROM catch WHERE id = 1$$);
CALL checked($$REFRESH MATERIALIZED VIEW CONCURRENTLY nightly$$);
CALL checked($$REFRESH MATERIALIZED VIEW CONCURRENTLY nightly$$);
TABLE feed;
SELECT ivm.refresh('later');
TABLE later;

-- Two refreshes in one transaction, with writes of the joined table around them, and a value that is stored out of line.
CALL checked($$
  UPDATE boat SET port = 'north' WHERE id = 2;
  INSERT INTO catch SELECT 5, 3, 1, string_agg(md5(i::text), '') FROM generate_series(1, 500) i;
  REFRESH MATERIALIZED VIEW CONCURRENTLY nightly;
  UPDATE catch SET kg = 100.0 WHERE id = 5;
  REFRESH MATERIALIZED VIEW CONCURRENTLY nightly;
  INSERT INTO boat VALUES (3, 'south')$$);
CALL checked($$
  DELETE FROM catch WHERE id = 5;
  REFRESH MATERIALIZED VIEW CONCURRENTLY nightly;
  CLUSTER nightly USING nightly_id_idx$$);

-- A refresh that is rolled back, or fails halfway, leaves no trace.
BEGIN;
UPDATE catch SET kg = kg + 1;
SAVEPOINT s;
REFRESH MATERIALIZED VIEW CONCURRENTLY nightly;
TABLE best;
ROLLBACK TO s;
REFRESH MATERIALIZED VIEW nightly;
TABLE best;
ROLLBACK TO s;
REFRESH MATERIALIZED VIEW nightly WITH NO DATA;
ROLLBACK TO s;
TABLE best;
COMMIT;
CREATE UNIQUE INDEX one_weight ON nightly (kg);
CALL checked($$
  INSERT INTO catch VALUES (6, 1, 71);
  CALL fails('REFRESH MATERIALIZED VIEW CONCURRENTLY nightly');
  DELETE FROM catch WHERE id = 6;
  REFRESH MATERIALIZED VIEW CONCURRENTLY nightly$$);
DROP INDEX one_weight;
SELECT ivm.refresh('later');
TABLE later;
TABLE states;
TABLE feed;

-- A plain refresh rebuilds the views, and subscribers still get only the difference.
CALL checked($$INSERT INTO catch VALUES (7, 1, 9); REFRESH MATERIALIZED VIEW nightly$$);
TABLE feed;
SELECT ivm.refresh('later');
TABLE later;
TABLE states;

-- Both kinds in one transaction, and a view that is created between two refreshes.
CALL checked($$
  DELETE FROM catch WHERE id = 7;
  REFRESH MATERIALIZED VIEW CONCURRENTLY nightly;
  INSERT INTO catch VALUES (8, 1, 100);
  REFRESH MATERIALIZED VIEW nightly;
  CREATE MATERIALIZED VIEW heavy USING incremental AS SELECT id FROM nightly WHERE kg > 50;
  UPDATE catch SET kg = 200 WHERE id IN (2, 8);
  REFRESH MATERIALIZED VIEW CONCURRENTLY nightly$$);
DROP INCREMENTAL VIEW heavy;
VACUUM FULL nightly;
CALL checked($$DELETE FROM catch WHERE id = 8; REFRESH MATERIALIZED VIEW CONCURRENTLY nightly$$);
TABLE feed;

-- WITH NO DATA suspends the views until the next refresh. A new view can only be created without data meanwhile.
REFRESH MATERIALIZED VIEW nightly WITH NO DATA;
SELECT view, state, reason FROM states;
CALL fails('TABLE ports');
CALL fails('CREATE MATERIALIZED VIEW early USING incremental AS TABLE nightly');
CREATE MATERIALIZED VIEW early USING incremental AS TABLE nightly WITH NO DATA;
UPDATE boat SET port = 'west' WHERE id = 2;
DELETE FROM catch WHERE id = 4;
CALL checked($$REFRESH MATERIALIZED VIEW nightly$$);
SELECT view, state FROM states;
TABLE later;
TABLE feed;
CALL checked($$
  REFRESH MATERIALIZED VIEW early;
  REFRESH MATERIALIZED VIEW nightly WITH NO DATA;
  INSERT INTO catch VALUES (9, 3, 300);
  REFRESH MATERIALIZED VIEW nightly$$);

-- The base changes its access method while the views read it.
CALL checked($$
  DELETE FROM catch WHERE id = 9;
  REFRESH MATERIALIZED VIEW CONCURRENTLY nightly;
  INSERT INTO catch VALUES (10, 3, 400);
  ALTER MATERIALIZED VIEW nightly SET ACCESS METHOD incremental;
  INSERT INTO catch VALUES (11, 3, 1)$$);
CALL checked($$DELETE FROM catch WHERE id = 11$$);
CALL checked($$
  INSERT INTO catch VALUES (12, 3, 2);
  ALTER MATERIALIZED VIEW nightly SET ACCESS METHOD heap;
  INSERT INTO catch VALUES (13, 3, 3)$$);
TABLE best;
CALL checked($$REFRESH MATERIALIZED VIEW CONCURRENTLY nightly$$);
CALL checked($$DELETE FROM catch WHERE id = 13; ALTER MATERIALIZED VIEW nightly SET ACCESS METHOD incremental_deferred$$);
SELECT ivm.set_lag('nightly', NULL);
CALL checked($$DELETE FROM catch WHERE id = 12; ALTER MATERIALIZED VIEW nightly SET ACCESS METHOD heap$$);
CALL checked($$DELETE FROM catch WHERE id = 10; REFRESH MATERIALIZED VIEW CONCURRENTLY nightly$$);
SELECT ivm.refresh('later');
TABLE later;
TABLE feed;

-- The extension's own materialized views are written without capture.
CALL fails('CREATE MATERIALIZED VIEW v USING incremental AS SELECT relation FROM ivm.log');
CALL fails('CREATE MATERIALIZED VIEW v USING incremental AS SELECT view FROM ivm.positions');
DO $$
BEGIN
  EXECUTE 'CREATE MATERIALIZED VIEW v USING incremental AS SELECT count(*) FROM ' ||
    (SELECT min(c.oid)::regclass FROM pg_class c JOIN pg_am a ON a.oid = relam WHERE relkind = 'm' AND amname = 'ivm_part');
EXCEPTION WHEN feature_not_supported THEN
  RAISE INFO '%', regexp_replace(SQLERRM, 'relation ".*"', 'relation ...');
END $$;

CALL checked($$
  INSERT INTO catch VALUES (14, 1, 1);
  REFRESH MATERIALIZED VIEW CONCURRENTLY nightly;
  DROP MATERIALIZED VIEW nightly CASCADE$$);
SELECT count(*) FROM ivm.views;
SELECT tgname FROM pg_trigger WHERE tgrelid IN ('boat'::regclass, 'catch'::regclass);

\i sql/include/end.sql
