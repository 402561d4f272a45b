-- ivm.assess reports all that would refuse or slow down a view, and creates nothing.
\i sql/include/begin.sql

CREATE TABLE shop (id int PRIMARY KEY, region text, opened date);
CREATE TABLE sale (id int PRIMARY KEY, shop_id int, amount numeric, day date);
-- Prints the findings, and warns unless CREATE agrees with them.
CREATE FUNCTION findings(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
  refused boolean := EXISTS (SELECT FROM ivm.assess(query) WHERE kind = 'refusal');
BEGIN
  RETURN QUERY SELECT format(E'%s | %s | %s\n  %s', kind, object, message, remedy) FROM ivm.assess(query);
  BEGIN
    EXECUTE 'CREATE MATERIALIZED VIEW attempt USING incremental AS ' || query;
    DROP MATERIALIZED VIEW attempt;
    IF refused THEN RAISE WARNING 'but CREATE succeeds'; END IF;
  EXCEPTION WHEN OTHERS THEN
    IF NOT refused THEN RAISE WARNING 'but CREATE fails: %', SQLERRM; END IF;
  END;
END $$;
\pset format unaligned
\pset tuples_only

-- Nothing to report.
SELECT findings('SELECT shop_id, sum(amount) FROM sale GROUP BY 1;');
SELECT findings('values (1) -- no table');
SELECT findings('WITH RECURSIVE r(n) AS (SELECT id FROM shop UNION SELECT n + 1 FROM r WHERE n < 9) TABLE r');
SELECT findings('WITH RECURSIVE r(n) AS (
  SELECT id FROM sale WHERE day > current_date - 7 UNION SELECT n + 1 FROM r WHERE n < 9) TABLE r');

-- Costs. The remedy of a missing index can be run as it is.
SELECT findings('SELECT region, cume_dist() OVER (ORDER BY amount) FROM sale JOIN shop ON shop.id = shop_id');
SELECT findings('SELECT sale.id FROM sale JOIN shop ON day - opened < 7');
-- A key that no index can hold is stored, so there is nothing to report.
SELECT findings($$SELECT sale.id FROM sale JOIN shop ON shop.id = to_char(day, 'DD')::int$$);
SELECT findings('SELECT sale.id FROM sale JOIN shop ON shop.id = (SELECT max(n) FROM generate_series(1, shop_id) n)');
-- Without that rule CREATE says what it scans, and an index leaves out the keys that it cannot hold.
SET ivm.disabled_rules = stored_join_keys;
SET client_min_messages = notice;
CREATE INCREMENTAL VIEW by_text AS SELECT sale.id FROM sale JOIN shop ON shop.id = to_char(amount, '99')::int;
SET client_min_messages = warning;
DROP INCREMENTAL VIEW by_text;
SELECT findings($$SELECT sale.id FROM sale JOIN shop ON region = to_char(day, 'DD') AND shop.id = shop_id$$);
RESET ivm.disabled_rules;
SELECT remedy FROM ivm.assess('SELECT region, amount FROM sale JOIN shop ON shop.id = shop_id') WHERE kind = 'index' \gexec
SELECT findings('SELECT region, amount FROM sale JOIN shop ON shop.id = shop_id');

-- The clock is no refusal.
SELECT findings('SELECT id FROM sale WHERE day > current_date - 7');
SELECT findings('SELECT cume_dist() OVER (ORDER BY amount) FROM sale WHERE day = current_date');
SELECT findings('SELECT id FROM sale ORDER BY amount / extract(epoch FROM now() - day) LIMIT 3');

-- Every refusal at once, each with the innermost plain view that holds it, and the costs too.
CREATE FUNCTION rate(date) RETURNS numeric STABLE LANGUAGE plpgsql AS $$BEGIN RAISE 'it ran'; END$$;
CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY);
CREATE VIEW lucky AS SELECT id, random() AS r FROM scratch;
CREATE VIEW located AS SELECT lucky.id, sale.ctid AS place FROM lucky JOIN sale USING (id);
SELECT findings($$
  SELECT random() + random() AS r, rate(opened), current_user, clock_timestamp(), cume_dist() OVER (ORDER BY region)
  FROM located JOIN shop TABLESAMPLE SYSTEM (5) USING (id) WHERE id IN (SELECT id FROM sale FOR UPDATE)$$);
