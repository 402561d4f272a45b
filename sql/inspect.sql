-- ivm.counts and ivm.counters. The tests of ivm.explain are explain, costs and plans.
\i sql/include/begin.sql

CREATE TABLE link (source text, target text);
INSERT INTO link VALUES ('a', 'b'), ('a', 'c'), ('b', 'd'), ('c', 'd'), ('d', 'e');
CREATE INCREMENTAL VIEW hop AS SELECT DISTINCT x.source, y.target FROM link x JOIN link y ON x.target = y.source;
CREATE INCREMENTAL VIEW walked AS
WITH RECURSIVE r (node) AS (SELECT 'a' UNION ALL SELECT target FROM r JOIN link ON source = node) TABLE r;

-- There are two ways from a to d, and the row stays until both are gone.
SELECT * FROM ivm.counts('hop') ORDER BY tuple;
SELECT * FROM ivm.counts('walked') ORDER BY tuple;
DELETE FROM link WHERE (source, target) = ('a', 'b');
SELECT * FROM ivm.counts('hop') ORDER BY tuple;
DELETE FROM link WHERE (source, target) = ('a', 'c');
SELECT * FROM ivm.counts('hop') ORDER BY tuple;

-- The counters add up net changes, and only the loss of an extreme rescans.
CREATE TABLE score (points int, note text);
INSERT INTO score VALUES (1), (2), (3);
CREATE INCREMENTAL VIEW best AS SELECT max(points) FROM score;
CREATE TABLE start AS SELECT * FROM ivm.counters('best');
CREATE VIEW work AS
SELECT c.runs - s.runs AS runs, c.rows_in - s.rows_in AS rows_in, c.rows_out - s.rows_out AS rows_out,
  c.rescans - s.rescans AS rescans, c.rebuilds, c.total_time > s.total_time AS took_time
FROM ivm.counters('best') c, start s;
UPDATE score SET note = 'not read by the view';
TABLE work;
DELETE FROM score WHERE points = 1;
TABLE work;
DELETE FROM score WHERE points = 3;
TABLE work;

CALL fails($$SELECT ivm.explain('link')$$);
CALL fails($$SELECT ivm.counts('link')$$);
CALL fails($$SELECT ivm.counters('link')$$);

\i sql/include/end.sql
