-- WITH RECURSIVE: UNION by deleting and rederiving, and UNION ALL by counting.
\i sql/include/begin.sql

CREATE TABLE root (node int);
CREATE TABLE edge (source int, target int);
CREATE TABLE closed (node int);
INSERT INTO root VALUES (1);
INSERT INTO edge VALUES (1, 2), (2, 3), (3, 4), (4, 2), (4, 5);
CREATE INCREMENTAL VIEW reached AS
WITH RECURSIVE r (node) AS (TABLE root UNION SELECT target FROM r JOIN edge ON source = node) TABLE r;
CREATE INCREMENTAL VIEW closure AS
WITH RECURSIVE c AS (TABLE edge UNION SELECT c.source, e.target FROM c JOIN edge e ON e.source = c.target) TABLE c;
CREATE INCREMENTAL VIEW open_roads AS
WITH RECURSIVE r (node) AS (
  TABLE root
  UNION SELECT target FROM r JOIN edge ON source = node WHERE NOT EXISTS (SELECT FROM closed WHERE closed.node = target))
SELECT count(*) FROM r;
CREATE INCREMENTAL VIEW unreached AS SELECT target FROM edge EXCEPT TABLE reached;
CREATE INCREMENTAL VIEW paths AS
WITH RECURSIVE p (node) AS (TABLE root UNION ALL SELECT target FROM p JOIN edge ON source = node)
CYCLE node SET looped USING path
SELECT node, looped, path::text FROM p;
CREATE INCREMENTAL VIEW correlated AS
SELECT node, (
  WITH RECURSIVE r (n) AS (SELECT node UNION SELECT target FROM r JOIN edge ON source = n) SELECT count(*) FROM r)
FROM root;

-- The cycle 2, 3, 4 must not hold itself up.
CALL checked($$DELETE FROM edge WHERE source = 1$$);
TABLE reached;
CALL checked($$INSERT INTO edge VALUES (1, 2), (1, 4)$$);
-- Node 2 is now reached only the long way round.
CALL checked($$DELETE FROM edge WHERE (source, target) = (1, 2)$$);
TABLE reached ORDER BY node;
CALL checked($$INSERT INTO closed VALUES (2)$$);
CALL checked($$DELETE FROM closed; UPDATE edge SET target = 3 WHERE source = 1; INSERT INTO edge VALUES (5, 5), (5, NULL)$$);
CALL checked($$UPDATE root SET node = 5$$);
CALL checked($$DELETE FROM root$$);
DROP TABLE root, edge CASCADE;

-- A wheel is needed along two paths, and a spoke along each of those.
CREATE TABLE contains (whole text, part text, quantity int);
INSERT INTO contains VALUES ('cart', 'front', 1), ('cart', 'rear', 1), ('front', 'wheel', 2), ('rear', 'wheel', 2);
CREATE INCREMENTAL VIEW exploded AS
WITH RECURSIVE e (part, quantity) AS (
  SELECT 'cart', 1 UNION ALL SELECT c.part, e.quantity * c.quantity FROM e JOIN contains c ON c.whole = e.part)
TABLE e;
CREATE INCREMENTAL VIEW searched AS
WITH RECURSIVE e (part) AS (SELECT 'cart' UNION ALL SELECT c.part FROM e JOIN contains c ON c.whole = e.part)
SEARCH DEPTH FIRST BY part SET place
SELECT part, rank() OVER (ORDER BY place) FROM e;
CALL checked($$INSERT INTO contains VALUES ('wheel', 'spoke', 8)$$);
TABLE exploded ORDER BY part;
CALL checked($$DELETE FROM contains WHERE part = 'rear'$$);
-- An edge turns round: the old and the new one together would be a cycle.
CALL checked($$
  UPDATE contains SET whole = part, part = whole WHERE part = 'spoke';
  UPDATE contains SET part = 'spoke' WHERE whole = 'front'$$);
TABLE exploded ORDER BY part;

\i sql/include/end.sql
