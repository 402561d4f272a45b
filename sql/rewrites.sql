-- Queries that are cheap only once the planner has rewritten them. Each is measured with its rule and without.
\i sql/include/begin.sql
\i sql/include/rows_touched.sql

CREATE TABLE topic (id int PRIMARY KEY, title text) WITH (autovacuum_enabled = off);
CREATE TABLE post (id int PRIMARY KEY, topic int, at int, author int, state text) WITH (autovacuum_enabled = off);
CREATE TABLE term (id int PRIMARY KEY, starts int, ends int, opens date, closes date) WITH (autovacuum_enabled = off);
INSERT INTO topic SELECT i, 't' || i FROM generate_series(1, 4) i;
INSERT INTO post SELECT i, 1 + i % 3, i, i % 500, CASE WHEN i < 10 THEN 'pinned' END FROM generate_series(1, 3000) i;
INSERT INTO term
SELECT i, 3 * i, nullif(3 * i + 3, 3003), date '2000-01-01' + 3 * i, date '2000-01-01' + 3 * i + 3 FROM generate_series(1, 1000) i;
ANALYZE topic, post, term;

-- Follows the advice for the query. Says whether the change and its undoing each touch under `bound` rows.
CREATE PROCEDURE measure(rule text, query text, change text, undo text, bound int DEFAULT 100) LANGUAGE plpgsql AS $$
DECLARE
  disabled text;
  statement text;
  most numeric;
BEGIN
  FOREACH disabled IN ARRAY ARRAY['', rule] LOOP
    PERFORM set_config('ivm.disabled_rules', disabled, false);
    FOR statement IN SELECT remedy FROM ivm.assess(query) WHERE kind = 'index' LOOP
      IF disabled = '' THEN RAISE INFO '%', statement; END IF;
      EXECUTE statement;
    END LOOP;
    EXECUTE 'CREATE MATERIALIZED VIEW v USING incremental AS ' || query;
    COMMIT;
    most := 0;
    FOREACH statement IN ARRAY ARRAY[change, undo] LOOP
      CALL commit_counting(statement, most);
      PERFORM compare_views('after ' || statement);
    END LOOP;
    RAISE INFO '% %: % % rows', CASE disabled WHEN '' THEN 'with' ELSE 'without' END, rule,
      CASE WHEN most < bound THEN 'under' ELSE 'over' END, bound;
    DROP MATERIALIZED VIEW v;
    FOR statement IN SELECT indexname FROM pg_indexes WHERE schemaname = 'test' AND indexname NOT LIKE '%pkey' LOOP
      EXECUTE format('DROP INDEX %I', statement);
    END LOOP;
  END LOOP;
  RESET ivm.disabled_rules;
END $$;
CREATE PROCEDURE add_post(rule text, query text, at int DEFAULT 1500) LANGUAGE plpgsql AS $$
BEGIN
  CALL measure(rule, query, format('INSERT INTO post VALUES (0, 1, %s, 1)', at), 'DELETE FROM post WHERE id = 0');
END $$;
CREATE PROCEDURE rename_topic(rule text, query text) LANGUAGE plpgsql AS $$
BEGIN
  CALL measure(rule, query, 'UPDATE topic SET title = ''new'' WHERE id = 1', 'UPDATE topic SET title = ''t1'' WHERE id = 1');
END $$;

-- An outer join of which only the padded rows are kept, or only the others.
CALL rename_topic('simpler_joins', 'SELECT title FROM topic t LEFT JOIN post p ON p.topic = t.id AND p.at > t.id WHERE p.id IS NULL');
CALL add_post('simpler_joins', 'SELECT id FROM post p WHERE at = (SELECT max(at) FROM post WHERE topic = p.topic)', 4000);

-- Intervals that are open at one end, or written in other ways.
CALL add_post('join_ranges', 'SELECT p.id, t.id AS term FROM post p JOIN term t ON at >= starts AND (at < ends OR ends IS NULL)');
CALL add_post('join_ranges', 'SELECT p.id, t.id AS term FROM post p JOIN term t ON NOT (at < starts OR at >= ends)');
CALL measure('join_ranges',
  'SELECT a.id, b.id AS other FROM term a JOIN term b ON (a.opens, a.closes) OVERLAPS (b.opens, b.closes)',
  $$INSERT INTO term VALUES (0, 0, 0, '2004-01-01', '2004-01-03')$$, 'DELETE FROM term WHERE id = 0');
-- An interval that another table links to the rows, one that is measured in seconds, and one that no index of yours can hold.
CALL measure('join_ranges',
  'SELECT p.id FROM post p JOIN topic t ON t.id = p.topic JOIN term m ON m.id = length(t.title) * t.id AND at BETWEEN starts AND ends',
  'UPDATE term SET ends = ends + 1 WHERE id = 2', 'UPDATE term SET ends = ends - 1 WHERE id = 2');
