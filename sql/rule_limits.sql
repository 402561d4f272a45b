-- Queries at the edges of the planner's rules, where a shortcut would give other rows or raise another error.
\i sql/include/begin.sql

CREATE TABLE t (id int PRIMARY KEY, k int, w int, x numeric, name varchar(9));
CREATE TABLE p (k int);
INSERT INTO t VALUES (1, 1, 1, 1.0, 'a'), (2, 2, 1, 1.0, 'b'), (3, 3, 0, NULL, NULL), (4, 3, 1, 0.5, 'c');
INSERT INTO p VALUES (3);
CREATE FUNCTION weigh(numeric[], int, int) RETURNS numeric[] IMMUTABLE RETURN ARRAY[$1[1] + $2 * $3, $1[2] + $3];
CREATE FUNCTION divide(numeric[]) RETURNS numeric IMMUTABLE RETURN $1[1] / $1[2];
CREATE AGGREGATE weighted(int, int) (sfunc = weigh, stype = numeric[], finalfunc = divide, initcond = '{0,0}');

-- The nearest row is found before its rank is tested.
CREATE INCREMENTAL VIEW nearest AS SELECT p.k, rn FROM p, LATERAL (
  SELECT rn FROM (SELECT id, row_number() OVER (ORDER BY id) AS rn FROM t) r WHERE id <= p.k ORDER BY id DESC LIMIT 1) s
WHERE rn <= 2;
CREATE INCREMENTAL VIEW largest AS SELECT id, max(x) OVER (), min(name) OVER () FROM t;
CREATE INCREMENTAL VIEW known AS SELECT id, (array_remove(array_agg(x ORDER BY k), NULL))[1:2] FROM t GROUP BY id;
-- No frame of these has only the row of weight 0.
CREATE INCREMENTAL VIEW moving AS SELECT id, weighted(k, w) OVER (ORDER BY id ROWS 2 PRECEDING) FROM t;
CREATE INCREMENTAL VIEW ahead AS SELECT * FROM (
  SELECT DISTINCT row_number() OVER w AS rn, 10 / sum(w) OVER (w ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING) AS share
  FROM t WINDOW w AS (ORDER BY id)) s WHERE rn <= 2;
CALL checked($$INSERT INTO t VALUES (5, 4, 1, 0.5, 'd')$$);
CALL checked('UPDATE t SET x = 1.00 WHERE x = 1');
CALL checked('DELETE FROM t WHERE id = 1; INSERT INTO p VALUES (2); UPDATE t SET w = 2');
DROP TABLE t, p CASCADE;

-- An inverse function that is right only for the oldest row.
CREATE FUNCTION later(int, int) RETURNS int IMMUTABLE STRICT RETURN $2;
CREATE FUNCTION unchanged(int, int) RETURNS int IMMUTABLE STRICT RETURN $1;
CREATE AGGREGATE latest(int) (sfunc = later, stype = int, msfunc = later, minvfunc = unchanged, mstype = int);
CREATE TABLE t AS SELECT generate_series(1, 2) AS id;
CREATE INCREMENTAL VIEW last_id AS SELECT latest(id) FROM t;
CALL checked('DELETE FROM t WHERE id = 2');
DROP TABLE t CASCADE;

-- Partial aggregates compute nothing for a fact that the query leaves out.
CREATE TABLE project (id int PRIMARY KEY, name text, done bool);
CREATE TABLE task (project int, starts date, ends date);
INSERT INTO project VALUES (1, 'a', true), (2, 'b', false);
INSERT INTO task SELECT 1 + i % 2, '2020-01-01', '2020-01-05' FROM generate_series(1, 400) i;
CREATE INCREMENTAL VIEW days AS
SELECT name, sum(ends - starts) FILTER (WHERE done) FROM task JOIN project ON id = project GROUP BY 1;
CREATE INCREMENTAL VIEW periods AS
SELECT name, daterange(starts, ends), count(*) FROM task JOIN project ON id = project GROUP BY 1, 2;
CALL checked($$INSERT INTO task VALUES (2, '2020-01-01', 'infinity'), (9, '2020-01-01', '2019-01-01')$$);
DROP TABLE project, task CASCADE;

-- A cast is evaluated only where the query evaluates it.
CREATE TABLE note (id int, kind text, body text);
CREATE TABLE price (id int, day date);
INSERT INTO price VALUES (1, '2020-01-01'), (NULL, NULL);
CREATE INCREMENTAL VIEW priced AS
SELECT id FROM note WHERE EXISTS (SELECT FROM price WHERE kind = 'date' AND price.id = note.id AND day <= body::date);
CREATE INCREMENTAL VIEW named AS
SELECT note.id FROM note JOIN price ON body::int IS NOT DISTINCT FROM price.id WHERE kind = 'number';
CALL checked($$INSERT INTO note VALUES (2, 'text', 'abc'), (1, 'date', '2021-01-01'), (3, 'number', '1')$$);
DROP TABLE note, price CASCADE;

