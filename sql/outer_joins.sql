-- A padded row leaves with the first match, and returns when the last one goes.
\i sql/include/begin.sql

CREATE TABLE l (k int, x int);
CREATE TABLE r (k int, y int);
CREATE TABLE far (y int, z int);
INSERT INTO l VALUES (1, 10), (1, 10), (2, 20), (NULL, 30);
CREATE INCREMENTAL VIEW lefts AS SELECT x, y FROM l LEFT JOIN r USING (k);
CREATE INCREMENTAL VIEW rights AS SELECT x, y FROM l RIGHT JOIN r ON l.k = r.k AND x > 10;
CREATE INCREMENTAL VIEW fulls AS SELECT k, x, y FROM l FULL JOIN r USING (k);
CREATE INCREMENTAL VIEW theta AS SELECT x, y FROM l LEFT JOIN r ON l.k < r.k OR y = x;
CREATE INCREMENTAL VIEW unmatched AS SELECT x FROM l LEFT JOIN r USING (k) WHERE r.k IS NULL;
CREATE INCREMENTAL VIEW constant AS SELECT x, seen FROM l LEFT JOIN (SELECT k, 'yes' AS seen FROM r) q USING (k);
CREATE INCREMENTAL VIEW nested AS SELECT x, z FROM l LEFT JOIN (r FULL JOIN far USING (y)) USING (k);
CREATE INCREMENTAL VIEW chained AS SELECT x, z FROM l LEFT JOIN r USING (k) LEFT JOIN far ON far.y = coalesce(r.y, 0);
CREATE INCREMENTAL VIEW counted AS SELECT l.k, count(y) FROM l LEFT JOIN r USING (k) GROUP BY l.k;

CALL checked($$INSERT INTO r VALUES (1, 5), (1, 6), (3, 7), (NULL, 30)$$);
TABLE fulls ORDER BY k, x, y;
CALL checked($$INSERT INTO far VALUES (5, 50), (0, 0)$$);
CALL checked($$DELETE FROM r WHERE y = 5$$);
CALL checked($$UPDATE r SET k = 2 WHERE y = 6$$);
TABLE lefts ORDER BY x, y;
-- Both sides at once: a pair arrives, a pair moves, and a match is replaced.
CALL checked($$INSERT INTO l VALUES (4, 40); INSERT INTO r VALUES (4, 5)$$);
CALL checked($$UPDATE l SET k = 3 WHERE k = 4; UPDATE r SET k = 3 WHERE k = 4; UPDATE r SET y = 8 WHERE y = 6$$);
CALL checked($$DELETE FROM l$$);

\i sql/include/end.sql
