-- Where PostgreSQL keeps an order that SQL does not promise, a view keeps it too.
\i sql/include/begin.sql

-- A sorted subquery, whose order differs from the order in which the table stores its rows.
CREATE TABLE step (recipe int, place int, stage int, action text);
INSERT INTO step SELECT n % 3, n * 7 % 41, n * 7 % 41 / 10, 'do ' || n FROM generate_series(1, 40) n;
CREATE VIEW sorted AS SELECT * FROM step ORDER BY recipe, stage, place DESC;
CREATE VIEW filtered AS SELECT recipe, stage, upper(action) AS action FROM sorted WHERE place <> 7;
CREATE INCREMENTAL VIEW firsts AS SELECT DISTINCT ON (recipe) recipe, action FROM sorted;
CREATE INCREMENTAL VIEW firsts_in_order AS SELECT DISTINCT ON (recipe) recipe, action FROM filtered ORDER BY recipe, stage;
CREATE INCREMENTAL VIEW firsts_expanded AS
SELECT DISTINCT ON (recipe) action, generate_series(1, 2) FROM filtered ORDER BY recipe;
CREATE INCREMENTAL VIEW partitioned AS
SELECT action, row_number() OVER w, lag(action) OVER w, first_value(action) OVER w, array_agg(action) OVER w, rank() OVER w
FROM filtered WINDOW w AS (PARTITION BY recipe);
CREATE INCREMENTAL VIEW unpartitioned AS SELECT action, lead(action) OVER (), ntile(3) OVER () FROM filtered;
CREATE INCREMENTAL VIEW tied AS
SELECT action, row_number() OVER w, rank() OVER w, last_value(action) OVER w, string_agg(action, ',') OVER w, count(*) OVER w,
  sum(place) OVER (w ROWS 1 PRECEDING), nth_value(action, 2) OVER (w RANGE BETWEEN 1 PRECEDING AND CURRENT ROW)
FROM sorted WINDOW w AS (PARTITION BY recipe ORDER BY stage);
CREATE INCREMENTAL VIEW sorted_again AS SELECT action FROM filtered ORDER BY recipe LIMIT 3 OFFSET 1;
CREATE INCREMENTAL VIEW with_ties AS SELECT action FROM filtered ORDER BY recipe FETCH FIRST 1 ROW WITH TIES;
CREATE INCREMENTAL VIEW tied_aggregate AS SELECT array_agg(action ORDER BY recipe) FROM sorted;
CREATE INCREMENTAL VIEW shared AS
WITH s AS (TABLE sorted)
SELECT DISTINCT ON (recipe) action, (SELECT count(*) FROM s) FROM s;
CREATE INCREMENTAL VIEW groups AS SELECT recipe, stage, count(*) FROM sorted GROUP BY recipe, stage LIMIT 2;

-- The sort of a window or of DISTINCT ON.
CREATE INCREMENTAL VIEW ranked AS SELECT action, rank() OVER (ORDER BY place DESC) FROM step LIMIT 3;
CREATE INCREMENTAL VIEW best_three AS
SELECT recipe, json_agg(action)::text
FROM (SELECT *, row_number() OVER (PARTITION BY recipe ORDER BY place) AS n FROM step) s WHERE n <= 3 GROUP BY recipe;
CREATE INCREMENTAL VIEW siblings AS SELECT action, row_number() OVER (), rank() OVER (ORDER BY place) FROM step;
CREATE INCREMENTAL VIEW first_keys AS SELECT DISTINCT ON (place) place FROM step LIMIT 3;

-- The branches of UNION ALL.
CREATE INCREMENTAL VIEW branches AS
(SELECT action FROM step WHERE place > 38 ORDER BY place) UNION ALL SELECT 'rest'
UNION ALL (SELECT action FROM step ORDER BY place DESC) LIMIT 5;
CREATE INCREMENTAL VIEW fallback AS
SELECT n, (SELECT action FROM step WHERE place = n UNION ALL SELECT 'none' LIMIT 1) FROM generate_series(38, 44) n;

SELECT * FROM firsts ORDER BY recipe;
CALL checked($$INSERT INTO step VALUES (0, 43, 0, 'shop'), (1, -1, -1, 'plan')$$);
SELECT * FROM firsts ORDER BY recipe;
CALL checked($$UPDATE step SET place = 100 - place WHERE place % 2 = 0$$);
CALL checked($$DELETE FROM step WHERE stage = 0$$);
DROP TABLE step CASCADE;

-- The rows of a function. `post` has a key, and `note` has none, and two equal rows.
-- Both stay sorted by id, because PostgreSQL's own sort would otherwise shuffle the rows that it compares equal.
CREATE TABLE post (id int PRIMARY KEY, tags text[]);
CREATE TABLE note (id int, tags text[], unread json);
CREATE TABLE hidden (tag text);
INSERT INTO post VALUES (1, '{q,w,e,r,t,y,u,i,o,p}'), (2, '{z,a,z}'), (3, '{m}');
INSERT INTO note SELECT id, tags FROM post, generate_series(1, 2) WHERE id < 3 ORDER BY id;
CREATE INCREMENTAL VIEW in_select_list AS SELECT id, unnest(tags) FROM post ORDER BY id LIMIT 4 OFFSET 8;
CREATE INCREMENTAL VIEW in_from AS SELECT id, tag FROM post, unnest(tags) tag WHERE id = 1 LIMIT 3;
CREATE INCREMENTAL VIEW with_ordinality AS
SELECT id, tag FROM post CROSS JOIN LATERAL unnest(tags) WITH ORDINALITY u(tag, n) WHERE id = 1 LIMIT 3;
CREATE INCREMENTAL VIEW copies AS SELECT id, unnest(tags) FROM note ORDER BY id DESC LIMIT 4;
CREATE INCREMENTAL VIEW joined_again AS
SELECT id + 1 AS next, string_agg(upper(tag), '') FROM post LEFT JOIN LATERAL unnest(tags) tag ON true GROUP BY 1;
CREATE INCREMENTAL VIEW copies_joined_again AS SELECT id, array_agg(tag) FROM note, unnest(tags) tag GROUP BY id;
CREATE INCREMENTAL VIEW first_tags AS SELECT DISTINCT ON (id) id, tag FROM post, unnest(tags) tag ORDER BY id;
CREATE INCREMENTAL VIEW numbered AS
SELECT id, tag, row_number() OVER (PARTITION BY id) FROM (SELECT id, unnest(tags) AS tag FROM post) s;
CREATE INCREMENTAL VIEW two_functions AS
SELECT id, string_agg(tag || n, '') FROM post, unnest(tags) tag, generate_series(id, 1, -1) n GROUP BY id;
CREATE INCREMENTAL VIEW shown AS
SELECT id, ARRAY(SELECT tag FROM unnest(tags) tag WHERE tag NOT IN (TABLE hidden)),
  (SELECT tag FROM unnest(tags) tag WHERE tag NOT IN (TABLE hidden) LIMIT 1) AS first
