-- ivm.verify accepts any order that a view's query leaves open, and still reports what no order explains.
\i sql/include/begin.sql

-- Each group has 12 rows, in three classes that tie on "tier". Group 0 has only three.
CREATE TABLE item (id int PRIMARY KEY, g int, tier int, word text, price float8, doc json);
INSERT INTO item
SELECT n, nullif(n / 12, 3), n % 3, 'w' || n, n * 0.1, json_build_object('n', n) FROM generate_series(9, 47) n;
UPDATE item SET word = NULL WHERE id = 20;
UPDATE item SET word = 'w1,w13' WHERE id = 14;
CREATE TABLE shop (g int PRIMARY KEY, doc json);
INSERT INTO shop VALUES (0, '0'), (1, '1'), (2, '2'), (7, '7');

-- A view stays as it was while the table's rows change places, and the query then meets them in another order.
CREATE PROCEDURE shuffle() LANGUAGE sql AS $$
  CREATE INDEX item_order ON item (md5(id::text));
  CLUSTER item USING item_order;
  DROP INDEX item_order;
$$;
-- For each view: whether it differs from a fresh run of its query, and how many rows ivm.verify reports.
CREATE VIEW verdicts AS
SELECT view, rows_of('TABLE ' || view) <> rows_of(pg_get_viewdef(view)) AS differs,
       (SELECT count(*) FROM ivm.verify(view)) AS reported
FROM incremental_views ORDER BY view::text COLLATE "C";

CREATE FUNCTION keep_first(text, text) RETURNS text IMMUTABLE STRICT LANGUAGE sql AS 'SELECT $1';
CREATE AGGREGATE pick(text) (SFUNC = keep_first, STYPE = text);
CREATE AGGREGATE glue(text) (SFUNC = textcat, STYPE = text);
CREATE FUNCTION mix(text, text) RETURNS text IMMUTABLE STRICT LANGUAGE sql AS 'SELECT md5($1 || $2)';
CREATE AGGREGATE digest(text) (SFUNC = mix, STYPE = text);
CREATE VIEW lists AS SELECT g, array_agg(id) AS ids FROM item GROUP BY g;

CREATE INCREMENTAL VIEW a_string AS SELECT g, string_agg(word, ','), count(*), avg(price) FROM item GROUP BY g;
CREATE INCREMENTAL VIEW a_undelimited AS SELECT string_agg(id::text, '') AS a, string_agg(word::bytea, NULL) AS b FROM item;
CREATE INCREMENTAL VIEW a_delimiters AS SELECT g, string_agg(word, repeat('-', id % 4)) FROM item GROUP BY g;
CREATE INCREMENTAL VIEW a_tied AS
  SELECT g, string_agg(word, ' ' ORDER BY tier DESC), array_agg(word ORDER BY tier) FILTER (WHERE id % 5 > 0)
  FROM item GROUP BY g;
CREATE INCREMENTAL VIEW a_arrays AS
  SELECT g, array_agg(ARRAY[id, tier]) AS a, array_agg(array_fill(id, '{2}', '{0}')) AS b, array_agg(doc) AS c
  FROM item GROUP BY g;
CREATE INCREMENTAL VIEW a_json AS
  SELECT g, json_agg(CASE WHEN id % 4 > 0 THEN item END), jsonb_agg(word), json_object_agg(tier, word) FROM item GROUP BY g;
CREATE INCREMENTAL VIEW a_xml AS SELECT g, xmlagg(xmlelement(NAME w, word)) FROM item GROUP BY g;
CREATE INCREMENTAL VIEW a_last_wins AS SELECT g, jsonb_object_agg(id % 2, doc ORDER BY tier) FROM item GROUP BY g;
CREATE INCREMENTAL VIEW a_own AS SELECT g, pick(word), glue(word ORDER BY tier), digest(word) FROM item GROUP BY g;
CREATE INCREMENTAL VIEW a_wrapped AS
  SELECT g, md5(array_to_string(array_agg(id), '/')), jsonb_build_object('items', jsonb_agg(word)) FROM item GROUP BY g;
CREATE INCREMENTAL VIEW a_nested AS SELECT json_agg(ids ORDER BY g), max(ids[1]) FROM lists;
CREATE INCREMENTAL VIEW a_filtered AS WITH l AS (TABLE lists) SELECT * FROM l WHERE ids[1] % 12 = 0;
CREATE INCREMENTAL VIEW a_rollup AS SELECT g, tier, array_agg(id) FROM item GROUP BY ROLLUP (g, tier);
CREATE INCREMENTAL VIEW a_subquery AS
  SELECT g, ARRAY(SELECT id FROM item i WHERE i.g = s.g) AS a, ARRAY(SELECT id FROM item i WHERE i.g > s.g) AS b
  FROM shop s;
