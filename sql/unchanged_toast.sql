-- An update does not fetch a TOASTed value that it leaves alone, and the value is still there if maintenance needs it.
\i sql/include/begin.sql

CREATE TABLE file (id int, seen int, rank int, content text) PARTITION BY RANGE (id);
CREATE TABLE file1 PARTITION OF file FOR VALUES FROM (0) TO (10);
CREATE TABLE file2 PARTITION OF file FOR VALUES FROM (10) TO (20);
CREATE TABLE file3 PARTITION OF file FOR VALUES FROM (20) TO (30);
ALTER TABLE file ALTER content SET STORAGE EXTERNAL;
CREATE INDEX file1_id ON file1 (id);
INSERT INTO file SELECT i, 0, 0, repeat(md5(i::text), 10000) FROM unnest('{1, 2, 11, 21}'::int[]) i;

-- A value has about 160 chunks.
CREATE PROCEDURE fetches(change text) LANGUAGE plpgsql AS $$
DECLARE
  chunks oid := (SELECT indexrelid FROM pg_index JOIN pg_class c ON reltoastrelid = indrelid
                 WHERE c.oid = 'file1'::regclass);
  start bigint := pg_stat_get_xact_tuples_returned(chunks);
BEGIN
  EXECUTE change;
  COMMIT;
  RAISE INFO 'fetches the value: %', pg_stat_get_xact_tuples_returned(chunks) - start > 20;
  PERFORM compare_views(change);
END $$;

CREATE MATERIALIZED VIEW digests USING incremental AS SELECT id, md5(content) FROM file;
CALL fetches('UPDATE file SET seen = seen + 1 WHERE id = 1');
CREATE MATERIALIZED VIEW starts USING incremental AS SELECT id, seen, left(content, 10) FROM file;
CALL fetches('UPDATE file SET seen = seen + 1 WHERE id = 1');
CREATE MATERIALIZED VIEW ranked USING incremental AS SELECT id, rank, md5(content) FROM file;
CALL fetches('UPDATE file SET seen = seen + 1 WHERE id = 1');
CALL fetches('UPDATE file SET rank = rank + 1 WHERE id = 1');

CALL checked('UPDATE file SET rank = rank + 1; DELETE FROM file WHERE id = 2');
CALL checked('UPDATE file SET rank = rank + 1; UPDATE file SET content = content || ''x''; CLUSTER file1 USING file1_id');
CALL checked('UPDATE file SET rank = rank + 1; TRUNCATE file2');
CALL checked('UPDATE file SET rank = rank + 1; DROP TABLE file3');

-- An update may also come in the middle of such a command.
CREATE FUNCTION bump() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN UPDATE test.file SET rank = rank + 1; END$$;
CREATE EVENT TRIGGER bump ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION bump();
CALL checked('ALTER TABLE file ADD lot float8 DEFAULT random()');
DROP EVENT TRIGGER bump;
ALTER TABLE file DROP lot;

-- The rows of a savepoint that was rolled back are not fetched.
BEGIN;
UPDATE file SET rank = rank + 1;
SAVEPOINT s;
INSERT INTO file SELECT 3, 0, 0, content FROM file;
UPDATE file SET rank = rank + 1;
ROLLBACK TO s;
CLUSTER file1;
UPDATE file SET seen = seen + 1;
COMMIT;
SELECT compare_views('after the rollback') IS NOT NULL AS compared;

-- The log holds the value itself.
CREATE MATERIALIZED VIEW later USING incremental_deferred AS SELECT id, rank, md5(content) FROM file;
SELECT ivm.set_lag('later', NULL);
UPDATE file SET rank = rank + 1;
UPDATE file SET content = 'small';
VACUUM FULL file1;
SELECT FROM ivm.refresh('later');
SELECT count(*) AS wrong FROM ivm.verify('later');

\i sql/include/end.sql
