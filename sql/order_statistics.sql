-- Percentiles, mode(), min and max cost a few rows, however large the group is.
\i sql/include/begin.sql
\i sql/include/rows_touched.sql
\i sql/include/groups.sql

CALL measure('SELECT g, min(at), max(at) FROM event GROUP BY g');
CALL measure('SELECT site, max(at) FROM event GROUP BY site');
CALL measure('SELECT site || ''.'', max(at), min(name) FROM event GROUP BY 1');
CALL measure('SELECT g, max(at), percentile_cont(0.5) WITHIN GROUP (ORDER BY at) FROM event GROUP BY g');
CALL measure('SELECT percentile_cont(ARRAY[0, 0.2, 0.99]) WITHIN GROUP (ORDER BY few DESC) FROM event');
CALL measure('SELECT site, percentile_disc(0.9) WITHIN GROUP (ORDER BY name) FILTER (WHERE few > 0), count(DISTINCT at)
              FROM event GROUP BY ROLLUP (site)');
CALL measure('SELECT g, mode() WITHIN GROUP (ORDER BY few), mode() WITHIN GROUP (ORDER BY name) AS name FROM event GROUP BY g');
CALL measure('SELECT k, (SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY at) FROM event WHERE g = k) FROM (VALUES (1), (2)) v(k)');
CALL measure('SELECT site || ''.'', max(name), min(at), count(DISTINCT few) FROM event GROUP BY 1');
CALL measure('SELECT g, site, max(at), count(DISTINCT few) FROM event GROUP BY 1, 2');
SET ivm.disabled_rules = 'order_statistics';
CALL measure('SELECT g, percentile_cont(0.5) WITHIN GROUP (ORDER BY at) FROM event GROUP BY g');
RESET ivm.disabled_rules;

CREATE INDEX ON item (g, x);
CREATE MATERIALIZED VIEW medians USING incremental AS
SELECT g, count(*), max(x), percentile_cont(0.5) WITHIN GROUP (ORDER BY x) AS median,
       percentile_cont(0.3) WITHIN GROUP (ORDER BY x DESC) AS high, percentile_cont(0.7) WITHIN GROUP (ORDER BY span) AS span,
       percentile_disc(0.5) WITHIN GROUP (ORDER BY word) AS word, mode() WITHIN GROUP (ORDER BY n) AS usual
FROM item GROUP BY g;
CREATE MATERIALIZED VIEW arrays USING incremental AS
SELECT percentile_cont(ARRAY[1, NULL, 0, 1 / 3.0]) WITHIN GROUP (ORDER BY n) AS cont,
       percentile_disc('[0:1][2:3]={{0,0.25},{0.75,1}}'::float8[]) WITHIN GROUP (ORDER BY word DESC) AS disc,
       percentile_disc('{}'::float8[]) WITHIN GROUP (ORDER BY amount) AS none,
       percentile_cont(ARRAY[0.1, 0.9]) WITHIN GROUP (ORDER BY span DESC) FILTER (WHERE n > 2) AS spans,
       mode() WITHIN GROUP (ORDER BY word DESC) FILTER (WHERE n < 4) AS usual
FROM item;
CREATE MATERIALIZED VIEW cubed USING incremental AS
SELECT g, tag, percentile_disc(0.4) WITHIN GROUP (ORDER BY amount) AS amount, percentile_disc(1) WITHIN GROUP (ORDER BY g) AS own,
       mode() WITHIN GROUP (ORDER BY tag) AS usual, sum(DISTINCT n), min(word)
FROM item GROUP BY GROUPING SETS ((g, tag), (tag), ());
CREATE MATERIALIZED VIEW correlated USING incremental AS
SELECT id, (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY x) FROM item WHERE g = o.n) AS same,
       (SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY x) + mode() WITHIN GROUP (ORDER BY n) FROM item WHERE n < o.n) AS lower
FROM item o;
-- A fraction that is not a constant has no cursor.
CREATE MATERIALIZED VIEW by_key USING incremental AS
SELECT g, percentile_cont(g / 2.0) WITHIN GROUP (ORDER BY x) FROM item GROUP BY g;
CALL churn(40);
DROP MATERIALIZED VIEW arrays, cubed, correlated, by_key;
CALL checked($$INSERT INTO item (id, g, x) VALUES (80, 7, 'NaN'), (81, 7, 'Infinity'), (82, 7, '-Infinity'), (83, 7, 1)$$);
CALL show_cost('medians');
SELECT (SELECT sum(count) FROM ivm.counts('medians')) = (SELECT count(*) FROM item) AS counts_input_rows;

-- Values of other types, and in another collation.
CREATE TYPE level AS ENUM ('low', 'high', 'extreme');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN short AS varchar(500) CHECK (VALUE <> '');
DROP MATERIALIZED VIEW medians;
CREATE MATERIALIZED VIEW typed USING incremental AS
SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY (ARRAY['low', 'high', 'extreme']::level[])[n]) AS level,
       percentile_disc(0.5) WITHIN GROUP (ORDER BY (g, tag)::pair) AS pair,
       percentile_disc(0.5) WITHIN GROUP (ORDER BY ARRAY[g, n]) AS list,
       percentile_disc(ARRAY[0.5]) WITHIN GROUP (ORDER BY word::short) AS short,
       percentile_disc(0.5) WITHIN GROUP (ORDER BY CASE WHEN n < 3 THEN upper(word) ELSE word END COLLATE "POSIX") AS word,
       mode() WITHIN GROUP (ORDER BY to_jsonb(n)) AS json
FROM item;
CALL churn(12);

-- The result has a form that some row still has.
CREATE TABLE price (amount numeric);
INSERT INTO price VALUES (1.0), (2);
CREATE MATERIALIZED VIEW cheapest USING incremental AS SELECT percentile_disc(0) WITHIN GROUP (ORDER BY amount) FROM price;
INSERT INTO price VALUES (1.00);
CALL checked($$DELETE FROM price WHERE amount::text = '1.0'$$);

\i sql/include/end.sql
