-- When maintenance raises an error, the error names the view and the whole transaction fails.
\i sql/include/begin.sql

CREATE TABLE share (id int, part int, whole int);
CREATE TABLE journal (line text);
INSERT INTO share VALUES (1, 1, 2), (2, 1, 4);
CREATE INCREMENTAL VIEW counted AS SELECT count(*) FROM share;
CREATE INCREMENTAL VIEW percent AS SELECT id, 100 * part / whole AS value FROM share;

BEGIN;
INSERT INTO journal VALUES ('must not survive');
INSERT INTO share VALUES (3, 1, 0);
COMMIT;
\echo :SQLSTATE
SELECT (SELECT count(*) FROM journal) AS journal, (SELECT count(*) FROM share) AS share, count FROM counted;
BEGIN;
UPDATE share SET whole = 0;
PREPARE TRANSACTION 'doomed';
SELECT gid FROM pg_prepared_xacts;

-- The view's query is evaluated only for the rows as they are at commit.
BEGIN;
INSERT INTO share VALUES (3, 1, 0);
UPDATE share SET whole = 5 WHERE id = 3;
COMMIT;
TABLE percent ORDER BY id;

-- A unique index on the view is a constraint, and it too is checked only against the final state.
CREATE UNIQUE INDEX one_each ON percent (value);
INSERT INTO share VALUES (4, 2, 4);
\echo :SQLSTATE
CALL checked($$UPDATE share SET whole = 6 - whole WHERE id IN (1, 2)$$);

-- A new row of one table is never paired with an old row of the other. Here either pair would divide by zero.
CREATE TABLE low (k int, x int);
CREATE TABLE high (k int, x int);
INSERT INTO low VALUES (1, 1);
INSERT INTO high VALUES (1, 2);
CREATE INCREMENTAL VIEW gap AS SELECT 12 / (high.x - low.x) AS slope FROM low JOIN high USING (k);
CREATE INCREMENTAL VIEW outer_gap AS SELECT low.x FROM low LEFT JOIN high ON low.k = high.k AND 12 / (high.x - low.x) > 0;
CALL checked($$UPDATE low SET x = 2; UPDATE high SET x = 1$$);

-- A scalar subquery that gets a second row.
CREATE INCREMENTAL VIEW looked_up AS SELECT k, (SELECT x FROM high WHERE high.k = low.k) FROM low;
INSERT INTO high VALUES (1, 9);
\echo :SQLSTATE
CALL checked($$INSERT INTO high VALUES (7, 1), (7, 2)$$);

-- If the query raises an error when the view is created, no view is left behind.
CREATE INCREMENTAL VIEW stillborn AS SELECT 1 / (x - 2) FROM low;
SELECT to_regclass('stillborn');

\i sql/include/end.sql