-- A local time that is compared as an instant, on the day when summer time ends.
SET TimeZone = 'America/New_York';
CREATE TABLE a (at timestamp, k int);
CREATE TABLE b (at timestamp, k int);
CREATE INCREMENTAL VIEW apart AS SELECT a.at FROM a JOIN b ON a.at::timestamptz + interval '2 hours' <= b.at;
-- No index holds an anonymous record.
CREATE INCREMENTAL VIEW by_records AS SELECT x.n FROM (SELECT ROW(k, k) AS r, count(*) AS n FROM a GROUP BY 1) x
JOIN (SELECT ROW(k, k) AS r FROM b GROUP BY 1) y ON x.r < y.r;
CALL checked($$INSERT INTO b VALUES ('2024-11-03 01:30', 2)$$);
CALL checked($$INSERT INTO a VALUES ('2024-11-03 00:30', 1)$$);
DROP TABLE a, b CASCADE;

-- An extension's operator is not applied to a row that the transaction has corrected, and its index takes any array.
CREATE EXTENSION intarray;
CREATE TABLE a (id int, list int[]);
CREATE TABLE b (id int, n int);
CREATE INCREMENTAL VIEW with_one AS SELECT id FROM a WHERE list && '{1}';
CREATE INCREMENTAL VIEW sharing AS
SELECT a.id FROM a JOIN (SELECT array_agg(n ORDER BY n) AS list FROM b GROUP BY id) b ON a.list && b.list;
CALL checked($$INSERT INTO a VALUES (1, '{1,NULL}'); UPDATE a SET list = '{1}';
  INSERT INTO b SELECT i / 300, 1 + i * 500000 FROM generate_series(0, 3000) i$$);
DROP TABLE a, b CASCADE;

-- The keys of one partition may look different, and its two ends are different rows even if all of them tie.
CREATE TABLE a (k numeric, at int, x int);
INSERT INTO a VALUES (1.0, 1, 1), (1.00, 1, 2);
CREATE INCREMENTAL VIEW spelled AS SELECT DISTINCT k::text, count(*) OVER (PARTITION BY k) FROM a;
CREATE INCREMENTAL VIEW ends AS SELECT DISTINCT first_value(x) OVER w + last_value(x) OVER w AS both_ends FROM a
WINDOW w AS (ORDER BY at ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING);
-- A child table may have NULLs in its parent's primary key, before PostgreSQL 18.
CREATE TABLE b (id int PRIMARY KEY, x int);
CREATE INCREMENTAL VIEW unmatched AS SELECT a.x, b.x AS other FROM a LEFT JOIN b USING (x) WHERE b.id IS NULL;
CREATE TABLE child () INHERITS (b);
SELECT current_setting('server_version_num')::int < 180000 AS may_drop \gset
\set ECHO none
\if :may_drop
ALTER TABLE child ALTER id DROP NOT NULL;
INSERT INTO child VALUES (NULL, 1);
\endif
\set ECHO all
CALL checked('UPDATE a SET x = 5 WHERE x = 2');
DROP TABLE a, b CASCADE;

-- Nothing that can fail is evaluated before its guard, or for a key without rows.
CREATE TABLE a (k int, x int, at timestamp);
CREATE TABLE b (id int PRIMARY KEY, x int, at timestamptz);
INSERT INTO a VALUES (1, 1, '2020-01-01'), (1, 2, NULL);
INSERT INTO b VALUES (1, 1, NULL), (9, 1, NULL);
CREATE INCREMENTAL VIEW guarded AS
SELECT k FROM (SELECT *, min(x) OVER (PARTITION BY k) AS least FROM a) w WHERE x > least AND 10 / x > 1;
CREATE INCREMENTAL VIEW over_quotient AS SELECT k FROM (SELECT DISTINCT k, x FROM a) a JOIN b ON id = k WHERE a.x > 1 / b.x;
CREATE INCREMENTAL VIEW over_code AS SELECT k FROM a JOIN b ON id = k WHERE a.x > ascii(chr(b.x));
CREATE INCREMENTAL VIEW over_sum AS
SELECT k FROM a WHERE x > (SELECT sum(x) FROM b WHERE id = k) AND EXISTS (SELECT FROM b WHERE b.x = 2 / a.x);
CREATE INCREMENTAL VIEW earlier AS SELECT k, id FROM a JOIN b ON a.at < b.at;
CALL checked('UPDATE b SET x = 0 WHERE id = 9');
CALL checked($$INSERT INTO a VALUES (2, 0); INSERT INTO b VALUES (77, 0, '294276-12-31 00:00+00')$$);

\i sql/include/end.sql
