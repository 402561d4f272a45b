-- Filters, projections and inner joins, with duplicates and NULLs.
\i sql/include/begin.sql

CREATE TABLE r (a int, b int);
CREATE TABLE s (b int, c int);
CREATE TABLE t (c int, d int);
CREATE TABLE u (d int, e int);
CREATE VIEW positive AS SELECT * FROM r WHERE a > 0;
CREATE INCREMENTAL VIEW filtered AS SELECT b, a % 2 AS odd FROM positive;
CREATE INCREMENTAL VIEW equi AS SELECT a, c FROM r JOIN s USING (b);
CREATE INCREMENTAL VIEW null_safe AS SELECT a, c FROM r JOIN s ON r.b IS NOT DISTINCT FROM s.b;
CREATE INCREMENTAL VIEW theta AS SELECT a, c FROM r JOIN s ON r.b < s.b;
CREATE INCREMENTAL VIEW self AS WITH x AS (TABLE r) SELECT x.a, y.b FROM x JOIN x y ON x.b = y.a;
CREATE INCREMENTAL VIEW chain AS SELECT a, e FROM r NATURAL JOIN s NATURAL JOIN t NATURAL JOIN u;
CREATE INCREMENTAL VIEW expanded AS
SELECT a, n, sign FROM r, generate_series(1, b) n, (VALUES ('+'), ('-')) signs (sign);

CALL checked($$INSERT INTO r VALUES (1, 1), (1, 1), (2, 1), (3, NULL), (-1, 2)$$);
CALL checked($$INSERT INTO s VALUES (1, 5), (2, 6), (NULL, 7); INSERT INTO t VALUES (5, 8); INSERT INTO u VALUES (8, 9)$$);
TABLE chain ORDER BY 1;
CALL checked($$DELETE FROM r WHERE ctid = (SELECT min(ctid) FROM r WHERE a = 1)$$);
CALL checked($$UPDATE r SET b = b + 1; UPDATE s SET b = b + 1, c = c + 1; UPDATE t SET c = 6, d = 0; UPDATE u SET d = 0$$);
CALL checked($$UPDATE s SET b = 4 WHERE b IS NULL$$);
CALL checked($$DELETE FROM r; DELETE FROM s; DELETE FROM t; DELETE FROM u$$);

\i sql/include/end.sql
