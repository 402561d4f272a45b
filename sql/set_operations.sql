-- Set operations follow the number of copies on each side, and take NULLs as equal.
\i sql/include/begin.sql

CREATE TABLE a (x int);
CREATE TABLE b (x bigint);
CREATE INCREMENTAL VIEW union_set AS TABLE a UNION TABLE b;
CREATE INCREMENTAL VIEW union_all AS TABLE a UNION ALL TABLE b;
CREATE INCREMENTAL VIEW intersect_set AS TABLE a INTERSECT TABLE b;
CREATE INCREMENTAL VIEW intersect_all AS TABLE a INTERSECT ALL TABLE b;
CREATE INCREMENTAL VIEW except_set AS TABLE a EXCEPT TABLE b;
CREATE INCREMENTAL VIEW except_all AS TABLE a EXCEPT ALL TABLE b;
CREATE INCREMENTAL VIEW nested AS (TABLE a EXCEPT TABLE b) UNION ALL (TABLE b EXCEPT ALL (TABLE a UNION VALUES (2)));

CALL checked($$INSERT INTO a VALUES (1), (1), (1), (NULL)$$);
CALL checked($$INSERT INTO b VALUES (1), (NULL), (NULL), (2)$$);
TABLE except_all;
CALL checked($$INSERT INTO b VALUES (1)$$);
TABLE intersect_all ORDER BY x;
-- The difference goes below zero, and must come back from there.
CALL checked($$INSERT INTO b VALUES (1), (1), (1)$$);
CALL checked($$INSERT INTO a VALUES (1)$$);
CALL checked($$WITH moved AS (DELETE FROM b WHERE x = 1 RETURNING x) INSERT INTO a TABLE moved$$);
CALL checked($$DELETE FROM a$$);

\i sql/include/end.sql
