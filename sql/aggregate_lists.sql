-- A DISTINCT list costs its distinct values, and the first elements of a sorted list cost only those.
\i sql/include/begin.sql
\i sql/include/rows_touched.sql
\i sql/include/groups.sql

CREATE FUNCTION keep_old(anyelement, anyelement) RETURNS anyelement LANGUAGE sql IMMUTABLE STRICT AS 'SELECT $1;';
CREATE FUNCTION keep_new(old anyelement, new anyelement) RETURNS anyelement LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN new; END';
CREATE FUNCTION keep_known(a int, b int) RETURNS int IMMUTABLE RETURN coalesce(b, a);
CREATE AGGREGATE first(anyelement) (SFUNC = keep_old, STYPE = anyelement);
CREATE AGGREGATE last(anyelement) (SFUNC = keep_new, STYPE = anyelement);
CREATE AGGREGATE last_known(int) (SFUNC = keep_known, STYPE = int);

CALL measure('SELECT g, count(*), max(at), string_agg(DISTINCT few::text, '','') FROM event GROUP BY g');
CALL measure('SELECT jsonb_agg(DISTINCT few) FILTER (WHERE at > 5), array_agg(DISTINCT site), count(DISTINCT name) FROM event');
CALL measure('SELECT g, (array_agg(name ORDER BY at))[1], (array_agg(name ORDER BY at DESC))[1] AS last FROM event GROUP BY g');
CALL measure('SELECT (array_agg(id ORDER BY at DESC))[2:3], jsonb_agg(name ORDER BY at) ->> 0 AS name FROM event');
CALL measure('SELECT (array_agg(id ORDER BY name, id) FILTER (WHERE id % 1500 = 0))[1] FROM event');
CALL measure('SELECT first(name ORDER BY at), last(name ORDER BY at), last_known(g ORDER BY at) FROM event');
CALL measure('SELECT g, count(DISTINCT at), array_agg(id ORDER BY id) FILTER (WHERE id = 7) FROM event GROUP BY g');
SET ivm.disabled_rules = 'distinct_lists, first_elements';
CALL measure('SELECT g, array_agg(DISTINCT few) FROM event GROUP BY g');
CALL measure('SELECT g, (array_agg(name ORDER BY at))[1] FROM event GROUP BY g');
RESET ivm.disabled_rules;

CREATE MATERIALIZED VIEW lists USING incremental AS
SELECT g, avg(n), string_agg(DISTINCT word, ',' ORDER BY word DESC) AS words, array_agg(DISTINCT n) AS ns,
       count(DISTINCT n) AS n, sum(DISTINCT amount), avg(DISTINCT span) AS span, max(DISTINCT x),
       jsonb_agg(DISTINCT tag) FILTER (WHERE n > 3) AS tags, count(DISTINCT tag) FILTER (WHERE n > 3) AS tag,
       json_object_agg(DISTINCT coalesce(tag, ''), n)::text AS pairs, array_agg(DISTINCT (tag, g))::text AS records
FROM item GROUP BY ROLLUP (g);
CREATE MATERIALIZED VIEW ends USING incremental AS
SELECT tag, (array_agg(x ORDER BY n, id))[1] AS first, (array_agg(word ORDER BY n, id))[1] AS word,
       (array_agg(id ORDER BY word DESC NULLS LAST, id) FILTER (WHERE n < 4))[:3] AS three,
       (array_remove(array_agg(n ORDER BY id DESC), NULL))[2] AS known, (jsonb_agg(span ORDER BY id))[1] AS second,
       first(word ORDER BY id) AS first_word, last(n ORDER BY x, id), last_known(n ORDER BY x, id)
FROM item GROUP BY ROLLUP (tag) HAVING (array_agg(id ORDER BY id))[1] > 0;
-- The whole list is needed here too.
CREATE MATERIALIZED VIEW whole USING incremental AS
SELECT g, (array_agg(n ORDER BY id))[1] AS first, array_agg(n ORDER BY id), count(DISTINCT n) FROM item GROUP BY g;
CREATE MATERIALIZED VIEW filtered USING incremental AS
SELECT g, max(n), array_agg(id ORDER BY id) FILTER (WHERE n = 1), count(DISTINCT word), percentile_cont(0.5) WITHIN GROUP (ORDER BY x)
FROM item GROUP BY ROLLUP (g);
CREATE MATERIALIZED VIEW correlated USING incremental AS
SELECT o.id, o.word, (array_agg(i.id ORDER BY i.x, i.id))[1] AS first, array_agg(DISTINCT i.tag) AS tags,
       (SELECT (array_agg(id ORDER BY id))[1] || ':' || count(DISTINCT n) FROM item WHERE g = o.n) AS other
FROM item o LEFT JOIN item i ON i.n = o.g GROUP BY o.id;
CALL churn(30);
DROP MATERIALIZED VIEW lists, ends, whole, filtered, correlated;

CREATE INDEX ON item (g, n);
CREATE MATERIALIZED VIEW tied USING incremental AS
SELECT g, (array_agg(id ORDER BY n))[1] AS first, (array_agg(id ORDER BY n DESC))[1:2] AS two, array_agg(DISTINCT tag) AS tags
FROM item GROUP BY g;
CALL show_cost('tied');

DROP MATERIALIZED VIEW tied;

-- ivm.verify accepts any of the tied rows, and no other. The function changes its mind after the view is built.
TRUNCATE item;
INSERT INTO item (id, g, n) SELECT i, 1, i / 10 FROM generate_series(1, 29) i;
CREATE TABLE bias (id int);
CREATE FUNCTION biased(int, int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
  'BEGIN RETURN CASE WHEN $1 IN (SELECT id FROM test.bias) THEN -1 ELSE $2 END; END';
CREATE MATERIALIZED VIEW one USING incremental AS SELECT g, (array_agg(id ORDER BY biased(id, n)))[1] FROM item GROUP BY g;
CREATE MATERIALIZED VIEW two USING incremental AS SELECT g, (array_agg(id ORDER BY biased(id, n)))[1:2] FROM item GROUP BY g;
CREATE VIEW verdicts AS
SELECT view, rows_of('TABLE ' || view) <> rows_of(pg_get_viewdef(view)) AS differs, EXISTS (SELECT FROM ivm.verify(view)) AS reported
FROM incremental_views ORDER BY view::text;
CREATE INDEX backwards ON item (id DESC);
CLUSTER item USING backwards;
TABLE verdicts;
INSERT INTO bias VALUES (25);
TABLE verdicts;

\i sql/include/end.sql
