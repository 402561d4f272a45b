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

\i sql/include/end.sql
