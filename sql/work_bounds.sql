-- A small change costs a small number of rows, read or written in any table, however large the view is.
\i sql/include/begin.sql
\i sql/include/rows_touched.sql

CREATE TABLE parent (id int PRIMARY KEY, up int, name text) WITH (autovacuum_enabled = off);
CREATE TABLE child (id int PRIMARY KEY, parent int, value int) WITH (autovacuum_enabled = off);
INSERT INTO parent SELECT i, i / 2, 'p' || i FROM generate_series(1, 4000) i;
INSERT INTO child SELECT i, i / 3, i FROM generate_series(3, 12000) i;
CREATE INDEX ON parent (up);
CREATE INDEX ON child (parent, value);
CREATE INDEX ON child (value);

CREATE PROCEDURE measure(query text) LANGUAGE plpgsql AS $$
DECLARE
  most numeric := 0;
  change text;
BEGIN
  EXECUTE 'CREATE MATERIALIZED VIEW v USING incremental AS ' || query;
  ANALYZE parent, child;
  COMMIT;
  FOREACH change IN ARRAY ARRAY[
    'INSERT INTO parent VALUES (5000, 3000, ''new''); INSERT INTO child VALUES (20000, 5000, 20000)',
    'UPDATE child SET parent = 7 WHERE id = 20000',
    'UPDATE parent SET up = 2999, name = ''renamed'' WHERE id = 5000',
    'DELETE FROM child WHERE id = 20000',
    'DELETE FROM parent WHERE id = 5000']
  LOOP
    CALL commit_counting(change, most);
  END LOOP;
  PERFORM compare_views('at the end');
  DROP MATERIALIZED VIEW v;
  RAISE INFO '% 200 rows', CASE WHEN most < 200 THEN 'under' ELSE 'over' END;
END $$;

CALL measure('SELECT value % 10 FROM child');
CALL measure('SELECT name, value FROM parent p JOIN child ON parent = p.id');
CALL measure('SELECT count(*), avg(value), max(value) FROM child');
CALL measure('SELECT parent, max(value), count(DISTINCT value), array_agg(id ORDER BY id) FROM child GROUP BY parent');
CALL measure('SELECT name, value FROM parent p FULL JOIN child ON parent = p.id');
-- Most rows are padded, so the child's key does not tell them apart.
CALL measure('SELECT c.id, name FROM parent p LEFT JOIN child c ON parent = p.id AND value % 9 = 0');
CALL measure('SELECT name FROM parent p WHERE NOT EXISTS (SELECT FROM child WHERE parent = p.id)');
CALL measure('SELECT name FROM parent WHERE id NOT IN (SELECT parent FROM child)');
CALL measure('SELECT name, (SELECT sum(value) FROM child WHERE parent = p.id) FROM parent p');
CALL measure('SELECT id FROM parent EXCEPT ALL SELECT parent FROM child');
CALL measure('SELECT id, rank() OVER (PARTITION BY parent ORDER BY value) FROM child');
CALL measure('SELECT id FROM child ORDER BY value DESC LIMIT 5');
CALL measure('SELECT DISTINCT ON (parent) id FROM child ORDER BY parent, value DESC');
CALL measure('WITH RECURSIVE r (id) AS (SELECT 1 UNION SELECT p.id FROM r JOIN parent p ON up = r.id) TABLE r');
CALL measure('WITH RECURSIVE r (id) AS (SELECT 1 UNION ALL SELECT p.id FROM r JOIN parent p ON up = r.id) TABLE r');
-- Text may not fit an index entry, and a join's key may be computed from an intermediate result.
UPDATE parent SET name = 'z' || (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 500) i) WHERE id = 9;
CALL measure('SELECT name, value FROM parent p JOIN child ON parent = p.id ORDER BY name, value LIMIT 5 OFFSET 2');
CALL measure('SELECT name, count(*) FROM parent GROUP BY name ORDER BY 2 DESC, 1 DESC FETCH FIRST 3 ROWS WITH TIES');
CALL measure('SELECT min(name), max(name), max(value) AS top FROM parent p JOIN child ON parent = p.id');
CALL measure('SELECT DISTINCT ON (value % 2) name FROM parent p JOIN child ON parent = p.id ORDER BY value % 2, name');
CALL measure('SELECT * FROM parent FULL JOIN child USING (id) JOIN (SELECT parent AS id FROM child) q USING (id)');
CALL measure('SELECT name FROM parent p JOIN (SELECT sum(value) FROM child GROUP BY parent) q ON sum + 1 = p.id');

-- The measure does notice a recomputation.
CALL measure('SELECT id, rank() OVER (ORDER BY name) FROM parent');

-- So does reading one's own write. A window has no delta to add, so there the join's keys go to the view's query.
CREATE PROCEDURE measure_read(query text, reading text) LANGUAGE plpgsql AS $$
DECLARE
  start numeric;
  found_rows text[];
BEGIN
  EXECUTE 'CREATE MATERIALIZED VIEW v USING incremental AS ' || query;
  CREATE INDEX ON v (parent);
  ANALYZE v;
  COMMIT;
  INSERT INTO child VALUES (20000, 7, 20000);
  start := rows_touched();
  found_rows := rows_of(reading);
  RAISE INFO '% 200 rows: %', CASE WHEN rows_touched() - start < 200 THEN 'under' ELSE 'over' END, found_rows;
  ROLLBACK;
  DROP MATERIALIZED VIEW v;
END $$;

\set sums 'SELECT parent, sum(value) AS x FROM child GROUP BY parent'
\set ranks 'SELECT parent, rank() OVER (PARTITION BY parent ORDER BY value) AS x FROM child'
CALL measure_read(:'sums', 'SELECT x FROM v WHERE parent = 7');
CALL measure_read(:'sums', 'SELECT name, x FROM parent p JOIN v ON v.parent = p.id WHERE up = 3');
CALL measure_read(:'ranks', 'SELECT x FROM v WHERE parent = 7');
CALL measure_read(:'ranks', 'SELECT name, x FROM parent p LEFT JOIN v ON v.parent = p.id + 1 WHERE up = 3');
CALL measure_read(:'ranks', 'SELECT name, (SELECT max(x) FROM v WHERE v.parent = p.id) FROM parent p WHERE up = 3');
-- With many keys it reads the whole view once.
CALL measure_read(:'ranks', 'SELECT sum((SELECT max(x) FROM v WHERE v.parent = p.id)) FROM parent p WHERE id <= 500');

\i sql/include/end.sql
