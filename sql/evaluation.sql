-- Values and errors that depend on how the server evaluates an expression.
\i sql/include/begin.sql

CREATE TABLE a (x int, y int);
CREATE TABLE b (z int);
INSERT INTO a VALUES (1, NULL);
INSERT INTO b VALUES (1);

-- Records compare as values, where NULL equals NULL.
CREATE INCREMENTAL VIEW same_record AS SELECT r = r AS same, r *= r AS identical FROM (SELECT ROW(x, y) AS r FROM a) q;
CREATE INCREMENTAL VIEW record_join AS
SELECT count(*) FROM (SELECT ROW(x, y) AS r FROM a) p JOIN (SELECT ROW(x, y) AS r FROM a) q USING (r);
CREATE INCREMENTAL VIEW padded_join AS SELECT j::text FROM a LEFT JOIN (b CROSS JOIN b b2 (w)) j ON z > x;

-- None of these divides by zero.
CREATE INCREMENTAL VIEW under_or AS SELECT x FROM a WHERE x = 0 OR (SELECT sum(z / a.x) FROM b) > 0;
CREATE INCREMENTAL VIEW under_coalesce AS SELECT coalesce(y, (SELECT sum(z / a.x) FROM b)) FROM a;
CREATE INCREMENTAL VIEW filtered AS SELECT sum((SELECT max(z / a.x) FROM b)) FILTER (WHERE x <> 0) FROM a;
CREATE INCREMENTAL VIEW windowed AS
SELECT sum((SELECT max(z / a.x) FROM b)) FILTER (WHERE x <> 0) OVER (PARTITION BY y) FROM a;
CREATE INCREMENTAL VIEW counted AS
SELECT CASE WHEN (SELECT count(*) FROM b) > 0 THEN (SELECT 10 / count(*) FROM b) END FROM a;
CREATE INCREMENTAL VIEW stepped AS
SELECT x, k FROM a LEFT JOIN LATERAL (SELECT generate_series(1, 3, x) AS k WHERE x <> 0) l ON true;
CREATE INCREMENTAL VIEW joined AS SELECT 10 / z FROM a JOIN b ON y = z + 7;

CALL checked('INSERT INTO a VALUES (0, 7), (2, NULL)');
CALL checked('DELETE FROM b');
-- The new row of b would have joined the row of a that leaves with it.
CALL checked('DELETE FROM a WHERE y = 7; INSERT INTO b VALUES (0), (5)');

-- The server cannot print these queries so that they parse back to the same.
CREATE INCREMENTAL VIEW one_name AS SELECT to_jsonb(u) FROM (SELECT x, y AS x FROM a) u;
CREATE INCREMENTAL VIEW marked AS
WITH RECURSIVE r (n) AS (SELECT x FROM a UNION ALL SELECT n FROM r) CYCLE n SET c TO 'y' DEFAULT 'n' USING p
SELECT n, c FROM r;
BEGIN ISOLATION LEVEL SERIALIZABLE;
UPDATE a SET x = x + 10, y = x;
SELECT * FROM one_name ORDER BY to_jsonb::text;
TABLE marked ORDER BY n, c;
COMMIT;
SELECT count(*) FROM incremental_views, ivm.verify(view);

\i sql/include/end.sql
