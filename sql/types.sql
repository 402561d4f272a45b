-- A view can have columns of any type: types without equality, values that are equal but not identical (1.0 and 1.00),
-- and values that are too long for an index.
\i sql/include/begin.sql

CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TYPE pair AS (x int, y text);
CREATE DOMAIN required AS int NOT NULL;
CREATE TABLE odd (id int, doc json, spot point, list int[], mood mood, pair pair, must required, span int4range);
CREATE INCREMENTAL VIEW no_equality AS SELECT doc, spot FROM odd;
CREATE INCREMENTAL VIEW whole_row AS SELECT odd AS whole FROM odd;
CREATE INCREMENTAL VIEW keys AS SELECT list, pair, span, max(mood) FROM odd GROUP BY list, pair, span;
CREATE INCREMENTAL VIEW padded AS SELECT a.id, b.must FROM odd a LEFT JOIN odd b ON b.id = a.id + 1;
CALL checked($$INSERT INTO odd VALUES
  (1, '{"a":1}', '(1,2)', '{1,NULL}', 'low', (1, NULL), 1, '[1,3)'),
  (2, '{"a": 1}', '(1,2)', '{1,NULL}', 'high', (1, NULL), 2, '[1,2]'),
  (3, NULL, NULL, '{}', NULL, (NULL, NULL), 3, 'empty'),
  (4, NULL, NULL, '{}', NULL, NULL, 4, 'empty')$$);
CALL checked($$DELETE FROM odd WHERE id IN (2, 4)$$);
TABLE keys ORDER BY list;

-- Of two equal rows, the view loses the one that was deleted. A group's key is written as in one of its remaining rows.
CREATE TABLE spelling (id int, n numeric, f float8);
INSERT INTO spelling VALUES (1, 1.0, 0);
CREATE INCREMENTAL VIEW spelled AS SELECT n, f FROM spelling;
CREATE INCREMENTAL VIEW grouped AS SELECT n, count(*) FROM spelling GROUP BY n;
INSERT INTO spelling VALUES (2, 1.00, '-0');
SELECT n = 1 AS one, count FROM grouped;
DELETE FROM spelling WHERE id = 1;
TABLE spelled;
TABLE grouped;
CALL checked($$UPDATE spelling SET n = 1.000$$);

-- Long keys that differ only at their end, and are stored out of line.
CREATE TABLE essay (id int, body text);
CREATE INCREMENTAL VIEW bodies AS SELECT body, count(*), max(id) FROM essay GROUP BY body;
CREATE INCREMENTAL VIEW twins AS SELECT a.id, b.body FROM essay a JOIN (SELECT DISTINCT body FROM essay) b USING (body);
CALL checked($$INSERT INTO essay
  SELECT id, (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 500) i) || id % 2 FROM generate_series(1, 3) id$$);
CALL checked($$DELETE FROM essay WHERE id = 3$$);
SELECT length(body), right(body, 1), count, max FROM bodies ORDER BY 2;

-- A view with no columns.
CREATE INCREMENTAL VIEW empty_rows AS SELECT FROM essay;
CALL checked($$DELETE FROM essay WHERE id = 1$$);
SELECT count(*) FROM empty_rows;

\i sql/include/end.sql
