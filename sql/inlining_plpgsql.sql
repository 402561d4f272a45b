-- PL/pgSQL functions that only wrap a query, which are inlined. test/operations/test_inlining_plpgsql.py has the DDL.
\i sql/include/begin.sql

CREATE TABLE rate (currency text PRIMARY KEY, spare int, factor numeric(6, 2));
ALTER TABLE rate DROP spare;
CREATE TABLE price (id int PRIMARY KEY, currency text, amount numeric);
INSERT INTO rate VALUES ('usd', 0.9), ('chf', 1.15);
INSERT INTO price VALUES (1, 'usd', 10.55), (2, 'gbp', 20), (3, 'chf', 30.5), (4, NULL, NULL);

CREATE PROCEDURE define(head text, body text) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('CREATE OR REPLACE FUNCTION %s LANGUAGE plpgsql AS %L', head, body);
END $$;
CREATE PROCEDURE make(name text, query text) LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
  EXECUTE format('CREATE MATERIALIZED VIEW %I USING incremental AS %s', name, query);
END $$;
-- Changes both tables, and drops the views.
CREATE PROCEDURE churn() LANGUAGE plpgsql AS $$
BEGIN
  CALL checked('INSERT INTO rate VALUES (''gbp'', 1.2); UPDATE rate SET factor = factor * 2');
  CALL checked('INSERT INTO price VALUES (9, ''usd'', 5); UPDATE price SET amount = amount + 1');
  CALL checked('DELETE FROM rate WHERE currency = ''gbp''; UPDATE rate SET factor = factor / 2;
                DELETE FROM price WHERE id = 9; UPDATE price SET amount = amount - 1');
  EXECUTE (SELECT 'DROP MATERIALIZED VIEW ' || string_agg(view::text, ', ') FROM incremental_views);
END $$;

-- RETURN and the initialisers convert as an assignment does, or else through text.
CALL define('rounded(n numeric) RETURNS int', 'begin return n; end');
CALL define('parsed(int) RETURNS int', $$BEGIN RETURN $1 || '0'; END$$);
CALL define('tenths(n numeric) RETURNS text', $$
  DECLARE a numeric(5, 1) := n; b CONSTANT int = a * 10; d date DEFAULT '2020-01-31'; never timestamptz := NULL; e text;
  BEGIN RETURN concat_ws('/', a, b, d + b, never, e); END$$);
CALL define('hidden(n int) RETURNS int', $$
  <<outermost>> DECLARE given ALIAS FOR $1; n int := given * 10;
  BEGIN DECLARE n int := outermost.n * 10; BEGIN RETURN hidden.n + outermost.n + n; END; END$$);
CALL define('either(a anyelement, b anyelement) RETURNS anyelement', 'DECLARE c a%TYPE := b; BEGIN RETURN coalesce(a, c); END');
CALL define('or_zero(n numeric) RETURNS numeric STRICT', 'BEGIN RETURN coalesce(n, 0); END');
CALL define('before_z(t text) RETURNS bool', $$DECLARE u text := t; BEGIN RETURN u < 'Z'; END$$);
CALL define('in_c(t text) RETURNS text', $$DECLARE u text COLLATE "C" := t; BEGIN RETURN upper(u); END$$);
CALL define('elapsed(since date) RETURNS bool IMMUTABLE', 'BEGIN RETURN since < now(); END');
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CALL define('checked_id(int) RETURNS positive', 'BEGIN RETURN $1; END');
CALL make('scalars', $$SELECT id, rounded(amount), parsed(id), tenths(amount), hidden(id), either(currency, '-') AS a,
  either(amount, 0.0) AS b, or_zero(amount), before_z(currency COLLATE "C"), in_c(currency), checked_id(id),
  elapsed('2020-01-01') FROM price$$);
SELECT * FROM scalars ORDER BY id;
CALL fails($$INSERT INTO price VALUES (-1); SELECT * FROM scalars$$);
CALL churn();

-- Those conversions survive inside another cast, as do the implicit ones of an SQL function and of an argument.
CALL define('short(t text) RETURNS text', 'DECLARE s varchar(3) := t; BEGIN RETURN s; END');
CALL define('truth(n int) RETURNS bool', 'BEGIN RETURN n % 2; END');
CREATE FUNCTION sql_rounded(n numeric) RETURNS int LANGUAGE sql AS 'SELECT n';
CREATE FUNCTION printed(at timestamp) RETURNS text LANGUAGE sql AS 'SELECT at::text';
CALL make('casts', $$SELECT id, rounded(amount) + 0.0 AS a, sql_rounded(amount) + 0.0 AS b, short(currency),
  printed(date '2020-01-01' + id), NOT truth(id) AS even FROM price$$);
SELECT * FROM casts ORDER BY id;
CALL fails($$INSERT INTO price VALUES (5, 'euro'); SELECT * FROM casts$$);
CALL churn();

-- SELECT INTO takes the first row, or NULL.
CALL define('factor_of(c text) RETURNS numeric', $$
  DECLARE f numeric(4, 1) := 7; BEGIN SELECT factor INTO f FROM rate WHERE currency = c; RETURN f; END$$);
CALL define('next_above(OUT name text, n numeric)', $$
  BEGIN SELECT currency FROM rate WHERE factor * 20 > $2 ORDER BY factor INTO name; END$$);
CALL define('plus_rates(n numeric) RETURNS int', $$
  DECLARE least_rate numeric := (SELECT min(factor) FROM rate);
  BEGIN SELECT sum(factor) + n INTO n FROM rate WHERE factor > least_rate; RETURN coalesce(n, -1); END$$);
CALL make('lookups', 'SELECT id, factor_of(currency), next_above(amount), plus_rates(amount) FROM price');
CALL make('grouped', 'SELECT currency, plus_rates(sum(amount)) FROM price GROUP BY ROLLUP (currency)');
SELECT * FROM lookups ORDER BY id;
CALL churn();

-- RETURN QUERY. An output column is a variable too, which is NULL.
CALL define('above(n numeric) RETURNS TABLE (code text, scaled numeric)', $$
  DECLARE bound int := n / 20; unused date := current_date;
  BEGIN RETURN QUERY SELECT currency, factor * n FROM rate WHERE factor >= bound AND code IS NULL ORDER BY 1; RETURN; END$$);
CALL define('by_column(n numeric) RETURNS TABLE (currency text, factor numeric)', $$
  #variable_conflict use_column
  BEGIN RETURN QUERY SELECT currency, factor FROM rate; END$$);
CALL define('by_variable(currency text) RETURNS TABLE (factor numeric) STRICT', $$
  #variable_conflict use_variable
  BEGIN RETURN QUERY SELECT coalesce(factor, -r.factor) FROM rate r WHERE r.currency IS DISTINCT FROM currency; END$$);
CALL define('rates() RETURNS SETOF rate', '<<whole>> BEGIN RETURN QUERY TABLE rate; END');
CALL define('records() RETURNS SETOF record', 'BEGIN RETURN QUERY TABLE rate; END');
CALL make('in_list', 'SELECT id, (above(amount)).* FROM price');
CALL make('two_calls', 'SELECT id, (above(amount)).code, (above(amount * 2)).scaled FROM price');
CALL make('filtered', 'SELECT id, (above(amount)).* FROM price WHERE id > 1');
CALL make('no_table', 'SELECT DISTINCT (rates()).factor + 1 AS more, (rates()).currency ORDER BY 2');
-- Only the calls that cannot move into FROM collect their rows in arrays.
SELECT view, ivm.explain(view) ~ 'array_agg' AS collects FROM incremental_views ORDER BY view::text;
CALL make('in_from', 'SELECT id, a.* FROM price, above(amount) WITH ORDINALITY a');
CALL make('columns', 'SELECT * FROM by_column(1)');
CALL make('variables', 'SELECT id, by_variable(currency) FROM price');
CALL make('whole', 'SELECT * FROM rates() UNION ALL SELECT * FROM records() AS (c text, f numeric)');
SELECT * FROM variables ORDER BY 1, 2;
CALL churn();

-- All else stays a call.
CREATE PROCEDURE refused(result text, body text) LANGUAGE plpgsql AS $$
BEGIN
  CALL define('f(n int) RETURNS ' || result, body);
  RAISE INFO '%', (SELECT string_agg(message, '; ') FROM ivm.assess('SELECT f(id) FROM price') WHERE kind = 'refusal');
  DROP FUNCTION f;
END $$;
CALL refused('int', 'BEGIN RETURN 1 / n; EXCEPTION WHEN OTHERS THEN RETURN 0; END');
CALL refused('int', 'BEGIN IF n > 0 THEN RETURN 1; END IF; RETURN 0; END');
CALL refused('int', 'BEGIN n := n + 1; RETURN n; END');
CALL refused('int', 'BEGIN END');
CALL refused('SETOF int', 'BEGIN RETURN QUERY SELECT 1; RETURN QUERY SELECT 2; END');
CALL refused('SETOF int', $$BEGIN RETURN QUERY EXECUTE 'SELECT 1'; END$$);
CALL refused('SETOF int', 'BEGIN RETURN QUERY DELETE FROM price RETURNING id; END');
CALL refused('SETOF bigint', 'BEGIN RETURN QUERY SELECT n; END');
CALL refused('SETOF rate', 'BEGIN RETURN QUERY SELECT rate FROM rate; END');
CALL refused('SETOF int', 'DECLARE k int := 1; BEGIN RETURN QUERY SELECT 1 FROM rate GROUP BY ROLLUP (k); END');
CALL refused('TABLE (factor numeric)', 'BEGIN RETURN QUERY SELECT factor FROM rate; END');
CALL refused('bool', 'BEGIN SELECT 1 INTO n FROM rate; RETURN found; END');
CALL refused('int', 'BEGIN SELECT 1 INTO STRICT n FROM rate; RETURN n; END');
CALL refused('int', 'DECLARE r record; BEGIN SELECT 1 AS x INTO r; RETURN r.x; END');
CALL refused('int', 'DECLARE k int NOT NULL := n; BEGIN RETURN 1; END');
CALL refused('int', 'DECLARE k positive := n; BEGIN RETURN 1; END');
CALL refused('int', 'DECLARE k float := random(); BEGIN RETURN 1; END');
CALL refused('int', 'BEGIN RETURN factor FROM rate; END');
CALL refused('int', 'BEGIN RETURN (SELECT max(factor) FROM rate); END');
CALL refused('rate', $$BEGIN RETURN ROW('usd'::text, n); END$$);
CALL refused('date', $$BEGIN RETURN 'today'; END$$);
CALL refused('int', 'BEGIN RETURN f(n - 1); END');

-- A function that stays a call on the strength of its label or of trust gets a warning if it plainly is not pure.
CALL define('aged(n int) RETURNS int IMMUTABLE', 'BEGIN n := n + extract(year FROM NOW ()); RETURN n; END');
CALL define('counted(n int) RETURNS int', 'BEGIN n := count(*) FROM Test."rate"; RETURN n; END');
CALL define('pure(rate date) RETURNS int IMMUTABLE', $$
  BEGIN -- now() FROM price
    IF rate IS DISTINCT FROM rate THEN RAISE 'current_date'; END IF;
    RETURN extract(day FROM rate);
  END$$);
SET ivm.trusted_functions = counted;
CALL make('v', $$SELECT aged(id), counted(id), pure('2020-01-01') FROM price$$);
RESET ivm.trusted_functions;

\i sql/include/end.sql