CREATE INCREMENTAL VIEW a_dependent AS SELECT s.*, array_agg(id) FROM shop s JOIN item USING (g) GROUP BY s.g;
CREATE INCREMENTAL VIEW a_expanded AS
  SELECT g, string_agg(part, '+') FROM item, unnest(ARRAY[word, 'x']) part GROUP BY g;
CREATE INCREMENTAL VIEW a_recursive AS
  WITH RECURSIVE r(n) AS (SELECT id FROM item WHERE id > 40 UNION SELECT n - 10 FROM r WHERE n > 10)
  SELECT (SELECT sum(n) FROM r), array_agg(id) FROM item;

CREATE INCREMENTAL VIEW l_any AS SELECT id, doc FROM item LIMIT 5;
CREATE INCREMENTAL VIEW l_tied AS SELECT id, tier FROM item ORDER BY tier LIMIT 15 OFFSET 3;
CREATE INCREMENTAL VIEW l_distinct_on AS SELECT DISTINCT ON (g) g, tier, word FROM item ORDER BY g, tier DESC;
CREATE INCREMENTAL VIEW l_lateral AS
  SELECT s.g, i.id FROM shop s LEFT JOIN LATERAL (SELECT id FROM item WHERE g = s.g ORDER BY tier LIMIT 2) i ON true;
-- The same value is in the class that OFFSET cuts and in the one that LIMIT cuts.
CREATE INCREMENTAL VIEW l_two_cuts AS SELECT id % 10 AS digit FROM item ORDER BY tier LIMIT 24 OFFSET 8;
CREATE INCREMENTAL VIEW l_summed AS SELECT sum(id), array_agg(id) FROM (SELECT id FROM item LIMIT 7) first;

CREATE INCREMENTAL VIEW w_number AS
  SELECT id, row_number() OVER w, ntile(5) OVER w, rank() OVER w FROM item WINDOW w AS (PARTITION BY g ORDER BY tier);
CREATE INCREMENTAL VIEW w_twins AS
  SELECT id % 2 AS odd, row_number() OVER w, lag(word) OVER w FROM item WINDOW w AS (ORDER BY tier);
CREATE INCREMENTAL VIEW w_top AS
  SELECT * FROM (SELECT id, row_number() OVER (PARTITION BY g ORDER BY tier) AS rn FROM item) r WHERE rn <= 3;
CREATE INCREMENTAL VIEW w_numbered_lag AS
  SELECT id, row_number() OVER w, lag(id) OVER w FROM item WINDOW w AS (PARTITION BY g ORDER BY tier);
CREATE INCREMENTAL VIEW w_lag AS SELECT id, lag(id) OVER (PARTITION BY g ORDER BY tier) FROM item;
CREATE INCREMENTAL VIEW w_values AS
  SELECT id, lead(word, 2, 'end') OVER w, lag(id, 1, -id) OVER w, lag(id, tier) OVER w AS varying,
         first_value(word) OVER w, last_value(id) OVER w, nth_value(id, 6) OVER w
  FROM item WINDOW w AS (PARTITION BY g ORDER BY tier);
CREATE INCREMENTAL VIEW w_running AS
  SELECT id, sum(id) OVER (PARTITION BY g ORDER BY tier ROWS UNBOUNDED PRECEDING) FROM item;
CREATE INCREMENTAL VIEW w_frames AS
  SELECT id, avg(price) OVER (w ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING), array_agg(id) OVER w,
         sum(id) OVER (w ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW), glue(word) OVER (PARTITION BY g)
  FROM item WINDOW w AS (ORDER BY tier);

-- Before 16 these views are stand-ins, so that the output is the same.
SELECT current_setting('server_version_num')::int >= 160000 AS has_sql_json \gset
\set ECHO none
\if :has_sql_json
CREATE INCREMENTAL VIEW a_any AS SELECT g, any_value(word) FROM item GROUP BY g;
CREATE INCREMENTAL VIEW a_standard AS
  SELECT g, JSON_ARRAYAGG(word) AS a, JSON_ARRAYAGG(word NULL ON NULL RETURNING jsonb) AS b,
         JSON_OBJECTAGG(id: word ABSENT ON NULL WITH UNIQUE KEYS) AS c, JSON_OBJECTAGG(tier: word ABSENT ON NULL) AS d,
         JSON_OBJECTAGG(tier: word ABSENT ON NULL RETURNING jsonb) AS e
  FROM item GROUP BY g;
