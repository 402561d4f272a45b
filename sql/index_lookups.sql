-- Delta queries read the leaves of a B-tree on integers themselves, and must find what an index scan finds.
\i sql/include/begin.sql
SET ivm.rebuild_threshold = 0;

-- Low fillfactors give the indexes three levels, and many keys at the edge of a page. Key k has k % 20 rows.
CREATE TABLE stock (small int2, usual int4, big int8, second int, note text) WITH (autovacuum_enabled = off);
INSERT INTO stock
SELECT k, k, k, nullif(i, 2), 'n' || i FROM generate_series(-400, 400) k, generate_series(1, abs(k) % 20) i;
INSERT INTO stock VALUES (NULL, NULL, NULL, 1, 'null'), (32767, 2147483647, 9223372036854775807, 1, 'most'),
                         (-32768, -2147483648, -9223372036854775808, 1, 'least');
CREATE INDEX ON stock (small, second) WITH (fillfactor = 10);
CREATE INDEX ON stock (usual) INCLUDE (note) WITH (fillfactor = 10);
CREATE INDEX ON stock (big) WITH (fillfactor = 10);
CREATE INDEX ON stock ((usual / 2) DESC);
CREATE INDEX ON stock ((big / 3) NULLS FIRST);
ANALYZE stock;
CREATE TABLE wanted (narrow int2, wide int8);
CREATE INCREMENTAL VIEW by_small AS SELECT wide, note FROM wanted JOIN stock ON small = wide;
CREATE INCREMENTAL VIEW by_usual AS SELECT wide, note FROM wanted LEFT JOIN stock ON usual = wide;
CREATE INCREMENTAL VIEW by_big AS SELECT wide, note FROM wanted JOIN stock ON big = wide;
CREATE INCREMENTAL VIEW by_narrow AS SELECT narrow FROM wanted WHERE EXISTS (SELECT FROM stock WHERE big = narrow);
CREATE INCREMENTAL VIEW descending AS SELECT wide, note FROM wanted JOIN stock ON usual / 2 = wide;
CREATE INCREMENTAL VIEW nulls_first AS SELECT wide, note FROM wanted JOIN stock ON big / 3 = wide;

-- 65537 and 4294967297 would be taken for 1 if they were cut to the index's width.
CREATE TABLE keys AS SELECT k::int2 AS narrow, k::int8 AS wide FROM generate_series(-405, 405) k;
INSERT INTO keys
SELECT NULL, unnest('{NULL, 65537, 4294967297, 32767, -32768, 2147483647, -2147483648}'::int8[] ||
                    '{9223372036854775807, -9223372036854775808}');
SET ivm.batch_rows = 10000;
CALL checked('INSERT INTO wanted TABLE keys');
CALL checked('DELETE FROM wanted');
SET ivm.direct_evaluation = off;
CALL checked('INSERT INTO wanted SELECT * FROM keys ORDER BY md5(wide::text)');
CALL checked('DELETE FROM wanted');

-- Dead entries, and then pages that VACUUM has deleted.
DELETE FROM stock WHERE small BETWEEN -300 AND 100 OR second = 1;
CALL checked('INSERT INTO wanted TABLE keys');
RESET ivm.direct_evaluation;
VACUUM stock;
CALL checked('DELETE FROM wanted');
CALL checked('INSERT INTO stock SELECT k, k, k, 1 FROM generate_series(-50, 50) k; INSERT INTO wanted TABLE keys');

\i sql/include/end.sql
