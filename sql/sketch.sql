-- Sketches in plain queries and in views, and their error against percentile_disc.
\i sql/include/begin.sql

-- The ranks are those of percentile_disc. Zero and non-finite values are exact, and NULL is skipped.
CREATE TABLE odd (x float8);
INSERT INTO odd VALUES ('NaN'), ('Infinity'), (100), (1), ('-0'), (NULL), (0), (-3), ('-Infinity');
SELECT f, ivm.approx_percentile(x, f), ivm.quantile(ivm.sketch(x), f), percentile_disc(f) WITHIN GROUP (ORDER BY x)
FROM odd, unnest('{0,0.125,0.126,0.5,0.625,0.75,0.875,1}'::float8[]) f GROUP BY f ORDER BY f;
SELECT ivm.sketch(x), ivm.approx_percentile(x, 0.5), ivm.sketch_merge(NULL) FROM odd WHERE x IS NULL;
SELECT ivm.approx_percentile(x, NULL), ivm.sketch(x, NULL), ivm.quantile(ivm.sketch(x), NULL) FROM odd;
SELECT i, ivm.approx_percentile(i, 1, 0.001) OVER (ORDER BY i DESC ROWS 1 PRECEDING) FROM generate_series(1, 3) i;

CALL fails($$SELECT ivm.approx_percentile(x, 1.5) FROM odd$$);
CALL fails($$SELECT ivm.quantile(ivm.sketch(x), 'NaN') FROM odd$$);
CALL fails($$SELECT ivm.approx_percentile(i, i / 10.0) FROM generate_series(1, 2) i$$);
CALL fails($$SELECT ivm.sketch(x, 0) FROM odd$$);
CALL fails($$SELECT ivm.sketch_merge('v1:6{0:9223372036854775807}') FROM odd$$);
-- A view refuses bad constants before it has any row.
CALL fails($$CREATE MATERIALIZED VIEW bad USING incremental AS
  SELECT ivm.approx_percentile(x, 99) FROM odd WHERE x = 5$$);
CALL fails($$CREATE MATERIALIZED VIEW bad USING incremental AS SELECT ivm.sketch(x, 1) FROM odd WHERE x = 5$$);

-- One that comes from the data fails the write.
CREATE TABLE tuned (x float8, accuracy float8);
CREATE INCREMENTAL VIEW by_accuracy AS SELECT ivm.sketch(x, accuracy) FROM tuned;
INSERT INTO tuned VALUES (1, 2);
DROP TABLE tuned CASCADE;
-- Input, output and equality.
CREATE TABLE saved AS SELECT ivm.sketch(x) AS s FROM odd;
SELECT s, ivm.sketch_send(s), s::text::ivm.sketch = s AS same, s <> 'v1:6{0:2}' AS differs FROM saved;
CALL fails($$SELECT '0.5'::ivm.sketch$$);
CALL fails($$SELECT 'v1:6{2:1,1:1}'::ivm.sketch$$);
CALL fails($$SELECT 'v1:6{1:-1}'::ivm.sketch$$);
\getenv builddir PG_ABS_BUILDDIR
\set file :builddir '/results/sketch.bin'
\set save '\\copy saved TO ' :'file' ' (FORMAT binary)'
\set load '\\copy saved FROM ' :'file' ' (FORMAT binary)'
:save
:load
SELECT count(*), count(DISTINCT s) FROM saved;
\set cut '\\copy (SELECT substr(ivm.sketch_send(s), 1, 9) FROM saved) TO ' :'file' ' (FORMAT binary)'
:cut
:load

-- Views of every shape follow their queries.
CREATE TABLE m (id int, g int, x numeric, accuracy float8);
CREATE INCREMENTAL VIEW latency AS
SELECT g, ivm.approx_percentile(x, 0.5) AS p50, ivm.approx_percentile(x, 99 / 100.0, 0.01) AS p99, ivm.sketch(x) AS s
FROM m GROUP BY g;
CREATE INCREMENTAL VIEW total AS SELECT ivm.sketch_merge(s), ivm.sketch_merge(DISTINCT s) AS once FROM latency;
CREATE INCREMENTAL VIEW shapes AS
SELECT g, ivm.approx_percentile(x, 1, 0.001) FILTER (WHERE id % 2 = 1), ivm.sketch(DISTINCT x), max(x)
FROM m GROUP BY ROLLUP (g);
CREATE INCREMENTAL VIEW correlated AS
SELECT (SELECT ivm.sketch(x ORDER BY id) FROM m WHERE g = i) FROM generate_series(0, 2) i;
CREATE INCREMENTAL VIEW reread AS
SELECT g, ivm.approx_percentile(x, g / 2.0) AS by_key, ivm.approx_percentile(DISTINCT x, 0.5), ivm.sketch(x, accuracy)
FROM m GROUP BY g;
CALL checked($$INSERT INTO m VALUES
  (1, 1, 10, 0.1), (2, 1, 10, 0.01), (3, 1, -2.5, 0.01), (4, 2, 'NaN', 0.01), (5, 2, 0, 0.01), (6, 0, NULL, 0.01)$$);
