-- ivm.verify where it has less to go by: with an order that the server need not keep, with writes that are not
-- committed, and above a view that is answered from its query.
\i sql/include/begin.sql

CREATE TABLE item (id int PRIMARY KEY, g int, tier int, word text);
INSERT INTO item SELECT n, n * 7 % 3, n % 2, 'w' || n FROM generate_series(10, 99) n;
CREATE VIEW sorted AS SELECT * FROM item ORDER BY id DESC;
-- For each view: whether it differs from a fresh run of its query, and how many rows ivm.verify reports.
CREATE VIEW verdicts AS
SELECT view, rows_of('TABLE ' || view) <> rows_of(pg_get_viewdef(view)) AS differs,
       (SELECT count(*) FROM ivm.verify(view)) AS reported
FROM incremental_views ORDER BY view::text COLLATE "C";

-- The server sorts these rows again, and its sort is not stable. The view keeps the inherited order.
CREATE INCREMENTAL VIEW grouped AS SELECT g, array_agg(id), string_agg(word, ',') FROM sorted GROUP BY g;
CREATE INCREMENTAL VIEW firsts AS SELECT DISTINCT ON (g) g, id FROM sorted;
CREATE INCREMENTAL VIEW numbered AS SELECT id, row_number() OVER (PARTITION BY g) FROM sorted;
CREATE INCREMENTAL VIEW expanded AS
  SELECT g, json_agg(CASE WHEN id % 4 > 0 THEN ARRAY[part] END), string_agg(part, repeat('-', id % 5))
  FROM item, unnest(ARRAY[word, 'x']) part GROUP BY g;
SET enable_hashagg = off;
TABLE verdicts;
RESET enable_hashagg;
DROP MATERIALIZED VIEW grouped, firsts, numbered, expanded;

-- This function stands in for a plan that does not mean what its query does. It changes one word the first time that
-- it sees it, which is when ivm.verify runs the query.
CREATE SEQUENCE calls;
CREATE FUNCTION skewed(word text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  IF word <> 'w42' OR current_setting('test.skew', true) IS DISTINCT FROM 'on' THEN RETURN word; END IF;
  RETURN CASE nextval('test.calls') WHEN 1 THEN current_setting('test.word') ELSE word END;
END $$;
CREATE FUNCTION reported_if_query_has(view regclass, word text) RETURNS bigint LANGUAGE sql AS $$
  SELECT setval('calls', 1, false), set_config('test.skew', 'on', true), set_config('test.word', word, true);
  SELECT count(*) FROM ivm.verify(view);
$$;
CREATE INCREMENTAL VIEW parts AS
  SELECT id, string_agg(skewed(part), ' ') FROM item, unnest(ARRAY[word, 'x']) part GROUP BY id;
CREATE INCREMENTAL VIEW mixed AS
  SELECT g, md5(string_agg(skewed(part), ' ' ORDER BY part, id)), array_agg(part)
  FROM item, unnest(ARRAY[word, 'x']) part GROUP BY g;
CREATE INCREMENTAL VIEW latest AS
  SELECT id, skewed(word), (SELECT string_agg(tier::text, '') FROM sorted s, unnest('{1}'::int[]) WHERE s.id = i.id),
         lag(id) OVER (ORDER BY id)
  FROM item i ORDER BY id LIMIT 40;
CREATE INCREMENTAL VIEW tied AS SELECT g, array_agg(skewed(word)) FROM item GROUP BY g;
SELECT view, reported_if_query_has(view, 'w42') AS same, reported_if_query_has(view, 'w43') > 0 AS other
FROM incremental_views ORDER BY view::text COLLATE "C";
DROP MATERIALIZED VIEW parts, mixed, latest, tied;

-- An aggregate of the user's is not run on a single row, which this one cannot take.
CREATE FUNCTION mean_step(int[]) RETURNS numeric IMMUTABLE LANGUAGE sql AS
  'SELECT ($1[cardinality($1)] - $1[1])::numeric / (cardinality($1) - 1)';
CREATE FUNCTION append_int(int[], int) RETURNS int[] IMMUTABLE LANGUAGE sql AS 'SELECT $1 || $2';
CREATE AGGREGATE slope(int) (SFUNC = append_int, STYPE = int[], FINALFUNC = mean_step);
CREATE INCREMENTAL VIEW slopes AS SELECT g, slope(id) FROM item GROUP BY g;
CREATE INCREMENTAL VIEW lists AS SELECT g, array_agg(id) AS ids FROM item GROUP BY g;
CREATE INCREMENTAL VIEW above AS SELECT g, ids[1] FROM lists;
CREATE INCREMENTAL VIEW top AS
  SELECT * FROM (SELECT id, word, row_number() OVER (PARTITION BY g ORDER BY tier) AS rn FROM item) r WHERE rn <= 3;
CREATE INDEX item_order ON item (md5(id::text));
CLUSTER item USING item_order;
TABLE verdicts;

-- Before 16, a read under SERIALIZABLE runs the query of the view beneath, which may choose another order.
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT * FROM ivm.verify('above');
ROLLBACK;

-- Right views, with a few pending writes, with many, and with some that were rolled back.
BEGIN;
UPDATE item SET word = 'new' WHERE id = 30;
SELECT view FROM verdicts WHERE reported > 0;
SAVEPOINT many;
INSERT INTO item SELECT n, n % 3, 5, 'more' FROM generate_series(100, 1200) n;
SELECT view FROM verdicts WHERE reported > 0;
ROLLBACK TO many;
DELETE FROM item WHERE id < 20;
SELECT view FROM verdicts WHERE reported > 0;
ROLLBACK;

-- Wrong views, in the same transactions.
CREATE PROCEDURE damage(view regclass, change text) LANGUAGE plpgsql AS $$
BEGIN
  UPDATE pg_class SET relkind = 'r', relhasrules = false WHERE oid = view;
  EXECUTE format('UPDATE %s SET %s', view, change);
  UPDATE pg_class SET relkind = 'm', relhasrules = true WHERE oid = view;
END $$;
CALL damage('top', $$word = 'wrong' WHERE rn = 2 AND id % 3 = 1$$);
CALL damage('above', 'ids = 1000 WHERE g = 1');
BEGIN;
UPDATE item SET word = 'new' WHERE id = 30;
SELECT view, reported FROM verdicts WHERE reported > 0;
INSERT INTO item SELECT n, n % 3, 5, 'more' FROM generate_series(100, 5200) n;
SELECT view, reported FROM verdicts WHERE reported > 0;
-- A rebuild would wait for such a lock, while it holds one that this transaction's commit needs.
SELECT count(*) AS locks_on_backing_tables
FROM pg_locks JOIN pg_class c ON c.oid = relation
WHERE pid = pg_backend_pid() AND relam = (SELECT oid FROM pg_am WHERE amname = 'ivm_part');
ROLLBACK;
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT count(*) FROM ivm.verify('above');
ROLLBACK;

-- No snapshot shows the table as it was before these commands, so verify says what it has left out.
SET client_min_messages = notice;
BEGIN;
TRUNCATE item;
SELECT * FROM ivm.verify('lists');
ROLLBACK;
BEGIN;
CLUSTER item USING item_pkey;
DELETE FROM item WHERE id = 30;
SELECT * FROM ivm.verify('lists');
ROLLBACK;
SET client_min_messages = warning;

\i sql/include/end.sql
