-- An endless recursion fails at a limit, which rolls its transaction back.
\i sql/include/begin.sql

CREATE TABLE edge (source int, target int);
INSERT INTO edge VALUES (1, 2), (2, 3);
CREATE INCREMENTAL VIEW walk AS
WITH RECURSIVE w (node) AS (SELECT 1 UNION ALL SELECT target FROM w JOIN edge ON source = node) TABLE w;
SHOW ivm.max_recursion_depth;
SHOW ivm.max_recursion_rows;

SET ivm.max_recursion_depth = 20;
BEGIN;
INSERT INTO edge VALUES (3, 4);
INSERT INTO edge VALUES (3, 1);
COMMIT;
\echo :SQLSTATE
SELECT (SELECT count(*) FROM edge) AS edges, count(*) AS walked FROM walk;

-- The depth counts from the root, not from the change.
CALL checked($$INSERT INTO edge SELECT i, i + 1 FROM generate_series(3, 17) i$$);
INSERT INTO edge SELECT i, i + 1 FROM generate_series(18, 24) i;
DELETE FROM edge WHERE source > 2;

-- Two loops double the rows in each iteration.
SET ivm.max_recursion_rows = 100;
INSERT INTO edge VALUES (3, 3), (3, 3);
\echo :SQLSTATE
DROP INCREMENTAL VIEW walk;

-- UNION is endless too if it counts its steps, at a write and at creation.
CREATE INCREMENTAL VIEW distance AS
WITH RECURSIVE d (node, steps) AS (SELECT 1, 0 UNION SELECT target, steps + 1 FROM d JOIN edge ON source = node) TABLE d;
INSERT INTO edge VALUES (3, 1);
INSERT INTO edge SELECT 3, i FROM generate_series(100, 300) i;
CALL checked($$INSERT INTO edge VALUES (3, 4)$$);
CREATE INCREMENTAL VIEW endless AS
WITH RECURSIVE n (i) AS (SELECT source FROM edge UNION ALL SELECT i + 1 FROM n) TABLE n;

\i sql/include/end.sql
