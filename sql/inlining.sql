-- SQL-language functions in a view's query, which are inlined. test/operations/test_inlining.py has the DDL.
\i sql/include/begin.sql

CREATE TABLE rate (currency text PRIMARY KEY, spare int, factor numeric(6, 2));
ALTER TABLE rate DROP spare;
CREATE TABLE price (id int PRIMARY KEY, shop int, currency text, amount numeric);
CREATE TABLE tag (price int, name text);
INSERT INTO rate VALUES ('usd', 0.9), ('chf', 1.1);
INSERT INTO price VALUES (1, 1, 'usd', 10), (2, 1, 'gbp', 20), (3, 2, 'chf', 30), (4, 2, NULL, NULL);
INSERT INTO tag VALUES (1, 'b'), (1, 'a'), (3, 'c');

CREATE PROCEDURE make(name text, query text) LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
  EXECUTE format('CREATE MATERIALIZED VIEW %I USING incremental AS %s', name, query);
END $$;
CREATE PROCEDURE refused(query text) LANGUAGE sql AS
  $$ CALL fails('CREATE MATERIALIZED VIEW v USING incremental AS ' || query) $$;
-- Changes every table, and leaves each with the rows that it had.
CREATE PROCEDURE churn() LANGUAGE plpgsql AS $$
BEGIN
  CALL checked('INSERT INTO rate VALUES (''gbp'', 1.2); UPDATE rate SET factor = factor * 2');
  CALL checked('INSERT INTO tag VALUES (2, ''z''), (1, ''A''), (9, ''y''); DELETE FROM tag WHERE price = 3');
  CALL checked('INSERT INTO price VALUES (9, 3, ''usd'', 5); UPDATE price SET amount = amount + 1');
  CALL checked('DELETE FROM rate WHERE currency = ''gbp''; UPDATE rate SET factor = factor / 2;
                DELETE FROM tag WHERE name NOT IN (''a'', ''b''); INSERT INTO tag VALUES (3, ''c'');
                DELETE FROM price WHERE id = 9; UPDATE price SET amount = amount - 1');
END $$;
CREATE PROCEDURE drop_views() LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE (SELECT 'DROP MATERIALIZED VIEW ' || string_agg(view::text, ', ') FROM incremental_views);
END $$;

-- Scalar results.
CREATE FUNCTION dear(amount numeric) RETURNS bool STRICT LANGUAGE sql AS 'SELECT amount > 15';
CREATE FUNCTION or_zero(numeric) RETURNS numeric STRICT RETURN coalesce($1, 0);
CREATE FUNCTION in_euros(c text, amount numeric DEFAULT 1) RETURNS numeric STABLE LANGUAGE sql
  AS 'SELECT amount * factor FROM rate WHERE currency = c';
CREATE FUNCTION first_tag(p int) RETURNS varchar LANGUAGE sql
  BEGIN ATOMIC SELECT name FROM tag WHERE price = p ORDER BY name COLLATE "C"; END;
CREATE FUNCTION nth_tag(p int, n int) RETURNS text LANGUAGE sql
  AS 'SELECT name FROM tag WHERE price = p ORDER BY ascii(name) LIMIT 2 * n OFFSET n';
CREATE FUNCTION tags(p bigint) RETURNS int STRICT LANGUAGE sql AS 'SELECT count(*) FROM tag WHERE price = p OR p IS NULL';
CREATE FUNCTION tagged(int) RETURNS bool RETURN EXISTS (SELECT FROM tag WHERE price = $1);
CREATE FUNCTION mislabelled(text) RETURNS numeric IMMUTABLE LANGUAGE sql AS 'SELECT in_euros($1)';
CREATE FUNCTION lowest() RETURNS numeric LANGUAGE sql AS
  'WITH r AS (TABLE rate) SELECT factor FROM r UNION SELECT 1 ORDER BY 1';
CREATE DOMAIN positive AS numeric NOT NULL CHECK (VALUE > 0);
CREATE FUNCTION checked_rate(c text) RETURNS positive STRICT LANGUAGE sql AS
  'SELECT coalesce(max(factor), 1) FROM rate WHERE currency = c';
CALL make('bare', 'SELECT id, or_zero(amount), dear(amount) AS d FROM price WHERE dear(amount) IS NOT FALSE');
CALL make('lookup', 'SELECT id, in_euros(currency, amount) FROM price');
CALL make('first_row', 'SELECT id, first_tag(id), nth_tag(id, shop - 1), lowest() FROM price');
CALL make('strict', 'SELECT id, tags(nullif(id, 2)), checked_rate(currency) FROM price');
CALL make('condition', 'SELECT id FROM price WHERE tagged(id) AND tagged(id / 2 * 2 + 1)');
CALL make('corrected', 'SELECT id, mislabelled(currency) FROM price');
CALL churn();
-- A lookup by a key needs no LIMIT, and a strict comparison no CASE.
CALL make('plain', 'SELECT id FROM price WHERE dear(amount)');
SELECT view, strategy FROM ivm.views WHERE view IN ('lookup'::regclass, 'first_row'::regclass) ORDER BY 1;
SELECT count(*) FILTER (WHERE line ~ 'amount > ') > 0 AS compares, count(*) FILTER (WHERE line ~ 'CASE') AS cases
FROM ivm.explain('plain') e (line);
-- Without the key there may be a second row, which the function ignores.
BEGIN;
ALTER TABLE rate DROP CONSTRAINT rate_pkey;
INSERT INTO rate VALUES ('usd', 0.9);
COMMIT;
TABLE lookup ORDER BY id;
DELETE FROM rate WHERE ctid = (SELECT max(ctid) FROM rate WHERE currency = 'usd');
ALTER TABLE rate ADD PRIMARY KEY (currency);
CALL drop_views();

-- Arguments.
CREATE FUNCTION total(VARIADIC c text[] DEFAULT '{usd}') RETURNS numeric LANGUAGE sql
  AS 'SELECT sum(factor) FROM rate WHERE currency = ANY (c)';
CREATE FUNCTION if_tagged(p int, value anyelement) RETURNS anyelement LANGUAGE sql
  AS 'SELECT value FROM tag WHERE price = p';
CREATE FUNCTION weighted(n numeric) RETURNS numeric LANGUAGE sql AS 'SELECT sum(factor * n) FROM rate';
CREATE FUNCTION worth(p price) RETURNS numeric STRICT LANGUAGE sql AS 'SELECT in_euros(p.currency, p.amount)';
CREATE FUNCTION scaled(n numeric, by numeric DEFAULT lowest()) RETURNS numeric IMMUTABLE LANGUAGE plpgsql
  AS 'BEGIN LOOP RETURN n * by; END LOOP; END';
CREATE FUNCTION same(int) RETURNS int RETURN $1;
CALL make('named', 'SELECT id, in_euros(amount => amount, c => currency) AS a, in_euros(currency) AS b FROM price');
CALL make('variadic', 'SELECT id, total(currency, ''chf'') AS a, total() AS b FROM price');
CALL make('polymorphic', 'SELECT if_tagged(id, amount) AS a, if_tagged(id, currency) AS b, worth(price) FROM price');
CALL make('aggregates', 'SELECT shop, weighted(sum(amount)), sum(worth(price)) FROM price GROUP BY shop
                         HAVING weighted(count(*)) > 3');
CALL make('grouped', 'SELECT tags(id / 2), count(*) FROM price GROUP BY id / 2');
CALL make('keys', 'SELECT tags(id), tags(id) + 1 AS next, count(*) FROM price GROUP BY tags(id) HAVING tags(id) < 3');
CALL make('sets', 'SELECT shop, same(shop), count(*) FROM price GROUP BY GROUPING SETS (shop, same(shop))');
CALL make('windows', 'SELECT id, weighted(sum(amount) OVER (PARTITION BY shop)), dear(rank() OVER (ORDER BY id)) FROM price');
CALL make('subqueries', 'SELECT id, in_euros((SELECT min(currency) FROM rate), tags(id)) FROM price');
CALL make('expanded', 'SELECT id, tags(generate_series(1, id)) FROM price');
CALL make('defaults', 'SELECT id, scaled(amount) FROM price');
CALL churn();
CALL drop_views();

-- Rows and sets.
CREATE FUNCTION rate_of(c text) RETURNS rate LANGUAGE sql AS 'SELECT * FROM rate WHERE currency = c';
CREATE FUNCTION span(p int, OUT low text, OUT high text) LANGUAGE sql
  AS 'SELECT min(name), max(name) FROM tag WHERE price = p';
CREATE FUNCTION tags_of(p int) RETURNS SETOF text STRICT LANGUAGE sql
  AS 'SELECT name FROM tag WHERE price = p OR p IS NULL ORDER BY ascii(name) DESC';
CREATE FUNCTION above(numeric) RETURNS SETOF rate LANGUAGE sql AS 'SELECT * FROM rate WHERE factor * 15 > $1';
CREATE FUNCTION whole() RETURNS SETOF rate LANGUAGE sql AS 'SELECT r FROM rate r';
CREATE FUNCTION sums(s int) RETURNS TABLE (currency text, total float8) LANGUAGE sql
  AS 'SELECT currency, sum(amount) FROM price WHERE shop = s GROUP BY 1';
CREATE FUNCTION anything() RETURNS SETOF record LANGUAGE sql AS 'SELECT price, name FROM tag';
CREATE FUNCTION pairs(p int) RETURNS SETOF text[] LANGUAGE sql AS 'SELECT ARRAY[name, name] FROM tag WHERE price = p';
CALL make('composite', 'SELECT id, rate_of(currency), (rate_of(currency)).factor, to_jsonb(span(id)) FROM price');
CALL make('one_row', 'SELECT id, r.*, s.*, n FROM price p, rate_of(p.currency) r, span(id) s, tags(id) n');
CALL make('lateral', 'SELECT id, t FROM price LEFT JOIN tags_of(nullif(id, 2)) t ON true');
CALL make('ordinality', 'SELECT id, t.* FROM price, tags_of(id) WITH ORDINALITY t (name, n)');
CALL make('whole_rows', 'SELECT id, a, a.factor, to_jsonb(s) FROM price, above(amount) a, sums(shop) s');
CALL make('one_column', 'SELECT * FROM whole()');
CALL make('definitions', 'SELECT * FROM anything() AS (id bigint, name text)');
CALL make('select_list', 'SELECT id, tags_of(id), generate_series(1, 2) FROM price');
CALL make('select_rows', 'SELECT id, (above(amount)).* FROM price');
CALL make('select_records', 'SELECT id, (sums(shop)).* FROM price');
CALL make('select_arrays', 'SELECT id, pairs(id) FROM price');
CALL churn();
CALL drop_views();

-- An argument that happens to equal a key of the body's grouping sets is not that key.
-- PostgreSQL 18 confuses them itself in a custom plan, where the arguments are constants.
CREATE FUNCTION rolled(a int, b int) RETURNS TABLE (x int, y int, z int, n bigint) LANGUAGE sql
  SET plan_cache_mode = force_generic_plan
  AS 'SELECT a, price + a, b, count(*) FROM tag GROUP BY price, ROLLUP (price + 1, b)';
CALL make('equal_keys', 'SELECT id, r.* FROM price, rolled(id, id) r UNION ALL SELECT 0, * FROM rolled(1, 2)');
CALL churn();
CALL drop_views();

-- An argument is evaluated only for the rows that reach the call.
CALL make('guarded', $$SELECT name, CASE WHEN name ~ '^[0-9]+$' THEN tags(name::int) END FROM tag$$);
CALL checked('INSERT INTO tag VALUES (4, ''1''), (4, ''x'')');
CALL checked('DELETE FROM tag WHERE price = 4');
CALL drop_views();

-- ivm.verify knows that a body leaves the order of its rows open. The server sorts these again, and not stably.
CREATE TABLE item AS SELECT n AS id, n * 7 % 3 AS g FROM generate_series(10, 99) n;
CREATE FUNCTION firsts() RETURNS SETOF item LANGUAGE sql
  AS 'SELECT DISTINCT ON (g) * FROM (SELECT * FROM item ORDER BY id DESC) s';
CALL make('first_items', 'SELECT * FROM firsts()');
SELECT rows_of('TABLE first_items') <> rows_of('SELECT * FROM firsts()') AS differs, count(*) AS reported
FROM ivm.verify('first_items');
CALL drop_views();

-- Operators, casts, plain views, collations and SET clauses.
CREATE OPERATOR @@@ (FUNCTION = in_euros, LEFTARG = text, RIGHTARG = numeric);
CREATE CAST (price AS numeric) WITH FUNCTION worth;
CREATE VIEW worths AS SELECT shop, p::numeric AS worth FROM price p;
CREATE FUNCTION shop_worth(s int) RETURNS numeric LANGUAGE sql AS 'SELECT sum(worth) FROM worths WHERE shop = s';
CREATE FUNCTION before(a text, b text) RETURNS bool LANGUAGE sql AS 'SELECT a < b';
CREATE FUNCTION pinned(c text) RETURNS numeric SECURITY DEFINER SET search_path = '' SET work_mem = '1MB'
  SET TimeZone = 'UTC' LANGUAGE sql AS 'SELECT factor FROM test.rate WHERE currency = c';
CALL make('operator', 'SELECT id, currency @@@ amount AS worth, pinned(currency) FROM price');
CALL make('nested', 'SELECT id, shop_worth(shop) FROM price');
CALL make('collated', 'SELECT name, before(name COLLATE "C", ''B''), first_tag(price) COLLATE "POSIX" FROM tag');
CALL churn();
CALL drop_views();

-- The clock, in a body, behind a wrong label, and in a default argument.
CREATE TABLE bill (id int PRIMARY KEY, due date);
CREATE INDEX ON bill (due);
CREATE FUNCTION late(due date) RETURNS bool STRICT LANGUAGE sql AS 'SELECT due < current_date - 7';
CREATE FUNCTION days_left(due date) RETURNS int IMMUTABLE RETURN due - current_date;
CREATE FUNCTION overdue(due date, today date DEFAULT current_date) RETURNS bool IMMUTABLE LANGUAGE plpgsql
  AS 'BEGIN RETURN due < today; END';
CREATE FUNCTION old_style(due date) RETURNS bool IMMUTABLE RETURN due < 'now'::text::date;
CALL make('past_bills', 'SELECT id FROM bill WHERE old_style(due)');
CALL make('late_bills', 'SELECT id FROM bill WHERE late(due)');
CALL make('left_days', 'SELECT id, days_left(due) FROM bill');
CALL make('overdue_bills', 'SELECT id FROM bill WHERE overdue(due)');
CALL checked('INSERT INTO bill VALUES (1, current_date - 30), (2, current_date - 3), (3, current_date + 3), (4, NULL)');
SELECT view, EXISTS (SELECT FROM ivm.explain(view) e (line) WHERE line ~* 'Clock values') AS reads_clock
FROM incremental_views ORDER BY view;
CALL drop_views();

-- What cannot be inlined, and what is refused inside a body.
CREATE FUNCTION writes(int) RETURNS int LANGUAGE sql AS 'INSERT INTO tag VALUES ($1) RETURNING price';
CREATE FUNCTION twice(int) RETURNS int LANGUAGE sql AS 'SELECT 1; SELECT 2';
CREATE FUNCTION depth(n int) RETURNS int LANGUAGE sql AS 'SELECT CASE WHEN n > 0 THEN depth(n - 1) END';
CREATE FUNCTION zoned(timestamptz) RETURNS date SET TimeZone = 'Asia/Tokyo' LANGUAGE sql AS 'SELECT $1::date';
CREATE FUNCTION dice(int) RETURNS float8 LANGUAGE sql AS 'SELECT $1 * random()';
CREATE FUNCTION frozen(date) RETURNS bool LANGUAGE sql AS $$ SELECT $1 < 'Today' $$;
CREATE FUNCTION catalog(int) RETURNS name LANGUAGE sql AS 'SELECT relname FROM pg_class WHERE relnatts = $1';
CREATE FUNCTION elsewhere(numeric) RETURNS numeric SET search_path = public LANGUAGE sql AS 'SELECT test.scaled($1, 2)';
CREATE TEMP TABLE scratch (n int);
CREATE FUNCTION scratched() RETURNS int LANGUAGE sql AS 'SELECT n FROM scratch';
CREATE FUNCTION doubled(int) RETURNS int RETURN $1 + $1;
CREATE FUNCTION nothing() RETURNS record LANGUAGE sql AS 'SELECT FROM tag';
CALL refused('SELECT nothing()::text');
CALL refused('SELECT tags_of(generate_series(1, id)) FROM price');
CALL refused('SELECT writes(id) FROM price');
CALL refused('SELECT twice(id) FROM price');
CALL refused('SELECT depth(id) FROM price');
CALL refused('SELECT zoned(to_timestamp(id)) FROM price');
CALL refused('SELECT elsewhere(id) FROM price');
CALL refused('SELECT * FROM ROWS FROM (tags_of(1), tags_of(2)) f (a, b)');
CALL refused('SELECT dice(id) FROM price');
CALL refused('SELECT frozen(date ''2020-01-01'' + id) FROM price');
CALL refused('SELECT catalog(id) FROM price');
CALL refused('SELECT scratched()');
CALL refused('SELECT ' || repeat('doubled(', 40) || 'id' || repeat(')', 40) || ' FROM price');
DROP TABLE scratch;
CALL refused('SELECT scratched()');

\i sql/include/end.sql
