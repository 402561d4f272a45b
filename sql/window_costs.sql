-- A change under a window costs the rows whose values change, and their frames. A filter on a rank stores only the top.
\i sql/include/begin.sql
\i sql/include/rows_touched.sql
\pset format unaligned
\pset tuples_only on

-- Two series of 1,500 rows, one of them that of the key NULL. Five rows share each day.
CREATE TABLE reading (id int PRIMARY KEY, meter int, day date, name text, kwh int, note text)
  WITH (autovacuum_enabled = off);
INSERT INTO reading SELECT 10 * i, nullif(i % 2, 0), date '2020-01-01' + i / 10, 'n' || 10000 + i, i % 17
FROM generate_series(1, 3000) i;
CREATE INDEX ON reading (meter, id);
CREATE INDEX ON reading (meter, day);
ANALYZE reading;

-- Reports whether every change has touched at most 100 rows. The changes leave the table as it was.
CREATE PROCEDURE measure(query text, VARIADIC changes text[]) LANGUAGE plpgsql AS $$
DECLARE
  most numeric := 0;
  change text;
BEGIN
  EXECUTE 'CREATE MATERIALIZED VIEW v USING incremental AS ' || query;
  COMMIT;
  FOREACH change IN ARRAY changes LOOP
    CALL commit_counting(change, most);
    PERFORM compare_views('after ' || change);
  END LOOP;
  DROP MATERIALIZED VIEW v;
  RAISE INFO '%', CASE WHEN most <= 100 THEN 'few rows' WHEN most >= 700 THEN 'much of a series' ELSE most::text END;
END $$;
CREATE PROCEDURE add_and_remove(query text, id int) LANGUAGE plpgsql AS $$
DECLARE
  changes text[] := ARRAY(
    SELECT format(change, id, meter) FROM unnest('{1, NULL}'::int[]) meter, unnest(ARRAY[
      $q$INSERT INTO reading VALUES (%1$s, %2$L, date '2020-01-01' + %1$s / 100, 'n' || 10000 + %1$s / 10 || '+', 3)$q$,
      'UPDATE reading SET kwh = 4 WHERE id = %s', 'DELETE FROM reading WHERE id = %s']) change);
BEGIN
  CALL measure(query, VARIADIC changes);
END $$;
CREATE PROCEDURE in_the_middle(calls text) LANGUAGE plpgsql AS $$
  BEGIN CALL add_and_remove(format('SELECT id, %s FROM reading', calls), 15005); END $$;
CREATE PROCEDURE at_the_end(calls text) LANGUAGE plpgsql AS $$
  BEGIN CALL add_and_remove(format('SELECT id, %s FROM reading', calls), 30105); END $$;

-- Frames that end on both sides.
CALL in_the_middle('lag(kwh) OVER (PARTITION BY meter ORDER BY id), lead(kwh, 2, 0) OVER (PARTITION BY meter ORDER BY id)');
CALL in_the_middle('lead(kwh) OVER (ORDER BY name DESC), lag(kwh) OVER (ORDER BY day DESC, id)');
CALL in_the_middle('array_agg(kwh) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 2 FOLLOWING EXCLUDE CURRENT ROW)');
CALL in_the_middle($$avg(kwh) OVER (PARTITION BY meter ORDER BY day RANGE '1 day' PRECEDING)$$);
CALL in_the_middle('sum(kwh) OVER (PARTITION BY meter ORDER BY day GROUPS BETWEEN CURRENT ROW AND 1 FOLLOWING)');

-- Values that a row takes over from the one before. They stop changing where they agree with the stored ones.
CALL at_the_end('sum(kwh) OVER (ORDER BY id), avg(kwh) OVER (ORDER BY id), stddev(kwh) OVER (ORDER BY id)');
CALL at_the_end('count(*) FILTER (WHERE kwh > 3) OVER (PARTITION BY meter ORDER BY day)');
CALL at_the_end('sum(kwh) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)');
CALL at_the_end('sum(kwh) OVER (ORDER BY id DESC ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)');
CALL at_the_end('row_number() OVER (ORDER BY day, id), rank() OVER (ORDER BY day), dense_rank() OVER (ORDER BY day)');
CALL in_the_middle('max(kwh) OVER (ORDER BY id), first_value(kwh) OVER (ORDER BY id)');
CALL in_the_middle('last_value(kwh) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)');
CALL in_the_middle('max(kwh) OVER (PARTITION BY meter)');
CALL in_the_middle('sum(kwh) OVER (PARTITION BY meter ORDER BY id)');

-- A row that moves costs the rows that it passes, and a change to a column that no function reads costs one row.
CALL measure('SELECT id, rank() OVER (ORDER BY day) FROM reading',
  'UPDATE reading SET day = day + 1 WHERE id = 15000', 'UPDATE reading SET day = day - 1 WHERE id = 15000');
CALL measure('SELECT id, percent_rank() OVER w, cume_dist() OVER w, ntile(7) OVER (PARTITION BY meter ORDER BY day, id) FROM reading
  WINDOW w AS (PARTITION BY meter ORDER BY day)',
  'UPDATE reading SET day = day + 1 WHERE id = 15000', 'UPDATE reading SET day = day - 1 WHERE id = 15000');