CREATE TABLE visit WITH (autovacuum_enabled = off) AS
SELECT i AS id, i % 2 AS site, timestamptz '2000-01-01' + i * interval '10 hours' AS at FROM generate_series(1, 2000) i;
ANALYZE visit;
CALL measure('join_ranges',
  'SELECT a.id FROM visit a JOIN visit b ON a.site = b.site AND a.at < b.at AND extract(epoch FROM b.at - a.at) < 86400',
  $$INSERT INTO visit VALUES (0, 1, '2001-01-01')$$, 'INSERT INTO visit VALUES (0, 0, NULL)');
CALL measure('stored_join_keys',
  'SELECT v.id FROM visit v JOIN term t ON v.site = t.id % 2 AND v.at::date BETWEEN opens AND closes',
  'UPDATE term SET closes = closes + 1 WHERE id = 2', 'UPDATE term SET closes = closes - 1 WHERE id = 2');

-- A value of the whole partition that the query only tests.
CALL add_post('partition_groups', 'SELECT id, m FROM (SELECT *, max(at) OVER (PARTITION BY topic) AS m FROM post) p WHERE at = m', 4000);
CALL add_post('partition_groups', 'SELECT id FROM (SELECT *, count(*) OVER (PARTITION BY state) AS n FROM post) p WHERE n > 1');
CALL add_post('partition_groups', 'SELECT id, at > avg(at) OVER () AS is_late FROM post', 4000);
CALL add_post('keyed_thresholds', 'SELECT id, at > avg(at) OVER (PARTITION BY topic) AS is_late FROM post', 4000);

-- A dimension's columns that a LIMIT or a grouping only carries.
CALL rename_topic('late_columns', 'SELECT p.id, title FROM post p JOIN topic t ON t.id = p.topic ORDER BY at DESC LIMIT 10');
CALL rename_topic('late_columns', 'SELECT DISTINCT ON (t.id) title, at FROM post p JOIN topic t ON t.id = p.topic ORDER BY t.id, at DESC');
CALL rename_topic('late_columns', 'SELECT t.id, title, count(DISTINCT author) FROM topic t LEFT JOIN post p ON t.id = p.topic GROUP BY t.id');

-- A new first row takes the place of the last, and the others are not looked up again.
CALL measure('merged_limits', 'SELECT id FROM post ORDER BY at DESC LIMIT 50',
  'INSERT INTO post SELECT min(id) - 1, 1, 4001 - min(id) FROM post', 'SELECT', 80);
DELETE FROM post WHERE id < 1;
-- Nor are the rows that tie with it, however many they are, nor the first rows of the many keys that a change misses.
CALL add_post('merged_limits', 'SELECT id FROM (SELECT id, rank() OVER (ORDER BY topic) AS place FROM post) p WHERE place = 1');
CALL measure('merged_limits', 'SELECT t.id, n.* FROM term t, LATERAL (SELECT at FROM post WHERE id < 40 ORDER BY abs(at - starts), id LIMIT 2) n',
  'INSERT INTO post VALUES (0, 1, -50)', 'DELETE FROM post WHERE id = 0', 10000);

-- The first row that passes a filter is found in an index of those rows.
CALL measure('first_match_joins', $$SELECT t.id, (SELECT p.id FROM post p WHERE topic = t.id AND state = 'pinned' AND at > t.id
  ORDER BY at DESC LIMIT 1) AS pinned FROM topic t$$, 'UPDATE post SET state = NULL WHERE id = 9', $$UPDATE post SET state = 'pinned' WHERE id = 9$$);

-- Late columns rest on the primary key. The view follows when the key goes or comes, or no longer covers all rows.
CREATE INCREMENTAL VIEW newest AS SELECT p.id, title FROM post p JOIN topic t ON t.id = p.topic ORDER BY at DESC, title LIMIT 4;
CREATE INCREMENTAL VIEW authors AS
SELECT t.id, title, count(DISTINCT author) FROM topic t JOIN post p ON t.id = p.topic GROUP BY t.id, title;
ALTER TABLE topic DROP CONSTRAINT topic_pkey;
CALL checked($$INSERT INTO topic VALUES (1, 'twin'), (2, 't2')$$);
CALL checked($$DELETE FROM topic WHERE ctid NOT IN (SELECT min(ctid) FROM topic GROUP BY id)$$);
ALTER TABLE topic ADD PRIMARY KEY (id);
CALL checked($$UPDATE topic SET title = 'again' WHERE id = 1$$);
CREATE TABLE old_topic () INHERITS (topic);
CALL checked($$INSERT INTO old_topic VALUES (1, 'old')$$);
DROP MATERIALIZED VIEW newest, authors;

-- The choice of partial aggregates needs no value of the clock.
CREATE INCREMENTAL VIEW dated AS
SELECT title, n FROM (SELECT title, count(*) AS n FROM post p JOIN topic t ON t.id = p.topic GROUP BY title) c
WHERE n < current_date - date '2000-01-01';
CALL checked('DELETE FROM post WHERE id = 1');

\i sql/include/end.sql