\else
CREATE INCREMENTAL VIEW a_any AS SELECT g, pick(word) FROM item GROUP BY g;
CREATE INCREMENTAL VIEW a_standard AS SELECT g, json_agg(word) FROM item GROUP BY g;
\endif
\set ECHO all

CALL shuffle();
TABLE verdicts;

-- The same holds for a reader who may see nothing but the view.
CREATE ROLE regress_verifier;
GRANT SELECT ON a_string, l_tied, w_lag TO regress_verifier;
SET ROLE regress_verifier;
SELECT * FROM ivm.verify('a_string') UNION ALL SELECT * FROM ivm.verify('l_tied') UNION ALL SELECT * FROM ivm.verify('w_lag');
RESET ROLE;

-- And with writes that the backing tables do not have yet.
BEGIN;
INSERT INTO shop VALUES (8, '8');
UPDATE item SET word = 'new' WHERE id = 30;
SET LOCAL enable_hashagg = off;
SELECT view FROM verdicts WHERE reported > 0;
ROLLBACK;

-- Damages a view and its backing tables alike, as a fault in maintenance would. It sets a column to `change` where
-- `condition` holds. In both, ? stands for the column.
CREATE PROCEDURE damage(view regclass, own_column text, backing_column text, change text, condition text)
LANGUAGE plpgsql AS $$
DECLARE
  target record;
BEGIN
  FOR target IN
    SELECT view::oid AS oid, own_column AS name
    UNION ALL SELECT objid, backing_column FROM pg_depend JOIN pg_class c ON c.oid = objid
    WHERE classid = 'pg_class'::regclass AND refobjid = view AND relkind = 'm'
  LOOP
    UPDATE pg_class SET relkind = 'r', relhasrules = false WHERE oid = target.oid;
    EXECUTE format('UPDATE %s SET %I = %s WHERE %s', target.oid::regclass, target.name,
                   replace(change, '?', target.name), replace(condition, '?', target.name));
    UPDATE pg_class SET relkind = 'm', relhasrules = true WHERE oid = target.oid;
  END LOOP;
END $$;
-- The first column of each reported row. The rest depends on the order.
CREATE FUNCTION reported(view regclass) RETURNS text LANGUAGE sql AS $$
  SELECT string_agg(format('%s: %s', substring(tuple FROM '\w+'), surplus), ', ' ORDER BY surplus, tuple COLLATE "C")
  FROM ivm.verify(view)
$$;

-- Only the damaged group is reported: for a missing element, for elements with the right characters, for a surplus
-- element, for an order against ORDER BY, and for a value that a later row should have replaced.
CALL damage('a_string', 'string_agg', 'v2', $$replace(?, ',w30', '')$$, 'true');
SELECT reported('a_string');
CALL damage('a_delimiters', 'string_agg', 'v2', $$replace(replace(?, 'w25', 'w52'), 'w27', 'w72')$$, 'true');
SELECT reported('a_delimiters');
CALL damage('a_arrays', 'a', 'v2', $$? || '{12, 0}'::int[]$$, '12 = ANY (?)');
SELECT reported('a_arrays');
CALL damage('a_tied', 'string_agg', 'v2', $$replace(replace(replace(?, 'w24', '#'), 'w25', 'w24'), '#', 'w25')$$, 'true');
SELECT reported('a_tied');
CALL damage('a_last_wins', 'jsonb_object_agg', 'v2', $$? || '{"0": {"n": 24}}'$$, $$(?->'0'->>'n')::int / 12 = 2$$);
SELECT reported('a_last_wins');
-- The right elements, but not in the order that they inherit from unnest().
CALL damage('a_expanded', 'string_agg', 'v2', $$replace(?, 'w25+x', 'x+w25')$$, 'true');
SELECT reported('a_expanded');
-- An aggregate of the user's: a value of another group's row, a missing element, and a digest that no order gives.
CALL damage('a_own', 'pick', 'v2', $$'w12'$$, $$substr(?, 2)::int / 12 = 2$$);
SELECT reported('a_own');
CALL damage('a_own', 'glue', 'v3', $$replace(?, 'w15', '')$$, 'true');
SELECT reported('a_own');
CALL damage('a_own', 'digest', 'v4', $$'wrong'$$, 'true');
SELECT reported('a_own');