SELECT findings($$
  SELECT percentile_disc((SELECT 0.5::float8 FROM shop)) WITHIN GROUP (ORDER BY id), max(id::regclass::text),
    sum(count(*)) OVER (ROWS (SELECT max(id) FROM shop) PRECEDING)
  FROM sale, pg_class GROUP BY shop_id$$);
-- An SQL function is assessed by its body.
CREATE FUNCTION noisy(x numeric) RETURNS float8 RETURN x * random();
CREATE FUNCTION sold_on(d date) RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM sale WHERE day = d';
SELECT findings('SELECT noisy(id), sold_on(opened) FROM shop');
SET ivm.trusted_functions = 'rate';
SELECT findings('SELECT rate(day) FROM sale');
RESET ivm.trusted_functions;

-- What the server refuses in any materialized view, and what ivm checks only when it fills one.
CREATE TEMP VIEW fleeting AS TABLE shop;
CREATE TABLE parted (id int) PARTITION BY LIST (id);
CREATE UNLOGGED TABLE part PARTITION OF parted DEFAULT;
CREATE INCREMENTAL VIEW unfilled AS TABLE shop WITH NO DATA;
CREATE INCREMENTAL VIEW filled AS TABLE sale;
SELECT findings('SELECT id, id FROM sale');
SELECT findings('SELECT ROW(id, day) FROM sale');
SET ivm.max_views_per_table = 1;
SELECT findings('SELECT id FROM fleeting UNION ALL TABLE parted UNION ALL SELECT id FROM unfilled UNION ALL SELECT id FROM sale');
RESET ivm.max_views_per_table;
DROP VIEW fleeting;
-- A limit on the query's size.
SELECT findings('SELECT random(), id FROM ' || repeat('(SELECT id FROM ', 101) || 'sale' || repeat(') s', 101));

-- Privileges and row security.
CREATE ROLE regress_assessor;
CREATE SCHEMA closed;
CREATE TABLE closed.secret (id int);
CREATE VIEW regions AS SELECT id, region FROM shop;
CREATE FUNCTION twice(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 2 * $1; END';
REVOKE EXECUTE ON FUNCTION twice FROM PUBLIC;
GRANT SELECT (id) ON sale TO regress_assessor;
ALTER TABLE sale ENABLE ROW LEVEL SECURITY;
SET ROLE regress_assessor;
SELECT findings('TABLE closed.secret');
SELECT findings('SELECT twice(id), region, amount FROM sale JOIN regions USING (id)');
RESET ROLE;
ALTER TABLE sale DISABLE ROW LEVEL SECURITY;
GRANT TRIGGER ON sale TO regress_assessor;
SET ROLE regress_assessor;
SELECT findings('SELECT id FROM sale');
RESET ROLE;
DROP SCHEMA closed CASCADE;
DROP OWNED BY regress_assessor;
DROP ROLE regress_assessor;

-- It needs no transaction ID, and keeps no lock.
CREATE MATERIALIZED VIEW best AS SELECT region, max(amount) FROM sale JOIN shop ON shop.id = shop_id GROUP BY 1;
SELECT pg_get_viewdef('best') AS definition \gset
BEGIN READ ONLY;
SELECT kind, object FROM ivm.assess(:'definition');
SELECT pg_current_xact_id_if_assigned(), count(*) FROM pg_locks WHERE relation IN ('sale'::regclass, 'shop'::regclass);
COMMIT;

-- Anything but one SELECT is an error.
SELECT ivm.assess('');
SELECT ivm.assess('TABLE sale; TABLE shop');
SELECT ivm.assess('DELETE FROM sale');
SELECT ivm.assess('SELECT id INTO copy FROM sale UNION SELECT 1');
SELECT ivm.assess('WITH gone AS (DELETE FROM sale RETURNING id) TABLE gone');
SELECT ivm.assess('SELECT id, price FROM sale');

\i sql/include/end.sql
