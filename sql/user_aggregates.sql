-- A user's aggregate is maintained with its inverse or its combine function, where that gives the query's result.
\i sql/include/begin.sql
\i sql/include/rows_touched.sql
\i sql/include/groups.sql

CREATE FUNCTION plus(numeric, numeric) RETURNS numeric IMMUTABLE STRICT RETURN $1 + $2;
CREATE FUNCTION minus(numeric, numeric) RETURNS numeric IMMUTABLE STRICT RETURN $1 - $2;
CREATE AGGREGATE total(numeric) (SFUNC = plus, STYPE = numeric, MSFUNC = plus, MINVFUNC = minus, MSTYPE = numeric);
-- Its inverse divides by zero.
CREATE AGGREGATE product(numeric) (SFUNC = numeric_mul, STYPE = numeric, INITCOND = 1,
                                   MSFUNC = numeric_mul, MINVFUNC = numeric_div_trunc, MSTYPE = numeric, MINITCOND = 1);
-- Its inverse returns NULL if it cannot tell.
CREATE FUNCTION unless_top(int, int) RETURNS int IMMUTABLE STRICT RETURN nullif($1, $2);
CREATE AGGREGATE top(int) (SFUNC = int4larger, STYPE = int, MSFUNC = int4larger, MINVFUNC = unless_top, MSTYPE = int);
-- Its inverse is right only for the oldest row.
CREATE FUNCTION push(int[], int) RETURNS int[] IMMUTABLE RETURN $1 || $2;
CREATE FUNCTION shift(int[], int) RETURNS int[] IMMUTABLE RETURN $1[2:];
CREATE FUNCTION sorted(anyarray) RETURNS anyarray LANGUAGE sql IMMUTABLE AS 'SELECT ARRAY(SELECT unnest($1) ORDER BY 1)';
CREATE AGGREGATE queue(int) (SFUNC = push, STYPE = int[], INITCOND = '{}', FINALFUNC = sorted,
                             MSFUNC = push, MINVFUNC = shift, MSTYPE = int[], MINITCOND = '{}', MFINALFUNC = sorted);
-- Its inverse rounds.
CREATE AGGREGATE float_total(float8) (SFUNC = float8pl, STYPE = float8, MSFUNC = float8pl, MINVFUNC = float8mi, MSTYPE = float8);

CREATE AGGREGATE highest(text) (SFUNC = text_larger, STYPE = text, COMBINEFUNC = text_larger);
CREATE AGGREGATE mean(numeric) (SFUNC = numeric_avg_accum, STYPE = internal, FINALFUNC = numeric_avg,
  COMBINEFUNC = numeric_avg_combine, SERIALFUNC = numeric_avg_serialize, DESERIALFUNC = numeric_avg_deserialize);
CREATE TYPE sums AS (weighted bigint, weight bigint);
CREATE FUNCTION weigh(sums, int, int) RETURNS sums IMMUTABLE STRICT RETURN (($1).weighted + $2 * $3, ($1).weight + $3)::sums;
CREATE FUNCTION unite(a sums, b sums) RETURNS sums IMMUTABLE STRICT RETURN (a.weighted + b.weighted, a.weight + b.weight)::sums;
CREATE FUNCTION ratio(sums) RETURNS numeric IMMUTABLE RETURN ($1).weighted::numeric / nullif(($1).weight, 0);
CREATE AGGREGATE weighted(int, int) (SFUNC = weigh, STYPE = sums, INITCOND = '(0,0)', COMBINEFUNC = unite, FINALFUNC = ratio);
-- Its parts would each add the initial state.
CREATE AGGREGATE from_100(int) (SFUNC = int4pl, STYPE = int, INITCOND = 100, COMBINEFUNC = int4pl);
-- Its state stays NULL after a 5, which a strict combine function would skip.
CREATE FUNCTION unless_5(int, int) RETURNS int IMMUTABLE STRICT RETURN $1 + nullif($2, 5);
CREATE AGGREGATE spoilt(int) (SFUNC = unless_5, STYPE = int, INITCOND = 0, COMBINEFUNC = int4pl);

CREATE AGGREGATE bag(anycompatible) (SFUNC = array_append, STYPE = anycompatiblearray, INITCOND = '{}');
CREATE AGGREGATE unstorable(numeric) (SFUNC = numeric_avg_accum, STYPE = internal, FINALFUNC = numeric_avg);

CALL measure('SELECT g, total(at) FROM event GROUP BY g');
CALL measure('SELECT site, highest(name) FROM event GROUP BY site');
CALL measure('SELECT mean(at) FILTER (WHERE few > 0), count(*) FROM event');
CALL measure('SELECT g, weighted(few, 2), percentile_disc(0.5) WITHIN GROUP (ORDER BY at) FROM event GROUP BY g');
CALL measure('SELECT g, float_total(at) FROM event GROUP BY g');
SET ivm.disabled_rules = 'user_aggregates';
CALL measure('SELECT g, total(at) FROM event GROUP BY g');
RESET ivm.disabled_rules;

CREATE INDEX ON item (g);
CREATE MATERIALIZED VIEW inverses USING incremental AS
SELECT g, total(trim_scale(amount)), product(n - 1), top(n) FILTER (WHERE tag IS NULL), queue(n), float_total(n)
FROM item GROUP BY ROLLUP (g);
CREATE MATERIALIZED VIEW combined USING incremental AS
SELECT g, highest(word), mean(trim_scale(amount)), weighted(n, g) FILTER (WHERE x > 1), from_100(n), spoilt(n), min(x)
FROM item GROUP BY ROLLUP (g);
CREATE MATERIALIZED VIEW others USING incremental AS
SELECT id, (SELECT sorted(bag(word)) FROM item WHERE g = o.n), (SELECT from_100(n) FROM item WHERE n < o.g),
       (SELECT unstorable(n) FROM item WHERE g = o.g)
FROM item o;
CALL churn(30);
DROP MATERIALIZED VIEW combined, others;
CALL checked('INSERT INTO item (id, g, n) VALUES (90, 1, 2000000000)');
DROP MATERIALIZED VIEW inverses;

CREATE MATERIALIZED VIEW v USING incremental AS SELECT g, total(n), highest(word), float_total(n) FROM item GROUP BY g;
CALL show_cost('v');
DROP MATERIALIZED VIEW v;
SET client_min_messages = notice;
CREATE MATERIALIZED VIEW v USING incremental AS SELECT float_total(n) FROM item;
SET client_min_messages = warning;
DROP MATERIALIZED VIEW v;

-- A state that was stored for other functions is not used.
CREATE MATERIALIZED VIEW v USING incremental AS SELECT g, total(n), weighted(n, 1) FROM item GROUP BY g;
CREATE OR REPLACE FUNCTION ratio(sums) RETURNS numeric IMMUTABLE RETURN ($1).weighted;
CREATE OR REPLACE FUNCTION minus(numeric, numeric) RETURNS numeric VOLATILE STRICT RETURN 0;
CALL checked('DELETE FROM item WHERE id % 3 = 0');
CREATE OR REPLACE AGGREGATE total(numeric) (SFUNC = numeric_larger, STYPE = numeric, COMBINEFUNC = numeric_larger);
CALL checked('DELETE FROM item WHERE id % 3 = 1');

\i sql/include/end.sql