-- One that ignores the order has no choice.
CREATE AGGREGATE largest(text) (SFUNC = text_larger, STYPE = text);
CREATE INCREMENTAL VIEW a_commutative AS SELECT g, largest(word) FROM item GROUP BY g;
CALL damage('a_commutative', 'largest', 'v2', $$'w24'$$, $$? = 'w35'$$);
SELECT reported('a_commutative');

-- The least and the greatest of these have the same digits, which must not be taken for a rule.
CREATE INCREMENTAL VIEW w_picked AS SELECT id, pick(id::text) OVER () FROM item WHERE id BETWEEN 12 AND 21;
UPDATE item SET word = word WHERE id = (SELECT min(pick)::int FROM w_picked);
SELECT differs, reported, (SELECT min(pick) FROM w_picked) FROM verdicts WHERE view = 'w_picked'::regclass;

-- With pending writes, a column that no order affects is still compared.
CREATE INCREMENTAL VIEW a_joined AS
  SELECT g, n, ids FROM shop JOIN (SELECT g, count(*) AS n, array_agg(id) AS ids FROM item GROUP BY g) i USING (g);
UPDATE item SET word = word WHERE id % 2 = 0;
BEGIN;
INSERT INTO shop VALUES (8, '8');
SELECT differs, reported FROM verdicts WHERE view = 'a_joined'::regclass;
ROLLBACK;
CALL damage('a_joined', 'n', 'v2', '4', '? = 3');
BEGIN;
INSERT INTO shop VALUES (8, '8');
SELECT reported('a_joined') LIKE '0: -1%0: 1%' AS found;
ROLLBACK;

-- A row that the table does not have, and a row of the wrong tier.
CALL damage('l_any', 'id', 'v1', '99', '? = 9');
SELECT count(*), min(tuple) FILTER (WHERE surplus > 0) FROM ivm.verify('l_any');
CREATE TABLE bias (id int, tier int);
CREATE FUNCTION biased(int, int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
  'BEGIN RETURN coalesce((SELECT tier FROM test.bias WHERE id = $1), $2); END';
CREATE INCREMENTAL VIEW l_biased AS SELECT DISTINCT ON (g) g, id FROM item ORDER BY g, biased(id, tier), id / 100;
INSERT INTO bias VALUES (25, -1);
SELECT reported('l_biased');

-- A number that is given twice, a value from a row that cannot be the one before, a value that the row numbers rule
-- out, and a running total that never reaches the sum of its tied rows.
CREATE FUNCTION groups_reported(view regclass) RETURNS int[] LANGUAGE sql AS $$
  SELECT array_agg(DISTINCT substring(tuple FROM '\d+')::int / 12) FROM ivm.verify(view)
$$;
CALL damage('w_top', 'rn', 'v3', '1', '? = 3');
SELECT groups_reported('w_top');
CALL damage('w_lag', 'lag', 'v3', '26', '? = 24');
SELECT groups_reported('w_lag');
CALL damage('w_numbered_lag', 'lag', 'v4', '51 - ?', '? IN (24, 27)');
SELECT groups_reported('w_numbered_lag');
CALL damage('w_running', 'sum', 'v3', '? + 1', '? = 354');
SELECT groups_reported('w_running');

-- A deferred view that is behind: only the group that has changed.
CREATE TABLE event (g int, n int);
INSERT INTO event SELECT n % 3, n FROM generate_series(1, 3000) n;
CREATE DEFERRED INCREMENTAL VIEW behind AS SELECT g, array_agg(n) FROM event GROUP BY g;
CREATE INDEX event_order ON event (n DESC);
CLUSTER event USING event_order;
SELECT rows_of('TABLE behind') <> rows_of(pg_get_viewdef('behind')) AS differs, reported('behind');
BEGIN;
INSERT INTO event VALUES (1, 0);
SELECT reported('behind');
ROLLBACK;

-- Groups and partitions that spill to disk.
SET work_mem = '64kB';
CREATE INCREMENTAL VIEW spilled AS
  SELECT k, ns, row_number() OVER (PARTITION BY k % 50) FROM (SELECT n % 1000 AS k, array_agg(n) AS ns FROM event GROUP BY 1) e
  LIMIT 900;
CREATE INDEX event_shuffled ON event (md5(n::text));
CLUSTER event USING event_shuffled;
SELECT rows_of('TABLE spilled') <> rows_of(pg_get_viewdef('spilled')) AS differs, reported('spilled');
RESET work_mem;

DROP OWNED BY regress_verifier;
DROP ROLE regress_verifier;
\i sql/include/end.sql
