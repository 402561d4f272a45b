-- Every family of aggregate, as groups appear, change and vanish.
\i sql/include/begin.sql

CREATE TABLE m (id int, g text, i int, n numeric, f float8, b bool, span interval);
CREATE AGGREGATE product(int) (SFUNC = int4mul, STYPE = int);
CREATE INCREMENTAL VIEW sums AS SELECT g, count(*), count(i) AS known, sum(i), avg(i), sum(span) AS span FROM m GROUP BY g;
CREATE INCREMENTAL VIEW overall AS SELECT count(*), sum(i), min(i) FROM m;
CREATE INCREMENTAL VIEW extremes AS SELECT g, min(i), max(i) FROM m GROUP BY g;
CREATE INCREMENTAL VIEW logic AS SELECT g, bool_and(b), bool_or(b), bit_and(i), bit_or(i), bit_xor(i) FROM m GROUP BY g;
CREATE INCREMENTAL VIEW spread AS SELECT g, var_pop(i), stddev_samp(i), regr_count(i, id) FROM m GROUP BY g;
CREATE INCREMENTAL VIEW busy AS
SELECT upper(g), 10 * count(*) FILTER (WHERE b) AS score FROM m GROUP BY upper(g) HAVING count(*) > 2;
CREATE INCREMENTAL VIEW distincts AS SELECT g, count(DISTINCT i), sum(DISTINCT i) FROM m GROUP BY g;
CREATE INCREMENTAL VIEW holistic AS
SELECT g, array_agg(i ORDER BY id), json_agg(b ORDER BY id), percentile_disc(0.5) WITHIN GROUP (ORDER BY i), product(i)
FROM m GROUP BY g;
CREATE INCREMENTAL VIEW cubed AS SELECT g, b, grouping(g, b), count(*) FROM m GROUP BY CUBE (g, b);
CREATE INCREMENTAL VIEW histogram AS SELECT size, count(*) FROM (SELECT count(*) AS size FROM m GROUP BY g) x GROUP BY size;
TABLE overall;

CALL checked($$INSERT INTO m (id, g, i, b, span) VALUES
  (1, 'a', 3, true, '1 day'), (2, 'a', 3, true, '1 mon'), (3, 'a', 6, false, NULL), (4, 'b', NULL, NULL, NULL),
  (5, NULL, 1, true, '2 hours')$$);
TABLE sums ORDER BY g;
-- One of two equal minimums, and then the other.
CALL checked($$DELETE FROM m WHERE id = 1$$);
CALL checked($$UPDATE m SET g = 'b' WHERE id = 2$$);
TABLE extremes ORDER BY g;
-- The last value of a group that stays.
CALL checked($$UPDATE m SET i = NULL, b = NULL WHERE id = 3$$);
CALL checked($$DELETE FROM m$$);
TABLE overall;
DROP INCREMENTAL VIEW sums, overall, extremes, logic, spread, busy, distincts, holistic, cubed, histogram;

-- A numeric sum gives back its scale, and recovers from NaN and infinity.
CREATE INCREMENTAL VIEW decimals AS SELECT sum(n), avg(n) FROM m;
CALL checked($$INSERT INTO m (id, n) VALUES (1, 1.5), (2, 2.125), (3, 'NaN'), (4, 'Infinity'), (5, '-Infinity')$$);
CALL checked($$DELETE FROM m WHERE id = 3$$);
CALL checked($$DELETE FROM m WHERE id = 4$$);
CALL checked($$DELETE FROM m WHERE id = 5$$);
CALL checked($$DELETE FROM m WHERE id = 2$$);
TABLE decimals;

-- A huge float leaves no trace in the sum that it passed through.
CREATE INCREMENTAL VIEW floats AS SELECT sum(f), avg(f) FROM m;
INSERT INTO m (id, f) VALUES (6, 0.25), (7, 1e100);
INSERT INTO m (id, f) VALUES (8, 0.5), (9, 'NaN');
TABLE floats;
CALL checked($$DELETE FROM m WHERE id IN (7, 9)$$);
TABLE floats;

\i sql/include/end.sql