FROM post;
CREATE INCREMENTAL VIEW without_table AS
SELECT id, ARRAY(SELECT unnest(tags) LIMIT 2), (SELECT DISTINCT ON (1) 1 + 0 * length(t) FROM unnest(tags) t) AS one FROM post;
CREATE INCREMENTAL VIEW listed AS
SELECT tag FROM (VALUES ('z'), ('q'), ('y'), ('a'), ('w')) v(tag) WHERE tag NOT IN (TABLE hidden) LIMIT 2;
CREATE INCREMENTAL VIEW series AS
SELECT n FROM generate_series(30, 1, -1) n WHERE n > (SELECT count(*) FROM hidden) OFFSET 25;
CREATE INCREMENTAL VIEW sorted_lateral AS
SELECT id, array_agg(l.tag) FROM post, LATERAL (SELECT tag FROM unnest(tags) tag ORDER BY tag DESC LIMIT 3) l GROUP BY id;

TABLE in_select_list ORDER BY 1, 2;
TABLE copies_joined_again ORDER BY 1;
CALL checked($$INSERT INTO hidden VALUES ('q'), ('z')$$);
CALL checked($$UPDATE post SET tags = 'k'::text || tags[2:]; UPDATE note SET tags = 'k'::text || tags$$);
CALL checked($$INSERT INTO post VALUES (4, '{l,k,j,h,g,f,d,s,a}'); INSERT INTO note SELECT * FROM note WHERE id = 2$$);
-- Without a primary key, the view tells the rows apart by their values.
ALTER TABLE post DROP CONSTRAINT post_pkey;
SET client_min_messages = error;
INSERT INTO post SELECT * FROM post WHERE id = 4;
SET client_min_messages = warning;
CALL checked($$DELETE FROM hidden; DELETE FROM post WHERE id = 2$$);
DROP TABLE post, note, hidden CASCADE;

-- A subquery that needs an order, inside an aggregate call: its own query's, or an outer query's.
CREATE TABLE list (id int PRIMARY KEY, items int[]);
INSERT INTO list VALUES (1, '{5,3,9}'), (2, '{8,1}'), (3, '{}');
CREATE INCREMENTAL VIEW in_argument AS SELECT sum((SELECT x FROM unnest(items) x LIMIT 1)) FROM list;
CREATE INCREMENTAL VIEW in_filter AS
SELECT count(*) FILTER (WHERE (SELECT unnest(items) LIMIT 1 OFFSET 1) < 3) FROM list;
CREATE INCREMENTAL VIEW in_sort_key AS
SELECT array_agg(id ORDER BY (SELECT x FROM unnest(items) x LIMIT 1) DESC, id) FROM list;
CREATE INCREMENTAL VIEW in_outer_call AS SELECT (SELECT min((SELECT x FROM unnest(items) x LIMIT 1))) FROM list;
CREATE INCREMENTAL VIEW in_ordered_call AS
SELECT string_agg((SELECT x::text FROM unnest(items) x LIMIT 1), ',') FROM (SELECT * FROM list ORDER BY id DESC) s;
CALL checked($$UPDATE list SET items = '{7,2,4}' WHERE id = 3; UPDATE list SET items = items[2:] WHERE id = 1$$);
SELECT * FROM in_argument, in_filter, in_sort_key, in_outer_call, in_ordered_call;
DROP TABLE list CASCADE;

-- The iterations of a recursion.
CREATE TABLE folder (id int PRIMARY KEY, parent int, name text);
INSERT INTO folder SELECT n * 5 % 13, nullif((n - 1) * 5 % 13, 0), chr(96 + n) FROM generate_series(1, 12) n;
CREATE INCREMENTAL VIEW paths AS
SELECT f.id, (WITH RECURSIVE up AS (SELECT f.parent, f.name UNION ALL SELECT p.parent, p.name FROM up JOIN folder p ON p.id = up.parent)
              SELECT string_agg(name, '<') FROM up)
FROM folder f;
CREATE INCREMENTAL VIEW nearest AS
WITH RECURSIVE down AS (SELECT id, name FROM folder WHERE parent IS NULL
                        UNION ALL SELECT c.id, c.name FROM down JOIN folder c ON c.parent = down.id)
SELECT name FROM down LIMIT 3;
CALL checked($$DELETE FROM folder WHERE name = 'b'; UPDATE folder SET parent = 5 WHERE name = 'c'$$);
SELECT * FROM paths WHERE id = 8;

\i sql/include/end.sql
