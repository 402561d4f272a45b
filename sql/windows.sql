-- Window functions.
\i sql/include/begin.sql

CREATE TABLE lap (runner text, number int, seconds int);
INSERT INTO lap VALUES ('ann', 1, 60), ('ann', 2, 62), ('ann', 3, 60), ('bo', 1, 70), (NULL, 1, 80);
CREATE INCREMENTAL VIEW ranks AS
SELECT runner, number, rank() OVER w, dense_rank() OVER w FROM lap WINDOW w AS (PARTITION BY runner ORDER BY seconds);
CREATE INCREMENTAL VIEW frames AS
SELECT runner, lag(seconds) OVER w, sum(seconds) OVER (w ROWS 1 PRECEDING),
  count(*) FILTER (WHERE seconds > 60) OVER (w RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW)
FROM lap WINDOW w AS (PARTITION BY runner ORDER BY number);
CREATE INCREMENTAL VIEW two_partitionings AS
SELECT min(seconds) OVER (PARTITION BY runner), max(seconds) OVER (PARTITION BY number) FROM lap;
CREATE INCREMENTAL VIEW over_groups AS SELECT runner, rank() OVER (ORDER BY sum(seconds)) FROM lap GROUP BY runner;
CREATE INCREMENTAL VIEW fastest AS SELECT runner, number FROM ranks WHERE rank = 1;

CALL checked($$INSERT INTO lap VALUES ('ann', 4, 59)$$);
SELECT * FROM ranks WHERE runner = 'ann' ORDER BY number;
CALL checked($$INSERT INTO lap VALUES (NULL, 2, 81)$$);
CALL checked($$UPDATE lap SET runner = 'bo' WHERE runner = 'ann' AND number > 2$$);
CALL checked($$DELETE FROM lap WHERE runner = 'ann' OR runner IS NULL$$);
CALL checked($$DELETE FROM lap$$);

\i sql/include/end.sql
