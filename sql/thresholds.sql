-- A comparison with one row, or with a scalar subquery, costs the rows that cross the bound when that moves.
\i sql/include/begin.sql

CREATE TABLE story (id int PRIMARY KEY, likes int, topic int) WITH (autovacuum_enabled = off);
CREATE TABLE setting (name text PRIMARY KEY, low int, high int);
CREATE TABLE topic (id int PRIMARY KEY, title text);
INSERT INTO story SELECT i, i / 2, i % 1000 FROM generate_series(1, 4000) i;
INSERT INTO story VALUES (0, NULL, 0);
INSERT INTO setting VALUES ('band', 100, 1900), ('other', 0, 0);
INSERT INTO topic SELECT i, 't' || i FROM generate_series(0, 999) i;
CREATE INDEX ON story (likes);
CREATE INDEX ON story (topic);

CREATE INCREMENTAL VIEW by_subquery AS SELECT id FROM story WHERE likes > (SELECT low FROM setting WHERE name = 'band');
CREATE INCREMENTAL VIEW by_join AS
SELECT story.id, title FROM story JOIN topic ON topic.id = topic JOIN setting ON name = 'band' AND likes BETWEEN low AND high;
CREATE INCREMENTAL VIEW by_filter AS
SELECT count(*) FILTER (WHERE likes < low) AS under, count(*) FILTER (WHERE likes = high) AS level
FROM story, setting WHERE name = 'band';
CREATE INCREMENTAL VIEW by_groups AS
SELECT topic FROM story GROUP BY topic HAVING sum(likes) * 1.0 >= (SELECT 2.0 * high FROM setting WHERE name = 'band');
CREATE INCREMENTAL VIEW by_two AS
SELECT id FROM story WHERE likes < (SELECT max(high) FROM setting) AND likes >= (SELECT max(likes) - 500 FROM story);
ANALYZE story, setting, topic;

\i sql/include/rows_touched.sql
CREATE PROCEDURE measure(statements text) LANGUAGE plpgsql AS $$
DECLARE
  touched numeric;
BEGIN
  CALL commit_counting(statements, touched);
  RAISE INFO '% rows touched', CASE WHEN touched < 400 THEN 'few' ELSE 'many' END;
  PERFORM compare_views('afterwards');
END $$;

CALL measure($$UPDATE setting SET low = 101 WHERE name = 'band'$$);
CALL measure($$UPDATE setting SET low = 99, high = 1898 WHERE name = 'band'$$);
CALL measure($$UPDATE setting SET low = 5 WHERE name = 'other'$$);
-- The bound and the rows change together.
CALL measure($$UPDATE setting SET low = 100 WHERE name = 'band'; UPDATE story SET likes = 100 WHERE id IN (7, 3000);
  DELETE FROM story WHERE id = 200; INSERT INTO story VALUES (5000, 2001, 3); UPDATE topic SET title = 'x' WHERE id = 201$$);
-- To or from NULL, or no row, every row changes.
CALL measure($$UPDATE setting SET low = NULL WHERE name = 'band'$$);
CALL checked($$UPDATE setting SET high = 1700 WHERE name = 'band'$$);
CALL checked($$UPDATE setting SET low = 1500, high = 10 WHERE name = 'band'$$);
CALL checked($$DELETE FROM setting WHERE name = 'band'$$);
CALL checked($$INSERT INTO setting VALUES ('band', 3, 1990)$$);
DROP TABLE story, setting, topic CASCADE;

-- Each key has a bound of its own. The key 1.0 is the key 1.00.
CREATE TABLE sensor (id numeric PRIMARY KEY, name text, high int, low numeric);
CREATE TABLE reading (id int PRIMARY KEY, sensor numeric, value int) WITH (autovacuum_enabled = off);
INSERT INTO sensor VALUES (1, 'a', 1900, 100), (2, 'b', 1900, 100), (3, 'c', 1900, NULL);
INSERT INTO reading SELECT i, round(1 + i % 3, i % 2), nullif(i, 7) FROM generate_series(1, 2000) i;
CREATE INDEX ON reading (sensor, value);
CREATE INCREMENTAL VIEW alarms AS
SELECT r.id, name FROM reading r JOIN sensor s ON s.id = sensor WHERE value > high OR value <= low;
CREATE INCREMENTAL VIEW above_average AS
SELECT id FROM reading r WHERE value > (SELECT 1.5 * avg(value) FROM reading WHERE sensor = r.sensor);
ANALYZE sensor, reading;
SELECT line FROM regexp_split_to_table(ivm.explain('alarms'), '\n') line WHERE line ~ '^  sensor:';
CALL measure('UPDATE sensor SET high = high + 3, low = low - 0.5');
CALL measure('INSERT INTO reading VALUES (0, 1, 50000); UPDATE sensor SET high = 1890 WHERE id = 1');
CALL measure('DELETE FROM reading WHERE id IN (0, 1999)');
-- One key's bound moves, while the others change in ways that are no move.
CALL checked($$UPDATE sensor SET high = 1880; UPDATE sensor SET name = 'new' WHERE id = 2; UPDATE sensor SET low = 5 WHERE id = 3$$);
CALL checked($$UPDATE sensor SET high = 1870; UPDATE sensor SET id = 2.0 WHERE id = 2; DELETE FROM sensor WHERE id = 3$$);
CALL checked($$UPDATE sensor SET low = 'NaN' WHERE id = 1; INSERT INTO sensor VALUES (3, 'c', 0, 0)$$);
CALL checked($$UPDATE sensor SET low = '-Infinity' WHERE id = 1$$);
DROP TABLE sensor, reading CASCADE;

-- A bound that cannot be computed raises no error while there is no row to compare with it.
CREATE TABLE bid (lot int, amount int);
INSERT INTO bid VALUES (1, 5), (1, 7), (2, 1);
CREATE INCREMENTAL VIEW popular AS
SELECT lot FROM bid GROUP BY lot HAVING count(*) >= (SELECT count(*)::numeric / count(DISTINCT lot) FROM bid);
-- Each side is the other's bound.
CREATE INCREMENTAL VIEW pairs AS SELECT count(*) FROM bid a, bid b WHERE a.amount < b.amount;
-- A limit that is written like a group key.
CREATE INCREMENTAL VIEW leading_lots AS
SELECT lot, sum(amount) FROM bid GROUP BY lot, (SELECT max(lot) FROM bid) ORDER BY 2, 1 LIMIT (SELECT max(lot) FROM bid);
CREATE INCREMENTAL VIEW cheapest AS SELECT b.lot, z.* FROM bid b, LATERAL (
  SELECT sum(amount) FROM bid WHERE lot <= b.lot GROUP BY lot, (SELECT min(lot) FROM bid)
  ORDER BY 1 LIMIT (SELECT min(lot) FROM bid)) z;
CALL checked('UPDATE bid SET amount = 0 WHERE amount = 7');
CALL checked('DELETE FROM bid');
CALL checked('INSERT INTO bid VALUES (3, 1), (4, 2)');

\i sql/include/end.sql