CALL measure('SELECT id, note, percent_rank() OVER (PARTITION BY meter ORDER BY day), sum(kwh) OVER (PARTITION BY meter) FROM reading',
  $$UPDATE reading SET note = 'checked' WHERE id = 15000$$);

-- Of many rows that are equal in all that the view takes from them, the last one leaves.
CALL add_and_remove('SELECT meter, row_number() OVER (PARTITION BY meter ORDER BY note) FROM reading', 15005);
CALL add_and_remove('SELECT sum(meter) OVER (PARTITION BY meter ORDER BY note ROWS UNBOUNDED PRECEDING) FROM reading', 15005);

-- Filters on ranks. A new row takes the first place.
CREATE PROCEDURE on_top(ranking text, condition text) LANGUAGE plpgsql AS $$
BEGIN
  CALL add_and_remove(format('SELECT * FROM (SELECT id, kwh, %s AS place FROM reading) r WHERE %s', ranking, condition), 30105);
END $$;
CALL on_top('row_number() OVER (PARTITION BY meter ORDER BY id DESC)', 'place = 1');
CALL on_top('lead(kwh) OVER (PARTITION BY meter ORDER BY id DESC), row_number() OVER (PARTITION BY meter ORDER BY id DESC)', '3 > place');
CALL on_top('rank() OVER (PARTITION BY meter ORDER BY day DESC)', 'place BETWEEN 2 AND 3 AND kwh > 1');
CALL on_top('dense_rank() OVER (PARTITION BY meter ORDER BY day DESC)', 'place IN (1, 2)');
CALL add_and_remove($$
  WITH r AS (SELECT id, meter, row_number() OVER (PARTITION BY meter ORDER BY id DESC) AS place FROM reading)
  SELECT a.id, b.id AS previous FROM r a LEFT JOIN r b ON b.meter = a.meter AND b.place = 2 WHERE a.place = 1$$, 30105);
CALL on_top('count(*) OVER (PARTITION BY meter), row_number() OVER (PARTITION BY meter ORDER BY id DESC)', 'place = 1');
CALL on_top('ntile(3) OVER (PARTITION BY meter ORDER BY id DESC), row_number() OVER (PARTITION BY meter ORDER BY id DESC)', 'place = 1');
CALL on_top('row_number() OVER (PARTITION BY meter ORDER BY id DESC)::int', 'place = 1');
CALL add_and_remove('SELECT id, rank() OVER (ORDER BY id DESC) FROM reading ORDER BY id DESC LIMIT 3', 30105);
CALL add_and_remove('SELECT DISTINCT meter, first_value(kwh) OVER (PARTITION BY meter ORDER BY id DESC) FROM reading', 30105);
-- A rank that is only compared with constants stops counting beyond them.
CALL add_and_remove('SELECT id, row_number() OVER (PARTITION BY meter ORDER BY id DESC) = 1 AS is_latest FROM reading', 30105);
CALL add_and_remove($$SELECT meter, max(CASE WHEN place = 1 THEN kwh END) AS last, sum(kwh) FILTER (WHERE place > 2)
  FROM (SELECT *, rank() OVER (PARTITION BY meter ORDER BY id DESC) AS place FROM reading) r GROUP BY meter$$, 30105);
-- These need the other rows too.
CALL on_top('row_number() OVER (PARTITION BY meter ORDER BY id DESC)', 'place = 1 OR kwh = 0');
CALL on_top('ntile(kwh + 1) OVER (PARTITION BY meter ORDER BY id DESC), row_number() OVER (PARTITION BY meter ORDER BY id DESC)', 'place = 1');

-- Without the rules, the same changes cost the series.
SET ivm.disabled_rules = ' Window_Ranges ,ranking_limits';
CALL in_the_middle('lag(kwh) OVER (PARTITION BY meter ORDER BY id)');
CALL on_top('row_number() OVER (PARTITION BY meter ORDER BY id DESC)', 'place = 1');
RESET ivm.disabled_rules;
CALL fails($$SET ivm.disabled_rules = 'windows'$$);

-- A new row alters the size of its partition, and ivm.explain says so.
CREATE INCREMENTAL VIEW tiles AS SELECT id, ntile(4) OVER (PARTITION BY meter ORDER BY id) FROM reading;
SELECT line FROM regexp_split_to_table(ivm.explain('tiles'), '\n') line WHERE line ~ '^  reading:';
DROP MATERIALIZED VIEW tiles;

-- A sort key that is too long for an index makes its own partition be recomputed, and that is counted.
CREATE INCREMENTAL VIEW by_name AS SELECT id, lag(id) OVER (PARTITION BY meter ORDER BY name) FROM reading;
SELECT line FROM regexp_split_to_table(ivm.explain('by_name'), '\n') line WHERE line ~ '^  reading:';
CALL checked($$INSERT INTO reading (id, meter, name) SELECT 5, 1, string_agg(md5(i::text), '') FROM generate_series(1, 500) i$$);
CALL checked($$UPDATE reading SET name = 'first' WHERE id IN (50, 60)$$);
CALL checked('DELETE FROM reading WHERE id = 5');
CALL checked($$UPDATE reading SET name = 'past' WHERE id IN (50, 60)$$);
SELECT rescans FROM ivm.views WHERE view = 'by_name'::regclass;

\i sql/include/end.sql
