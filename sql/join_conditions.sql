-- A join finds rows by conditions that it derives from the query's. Those must lose no row and raise no error, even
-- for the values at which a type's arithmetic stops being that of real numbers.
\i sql/include/begin.sql
SET TimeZone = 'Pacific/Apia';  -- it skipped 30 December 2011, and had summer time

CREATE FUNCTION nth(items anyarray, i int) RETURNS anyelement LANGUAGE sql AS $$
  SELECT items[1 + i % cardinality(items)] $$;
CREATE TABLE sample AS SELECT i AS id, i % 2 AS k,
  nth('{0,1,2,5,6,-5,NULL,2147483647,-2147483648}'::int[], i) AS wide,
  nth('{0,1,2,5,7,-3,NULL}'::int[], i) AS n,
  nth('{0,5,NULL,9223372036854775807,-9223372036854775808,2147483648,1}'::bigint[], i) AS big,
  nth('{0,0.5,5,5.5,-5,NULL,NaN,Infinity,-Infinity,1e30,5.000000000000000000001}'::numeric[], i) AS x,
  nth('{0,0.1,0.2,0.30000000000000004,0.3,1e16,10000000000000002,NULL,NaN,Infinity,-Infinity,5e307,1e-300}'::float8[], i) AS f,
  nth('{0.1,0.2,0.3,16777216,16777218,NULL,NaN}'::float4[], i) AS short,
  nth('{2011-12-29,2011-12-30,2011-12-31,2012-01-31,2012-02-29,2012-03-31,2013-02-28,NULL,infinity,-infinity}'::date[], i) AS d,
  nth('{2011-12-29,2011-12-31,2012-01-01,NULL,4713-01-02 BC,5874897-12-31}'::date[], i) AS far,
  nth('{2011-12-29 12:00,2011-12-30 12:00,2011-12-31 12:00,2012-01-29,2012-01-31,2012-02-29,2012-03-31,2013-01-23,
        2012-04-01 03:30,NULL,infinity,-infinity,250000-01-01 00:00:00.000001}'::timestamp[], i) AS t,
  nth('{2011-12-28 12:00,2011-12-29 12:00,2011-12-31 12:00,2012-01-01 12:00,2012-01-31 12:00,2012-02-29 12:00,
        2012-03-31 12:00,2012-04-01 12:00,NULL,infinity,-infinity}'::timestamptz[], i) AS z,
  nth('{1 day,24 hours,1 month,-1 month 3 days,1 year,NULL,0}'::interval[], i) AS span,
  nth(ARRAY['a', 'A', 'b', '', NULL, repeat('long', 900), 'ab'], i) AS s,
  nth(ARRAY['{}', '{1,2}', '{NULL}', NULL, '{2147483647,0}', '{{5},{5}}'], i)::int[] AS list,
  nth(ARRAY['empty', '[0,5)', '(,1]', '[5,)', NULL, '(,)'], i)::int4range AS r,
  nth(ARRAY['empty', '[0,5]', '(,0.5)', '[5,)', NULL, '[Infinity,NaN]', '(,)'], i)::numrange AS xr
FROM generate_series(0, 25) i;
CREATE TABLE a AS TABLE sample;
CREATE TABLE b AS TABLE sample;
CREATE VIEW groups AS
SELECT id, min(k) AS k, min(n) AS n, min(wide) AS wide, min(s) AS s, min(list) AS list, array_agg(s) AS words
FROM b GROUP BY id;

-- Checks an inner, an outer and an anti join, as each side loses and gains all rows, and as both change at once.
CREATE PROCEDURE check_join(condition text, other text = 'b') LANGUAGE plpgsql AS $$
DECLARE
  change text;
