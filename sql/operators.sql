-- A view uses the operators, functions and casts that its query chose, whatever its text would mean.
\i sql/include/begin.sql

CREATE EXTENSION citext;
CREATE EXTENSION hstore;
CREATE TABLE t (id int, a citext, b citext, h hstore, j hstore);
CREATE TABLE u (a citext, n int);

-- The server prints no operator for these.
CREATE INCREMENTAL VIEW unprinted AS
SELECT id, a IS DISTINCT FROM b AS differ, NULLIF(a, b) AS other, CASE a WHEN b THEN 'same' WHEN 'X' THEN 'x' END AS kind,
  (id, a) < (id, b) AS before, (a, id) >= (b, id) AS after, (id, a) IS NOT DISTINCT FROM (id, b) AS alike,
  h IS DISTINCT FROM j AS stores_differ, NULLIF(h, j) AS store
FROM t;
CREATE INCREMENTAL VIEW printed AS
SELECT id, a IN ('BOB', 'y') AS listed, a IN (b, 'y') AS among, a BETWEEN b AND b AS within,
  lower(GREATEST(a, 'B')) AS greatest, '/*[0*/ $1 "' || a AS "/*]*/"
FROM t;
CREATE INCREMENTAL VIEW joined AS SELECT id, n FROM t LEFT JOIN u USING (a);
CREATE INCREMENTAL VIEW loosely_joined AS SELECT id, n FROM t JOIN u ON NULLIF(t.b, 'none') IS NOT DISTINCT FROM u.a;
CREATE INCREMENTAL VIEW subqueries AS
SELECT id, (id, a) <= (SELECT 1, min(a) FROM u) AS first, (id, a) > ANY (SELECT n, a FROM u) AS later,
  (id, b) NOT IN (SELECT n, a FROM u) AS missing, a IS DISTINCT FROM (SELECT max(a) FROM u) AS not_last
FROM t;
CREATE INCREMENTAL VIEW grouped AS
SELECT a IS DISTINCT FROM b AS differ, count(NULLIF(a, b)) AS others, count(DISTINCT a) AS names,
  count(DISTINCT a ORDER BY a USING OPERATOR(pg_catalog.<)) AS spellings,
  string_agg(id::text, ',' ORDER BY NULLIF(a, b), id) FILTER (WHERE a IS DISTINCT FROM 'x') AS ids
FROM t GROUP BY 1;
CREATE INCREMENTAL VIEW sets AS
SELECT id, skeys(NULLIF(h, j)), e.value, x.same
FROM t, each(NULLIF(h, j)) e, generate_series(1, CASE a WHEN b THEN 1 ELSE 2 END) g, COALESCE(a IS DISTINCT FROM b) x(same);
CALL checked($$INSERT INTO t VALUES (1, 'Bob', 'bob', 'a=>1', 'a=>1'), (2, 'x', 'Y', 'a=>1', 'a=>2'),
  (3, NULL, NULL, NULL, NULL), (4, 'BOB', 'Bob', 'b=>2', NULL)$$);
CALL checked($$INSERT INTO u VALUES ('bOB', 1), (NULL, 2), ('y', 2)$$);
SELECT * FROM unprinted ORDER BY id;
SELECT * FROM grouped ORDER BY differ;
SELECT * FROM loosely_joined ORDER BY id;
CALL checked('DELETE FROM t WHERE id = 1; DELETE FROM u WHERE n = 2');

-- ivm.explain shows the expressions as the server prints them, and its advice can be followed.
CREATE INCREMENTAL VIEW by_expression AS SELECT id, n FROM t JOIN u ON NULLIF(t.b, 'none') = u.a;
SELECT DISTINCT substring(line FROM 'NULLIF\(\w+, [^)]*\)') ~ '^NULLIF\(\w+, ''none''::test.citext\)$' AS readable
FROM regexp_split_to_table(ivm.explain('by_expression', verbose => true), '\n') line WHERE line ~ 'SELECT.*NULLIF|/\*';
SELECT trim(line) FROM regexp_split_to_table(ivm.explain('by_expression'), '\n') line WHERE line ~ 'Condition';
SELECT line FROM regexp_split_to_table(ivm.explain('by_expression'), '\n') line WHERE line ~ 'CREATE INDEX';
DROP TABLE t, u CASCADE;

-- Named, default and variadic arguments.
CREATE TABLE t (g int, x int);
CREATE FUNCTION nth(val anyelement, n int DEFAULT 1) RETURNS anyelement
  LANGUAGE internal WINDOW IMMUTABLE STRICT AS 'window_nth_value';
CREATE FUNCTION add_all(total int, VARIADIC more int[]) RETURNS int IMMUTABLE RETURN total + more[1] + cardinality(more);
CREATE AGGREGATE total(VARIADIC int[]) (SFUNC = add_all, STYPE = int, INITCOND = 0);
CREATE AGGREGATE tally(*) (SFUNC = int8inc, STYPE = bigint, INITCOND = 0);
CREATE FUNCTION minus(a int, b int DEFAULT 1) RETURNS int IMMUTABLE RETURN a - b;
CREATE INCREMENTAL VIEW windows AS
SELECT g, x, nth(n := 2, val := x) OVER w AS second, nth(val := minus(b := x, a := g)) OVER w AS first,
  total(x, g) FILTER (WHERE x > 1) OVER w, tally(*) OVER w
FROM t WINDOW w AS (PARTITION BY g ORDER BY x);
CREATE INCREMENTAL VIEW totals AS SELECT total(x, g), total(VARIADIC ARRAY[x]) AS spread, tally(*) FROM t;
INSERT INTO t VALUES (1, 1), (1, 2), (1, 3), (2, 5), (2, 6);
DELETE FROM t WHERE x = 6;
SELECT * FROM windows ORDER BY g, x;
TABLE totals;
SELECT * FROM ivm.verify('windows');

-- An overload or a cast that comes later does not change the view, and does not make a call ambiguous.
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE m (id int, mood mood);
CREATE FUNCTION kind(anyelement) RETURNS text IMMUTABLE LANGUAGE sql AS $$SELECT 'any'$$;
CREATE FUNCTION twice(int) RETURNS int IMMUTABLE RETURN 2 * $1;
CREATE FUNCTION keep(anyelement, anyelement) RETURNS anyelement IMMUTABLE STRICT LANGUAGE sql AS 'SELECT LEAST($1, $2)';
CREATE AGGREGATE pick(anyelement) (SFUNC = keep, STYPE = anyelement);
CREATE INCREMENTAL VIEW early AS SELECT kind(id), twice(id), mood::text, pick(id) OVER (PARTITION BY mood) FROM m;
CREATE INCREMENTAL VIEW picked AS SELECT mood, pick(id) FROM m GROUP BY mood;
CREATE FUNCTION kind(int) RETURNS text IMMUTABLE RETURN 'integer';
CREATE FUNCTION twice(int, int DEFAULT 0) RETURNS int IMMUTABLE RETURN 0;
CREATE AGGREGATE pick(int) (SFUNC = int4larger, STYPE = int);
CREATE FUNCTION shout(mood) RETURNS text IMMUTABLE RETURN 'LOUD';
CREATE CAST (mood AS text) WITH FUNCTION shout;
\connect
SET client_min_messages = warning;
SET search_path = test;
INSERT INTO m VALUES (1, 'glad'), (2, 'glad');
SELECT * FROM early ORDER BY twice;
TABLE picked;
SELECT * FROM ivm.verify('early');

\i sql/include/end.sql