TABLE latency ORDER BY g;
CALL checked($$UPDATE m SET x = 10.01 WHERE id = 2$$);
CALL checked($$DELETE FROM m WHERE id IN (1, 4)$$);
CALL checked($$UPDATE m SET x = NULL WHERE id = 5$$);
CALL checked($$UPDATE m SET g = 0 WHERE id = 3$$);
CALL checked($$DELETE FROM m$$);
TABLE total;
SELECT view, rescans > 0 AS rescanned
FROM unnest('{latency,total,correlated,reread}'::regclass[]) view, ivm.counters(view);
-- The three columns of latency share one sketch.
SELECT count(*) FROM pg_attribute
WHERE atttypid = 'ivm.sketch'::regtype
  AND attrelid = substring(ivm.explain('latency') FROM 'Stored in: (\S+)')::regclass;
DROP INCREMENTAL VIEW total, latency, shapes, correlated, reread;

-- A merge is as coarse as its coarsest sketch, and only while that sketch is there.
CREATE TABLE shards AS
SELECT accuracy, ivm.sketch(i, accuracy) AS s
FROM generate_series(100, 101) i, unnest('{0.1,0.01,0.001}'::float8[]) accuracy GROUP BY accuracy;
CREATE INCREMENTAL VIEW merged AS SELECT ivm.sketch_merge(s) FROM shards;
TABLE merged;
CALL checked($$DELETE FROM shards WHERE accuracy = 0.1$$);
CALL checked($$DELETE FROM shards WHERE accuracy = 0.01$$);
TABLE merged;
CALL checked($$INSERT INTO shards VALUES (0.5, 'v1:0{0:1}')$$);
DROP INCREMENTAL VIEW merged;

-- The error bound, after nine rows in ten and then the largest of the rest have gone. The fine sketches are toasted.
-- Large deletes must be absorbed, not answered with a rebuild.
SET ivm.rebuild_threshold = 0;
CREATE TABLE sample (id int, shape text, x float8);
CREATE INCREMENTAL VIEW summary AS
SELECT shape, ivm.sketch(x) AS coarse, ivm.sketch(x, 0.0001) AS fine, ivm.approx_percentile(x, 0.99) AS p99
FROM sample GROUP BY shape;
CREATE INCREMENTAL VIEW overall AS SELECT ivm.sketch_merge(fine) AS fine FROM summary;
INSERT INTO sample
SELECT id, shape, x
FROM generate_series(1, 20000) id, LATERAL (SELECT (id * 7919 % 20011) / 20011::float8) draw(u),
     LATERAL (VALUES ('uniform', 1000 * u), ('heavy tail', u ^ -3),
                     ('mixed sign', trunc(1000 * tan(pi() * (u - 0.5))))) v(shape, x);
CALL checked($$DELETE FROM sample WHERE id % 10 <> 0$$);
CALL checked($$DELETE FROM sample WHERE x > 1e6 OR (shape = 'uniform' AND x > 900)$$);
WITH fractions AS (SELECT array_agg(i / 1000::float8) AS fs FROM generate_series(0, 1000) i),
truth AS (
  SELECT shape, fs, percentile_disc(fs) WITHIN GROUP (ORDER BY x) AS xs FROM sample, fractions GROUP BY shape, fs)
SELECT shape, count(*) AS fractions,
       bool_and(abs(ivm.quantile(coarse, f) - x) <= 0.01 * abs(x)) AS coarse_holds,
       bool_and(abs(ivm.quantile(fine, f) - x) <= 0.0001 * abs(x)) AS fine_holds,
       bool_and(abs(p99 - x) <= 0.01 * abs(x)) FILTER (WHERE f = 0.99) AS p99_holds
FROM summary JOIN truth USING (shape), unnest(fs, xs) exact(f, x) GROUP BY shape ORDER BY shape;
SELECT view, rescans, rebuilds FROM unnest('{summary,overall}'::regclass[]) view, ivm.counters(view);

-- Parallel workers give the same bytes.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
PREPARE spread AS SELECT ivm.sketch(x, 0.0001) AS fine, ivm.approx_percentile(x, 0.9, 0.0001) AS p90 FROM sample;
EXPLAIN (COSTS OFF) EXECUTE spread;
CREATE TABLE gathered AS EXECUTE spread;
SELECT g.fine = o.fine AS same_sketch, p90 = ivm.quantile(o.fine, 0.9) AS same_percentile FROM gathered g, overall o;

\i sql/include/end.sql