BEGIN
  EXECUTE format('CREATE MATERIALIZED VIEW v USING incremental AS
    SELECT 1 AS kind, a.id, b.id AS other FROM a JOIN %2$s b ON %1$s UNION ALL
    SELECT 2, a.id, b.id FROM a LEFT JOIN %2$s b ON %1$s UNION ALL
    SELECT 3, a.id, NULL FROM a WHERE NOT EXISTS (SELECT FROM %2$s b WHERE %1$s)', condition, other);
  FOREACH change IN ARRAY ARRAY['DELETE FROM a', 'INSERT INTO a TABLE sample', 'DELETE FROM b',
    'INSERT INTO b TABLE sample', 'INSERT INTO a TABLE sample LIMIT 9; DELETE FROM b WHERE id % 3 = 0',
    'SET LOCAL ivm.batch_rows = 0; DELETE FROM a; INSERT INTO a TABLE sample; INSERT INTO b SELECT * FROM sample WHERE id % 3 = 0']
  LOOP
    EXECUTE change;
    COMMIT;
    PERFORM compare_views(format('on %s after %s', condition, change));
  END LOOP;
  RAISE INFO '% pairs', (SELECT count(*) FROM v WHERE kind = 1);
  DROP MATERIALIZED VIEW v;
END $$;

-- Solving these for the other side leaves the type's range.
CALL check_join('a.wide BETWEEN b.n - 5 AND b.n + 5');
CALL check_join('a.big > 2 - b.n AND a.big <= 5.5 - b.n');
CALL check_join('a.big = b.n + 3');
CALL check_join('a.far BETWEEN b.d - 2 AND b.d + 2');
-- NaN is the greatest number, and infinity minus infinity is NaN.
CALL check_join('a.x - b.x BETWEEN -5 AND 5');
CALL check_join('a.x - b.x >= 0');
CALL check_join('a.x + b.x >= a.n AND a.x + b.x <= a.x');
CALL check_join('a.x - b.x BETWEEN a.n AND a.x');
CALL check_join('abs(a.x - b.n) <= a.x');
-- Floats round.
CALL check_join('a.f BETWEEN b.f + 0.1 AND b.f + 1');
CALL check_join('abs(a.f - b.f) <= 0.1');
CALL check_join('a.f = b.f + 0.2');
CALL check_join('a.short BETWEEN b.short AND b.short + 0.1::float4');
-- Months and days have no fixed length.
CALL check_join($$a.t BETWEEN b.t + interval '1 month' AND b.t + interval '1 month'$$);
CALL check_join($$a.z BETWEEN b.z + interval '1 day' AND b.z + interval '1 day'$$);
CALL check_join('a.z BETWEEN b.z - a.span AND b.z + a.span');
CALL check_join($$a.t BETWEEN b.t AND b.t + interval '0.000001 s'$$);
CALL check_join('a.z >= b.d AND a.z < b.d + 1');
CALL check_join('(a.d, a.d) OVERLAPS (b.d, b.d)');
CALL check_join('a.t >= b.z AND a.t <= b.z');
SET TimeZone = 'Pacific/Auckland';
CALL check_join($$a.t BETWEEN b.z - interval '1 hour' AND b.z + interval '1 hour'$$);
SET TimeZone = 'Pacific/Apia';
CALL check_join($$NULLIF(NULLIF(a.z, 'infinity'), '-infinity') - b.z BETWEEN '1 day' AND '1 month'$$,
                '(SELECT * FROM b WHERE isfinite(z))');
CALL check_join('abs(extract(epoch FROM a.z) - extract(epoch FROM b.z)) <= 86400');
-- The ends of an interval may be in the wrong order, or NULL.
CALL check_join('a.x BETWEEN b.n AND b.wide');
CALL check_join('a.n <= b.wide AND b.n <= a.wide');
CALL check_join('a.far BETWEEN b.d AND b.far');
CALL check_join('b.n <= a.n AND (b.wide IS NULL OR a.n < b.wide)');
CALL check_join('b.r @> a.wide');
CALL check_join('a.x <@ b.xr');
CALL check_join('a.r && b.r');
-- A pair that satisfies several arms counts once.
CALL check_join('a.n = b.n OR a.s = b.s OR a.k = b.wide');
CALL check_join('a.k = b.k AND (lower(a.s) = lower(b.s) OR a.n BETWEEN b.n AND b.n + 1)');
CALL check_join('a.n = b.n OR a.n IS NULL OR b.n IS NULL');
CALL check_join('(a.n, a.s, a.wide, a.x) IS NOT DISTINCT FROM (b.n, b.s, b.wide, b.x)');
CALL check_join('a.big = ANY (b.list)');
CALL check_join('(a.n, a.s) >= (b.n, b.s)');
CALL check_join('(a.k, a.n) < (b.k, b.n + 1) OR a.s = b.s');
-- An arm is not evaluated where an earlier one guards it.
CALL check_join('b.n = 0 OR a.n = 10 / b.n');
-- On a backing table, values that are too long for an index entry are kept apart.
CALL check_join('a.s IS NOT DISTINCT FROM b.s OR a.n = b.n', 'groups');
CALL check_join('a.s = b.s OR b.s IS NULL', 'groups');
CALL check_join('a.s = ANY (b.words)', 'groups');
CALL check_join('b.s BETWEEN a.s AND a.s || ''z''', 'groups');
CALL check_join('a.n BETWEEN b.n AND b.wide', 'groups');
-- A stored key is computed only for the rows that the conditions on its table let through.
CALL check_join('10 / b.n = a.n', '(SELECT * FROM b WHERE n <> 0)');
CALL check_join($$to_char(a.z, 'YYYY-MM') IS NOT DISTINCT FROM to_char(b.t, 'YYYY-MM')$$);

\i sql/include/end.sql
