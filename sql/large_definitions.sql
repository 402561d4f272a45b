-- The work for a definition grows with its size, and no faster. Past a limit it is refused.
\i sql/include/begin.sql

CREATE TABLE t (id int PRIMARY KEY, x int);
INSERT INTO t SELECT n, n % 5 + 1 FROM generate_series(1, 5) n;

-- `pattern` for each number from 1 to `n`, which is %1$s in it. The number before is %2$s.
CREATE FUNCTION repeated(pattern text, n int) RETURNS text
RETURN (SELECT string_agg(format(pattern, i, i - 1), ' ' ORDER BY i) FROM generate_series(1, n) i);
CREATE FUNCTION definition(shape text, n int) RETURNS text RETURN CASE shape
  WHEN 'shared_joins' THEN 'WITH c0 AS (TABLE t)'
    || repeated(', c%1$s AS (SELECT a.id, b.x FROM c%2$s a JOIN c%2$s b ON b.id = a.x)', n) || ' TABLE c' || n
  WHEN 'shared_unions' THEN 'WITH c0 AS (TABLE t)'
    || repeated(', c%1$s AS (SELECT * FROM c%2$s WHERE id > 2 UNION ALL SELECT * FROM c%2$s WHERE id <= 2)', n)
    || ' SELECT id, min(x) FROM c' || n || ' GROUP BY id'
  WHEN 'shared_constants' THEN 'WITH c0(id, x) AS (VALUES (1, 2), (2, 1))'
    || repeated(', c%1$s AS (SELECT a.id, b.x FROM c%2$s a JOIN c%2$s b ON b.id = a.x)', n)
    || ' SELECT t.* FROM t JOIN c' || n || ' USING (id)'
  WHEN 'branches' THEN 'TABLE t ' || repeated('UNION ALL SELECT id, x + %1$s FROM t', n)
  WHEN 'distinct_branches' THEN 'TABLE t ' || repeated('UNION SELECT id, x + %1$s FROM t', n)
  WHEN 'doubling' THEN 'WITH c0 AS (TABLE t)'
    || repeated(', c%1$s AS (SELECT id, (x + x) %% 7 AS x FROM c%2$s)', n) || ' TABLE c' || n
  WHEN 'row_comparisons' THEN 'SELECT id FROM t WHERE ' || repeat('(', n) || 'x > 1' || repeat(', id) < (true, x)', n)
  WHEN 'sameness' THEN 'SELECT id FROM t WHERE ' || repeat('(', n) || 'x > 1' || repeat(', id) IS NOT DISTINCT FROM (true, x)', n)
  WHEN 'equal_conditions' THEN 'SELECT id FROM t WHERE ' || repeat('(', n) || 'x > 1' || repeat(' AND id > 1) = (x > 2)', n)
END;

-- With verbose, ivm.explain has every delta query, so its length is that of the generated SQL. Without, it is short.
CREATE FUNCTION is_linear(shape text, n int) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('CREATE MATERIALIZED VIEW %I USING incremental AS %s', shape, definition(shape, n));
  EXECUTE format('CREATE MATERIALIZED VIEW twice USING incremental AS %s WITH NO DATA', definition(shape, 2 * n));
  RETURN length(ivm.explain('twice', true)) < 2.5 * length(ivm.explain(shape::regclass, true))
    AND length(ivm.explain('twice')) < 25000
    AND (SELECT max(length(line)) < 500 FROM string_to_table(ivm.explain('twice'), E'\n') line);
END $$;
SELECT format('SELECT is_linear(%L, %s) AS %1$I', shape, n), 'DROP MATERIALIZED VIEW twice'
FROM (VALUES ('shared_joins', 12), ('shared_unions', 12), ('shared_constants', 12), ('branches', 20),
             ('distinct_branches', 20), ('doubling', 16), ('row_comparisons', 8), ('sameness', 8),
             ('equal_conditions', 16)) v(shape, n) \gexec
-- A long union is one step, and has one backing table at most.
SELECT regexp_count(ivm.explain(v), 'Step \d+: union') AS unions, regexp_count(ivm.explain(v), 'Step \d+: distinct') AS groupings
FROM unnest('{branches, distinct_branches}'::regclass[]) v;
-- A chain of outer joins is stored every ten tables, so that no delta query joins many more.
SELECT 'CREATE MATERIALIZED VIEW outer_joins USING incremental AS SELECT t0.id, t25.x FROM t t0 '
  || repeated('LEFT JOIN t t%1$s ON t%1$s.id = t%2$s.x', 25) AS creation \gset
:creation;
SELECT regexp_count(ivm.explain('outer_joins'), 'Stored in') AS stored_steps;
CALL checked($$UPDATE t SET x = id WHERE id = 2; INSERT INTO t VALUES (6, 1)$$);

-- The first rows of a union are read from an index, although no table holds the number of the branch.
CREATE INCREMENTAL VIEW first_rows AS TABLE t UNION ALL TABLE t LIMIT 1;
SELECT regexp_count(ivm.explain('first_rows'), 'Stored in') AS stored_steps;

CREATE VIEW v0 AS TABLE t;
DO $$ BEGIN EXECUTE repeated('CREATE VIEW v%1$s AS SELECT a.id, b.x FROM v%2$s a JOIN v%2$s b ON b.id = a.x;', 40); END $$;
CALL fails($$CREATE MATERIALIZED VIEW v USING incremental AS TABLE v40$$);
CALL fails('CREATE MATERIALIZED VIEW v USING incremental AS SELECT 1 FROM t GROUP BY CUBE (x' || repeated(', x + %1$s', 11) || ')');
CALL fails('CREATE MATERIALIZED VIEW v USING incremental AS ' || replace(definition('shared_unions', 12), 'min(x)', 'array_agg(x)'));
-- A correlated CTE is copied for each of its readers.
CALL fails('CREATE MATERIALIZED VIEW v USING incremental AS SELECT s.* FROM t, LATERAL ('
  || replace(definition('shared_joins', 30), 'TABLE t', 'SELECT t.*') || ') s');

\i sql/include/end.sql
