-- Subqueries of every kind, in every clause.
\i sql/include/begin.sql

CREATE TABLE o (k int, x int);
CREATE TABLE i (k int, y int);
INSERT INTO o VALUES (1, 1), (1, 1), (2, 5), (NULL, 9);
CREATE INCREMENTAL VIEW semi AS SELECT x FROM o WHERE EXISTS (SELECT FROM i WHERE i.k = o.k);
CREATE INCREMENTAL VIEW anti AS SELECT x FROM o WHERE NOT EXISTS (SELECT FROM i WHERE i.k = o.k);
CREATE INCREMENTAL VIEW not_in AS SELECT x FROM o WHERE k NOT IN (SELECT k FROM i);
CREATE INCREMENTAL VIEW three_valued AS
SELECT x, k IN (SELECT k FROM i) AS member, x > ALL (SELECT y FROM i) AS top, (k, x) = ANY (TABLE i) AS pair FROM o;
CREATE INCREMENTAL VIEW under_or AS SELECT x FROM o WHERE x = 9 OR x < ANY (SELECT y FROM i WHERE i.k = o.k);
CREATE INCREMENTAL VIEW counted AS SELECT x, (SELECT count(*) FROM i WHERE i.k = o.k) FROM o;
CREATE INCREMENTAL VIEW unequal AS SELECT x, ARRAY(SELECT y FROM i WHERE y > x ORDER BY y) FROM o;
CREATE INCREMENTAL VIEW above_average AS SELECT k FROM o GROUP BY k HAVING sum(x) > (SELECT avg(y) FROM i);
CREATE INCREMENTAL VIEW two_levels AS
SELECT x FROM o WHERE EXISTS (SELECT FROM i WHERE i.k = o.k AND NOT EXISTS (SELECT FROM i j WHERE j.y = i.y + o.x));
CREATE INCREMENTAL VIEW lateral_top AS
SELECT x, y FROM o LEFT JOIN LATERAL (SELECT y FROM i WHERE i.k = o.k ORDER BY y DESC LIMIT 1) top ON true;
-- Only the keys of outer rows that pass the filter have a group.
CREATE INCREMENTAL VIEW narrowed AS
SELECT x, y FROM o JOIN i USING (k) WHERE x < 6 AND y >= (SELECT avg(y) FROM i j WHERE j.k = o.k);

-- Even NULL is not in an empty set.
TABLE not_in ORDER BY x;
CALL checked($$INSERT INTO i VALUES (1, 1), (1, 2)$$);
TABLE not_in ORDER BY x;
-- One NULL makes NOT IN unknown for every row.
CALL checked($$INSERT INTO i VALUES (NULL, NULL)$$);
TABLE not_in;
TABLE three_valued ORDER BY x;
CALL checked($$DELETE FROM i WHERE y = 2 OR k IS NULL$$);
CALL checked($$UPDATE i SET k = 2, y = 7; INSERT INTO o VALUES (2, 6); DELETE FROM o WHERE k IS NULL$$);
TABLE counted ORDER BY x;
CALL checked($$UPDATE o SET x = 6 WHERE k = 2$$);
CALL checked($$INSERT INTO i VALUES (2, 1); UPDATE o SET x = 0$$);
TABLE narrowed;
CALL checked($$DELETE FROM i$$);

-- A branch of CASE guards the conditions of a subquery in it.
CREATE TABLE divisor (n int);
CREATE TABLE quotient (n int);
INSERT INTO divisor VALUES (0), (3);
INSERT INTO quotient VALUES (1), (2);
CREATE INCREMENTAL VIEW guarded_condition AS
SELECT n, CASE WHEN n <> 0 THEN (SELECT count(*) FROM quotient WHERE quotient.n = 6 / divisor.n) END FROM divisor;
CALL checked('INSERT INTO divisor VALUES (0), (6); INSERT INTO quotient VALUES (2)');

\i sql/include/end.sql
