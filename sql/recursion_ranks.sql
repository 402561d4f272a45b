-- Ranks keep DRed from deleting rows that it would only derive again.
\i sql/include/begin.sql

CREATE TABLE edge (source int, target int);
-- Node 0 reaches node 3 through both 1 and 2. From there a ring runs through 50 and back to 3.
INSERT INTO edge VALUES (0, 1), (0, 2), (1, 3), (2, 3), (50, 3);
INSERT INTO edge SELECT i, i + 1 FROM generate_series(3, 49) i;
CREATE INCREMENTAL VIEW reached AS
WITH RECURSIVE r (node) AS (SELECT 0 UNION SELECT target FROM r JOIN edge ON source = node) TABLE r;
CREATE PROCEDURE counted(statement text) LANGUAGE plpgsql AS $$
DECLARE
  earlier record := ivm.counters('reached');
  later record;
BEGIN
  CALL checked(statement);
  later := ivm.counters('reached');
  RAISE INFO 'overdeleted %, rederived %, inserted %', later.overdeleted - earlier.overdeleted,
    later.rederived - earlier.rederived, later.inserted - earlier.inserted;
END $$;

CALL counted('DELETE FROM edge WHERE source = 1');
CALL counted('INSERT INTO edge VALUES (1, 3)');

-- Without them the same deletion takes down all 48 nodes of the ring.
SET ivm.recursion_ranks = off;
CALL counted('DELETE FROM edge WHERE source = 1');
RESET ivm.recursion_ranks;

-- Support from a higher rank does not count: the ring really goes.
CALL counted('DELETE FROM edge WHERE source = 2');
CALL counted('INSERT INTO edge VALUES (1, 3)');

-- Each of 100 nodes has an edge from node 0, and a detour. Ranks are not depths, so many of the detours are support.
TRUNCATE edge;
INSERT INTO edge
SELECT unnest(ARRAY[0, 0, -i]), unnest(ARRAY[i, -i, i]) FROM generate_series(1, 100) i;
SELECT overdeleted AS earlier FROM ivm.counters('reached') \gset
CALL checked('DELETE FROM edge WHERE source = 0 AND target > 0');
SELECT overdeleted - :earlier BETWEEN 30 AND 70 AS about_half FROM ivm.counters('reached');
DROP TABLE edge CASCADE;

-- Ranks and counts stay right when the rows far exceed the memory, in a build and in a change.
SET work_mem = '64kB';
SET maintenance_work_mem = '1MB';
CREATE TABLE link (source numeric, target numeric);
CREATE INDEX ON link (source);
INSERT INTO link SELECT i, (i + 1) % 90 FROM generate_series(0, 89) i;
INSERT INTO link SELECT i, i * 7 % 90 FROM generate_series(0, 89, 4) i;
CREATE INCREMENTAL VIEW paths AS
WITH RECURSIVE r AS (TABLE link UNION SELECT r.source, link.target FROM r JOIN link ON link.source = r.target) TABLE r;
CALL checked('DELETE FROM link WHERE source = 8 AND target = 9');
CALL checked('UPDATE link SET target = (target + 10) % 90 WHERE source % 9 = 3');
CALL checked('INSERT INTO link SELECT i, (i + 1) % 90 FROM generate_series(0, 89) i');
CALL checked('DELETE FROM link WHERE source <> 89');
SELECT count(*) FROM paths;

\i sql/include/end.sql
