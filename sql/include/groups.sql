\set ECHO none
-- Two tables for the tests of aggregates without an inverse: a small one for results, and one of large groups for work.
CREATE FUNCTION draw(seed int, choices int) RETURNS int IMMUTABLE RETURN (hashint4(seed) & 1073741823) % choices;
CREATE TABLE item (id int PRIMARY KEY, g int, tag text, n int, x float8, amount numeric, span interval, word text);
CREATE FUNCTION new_item(id int, seed int) RETURNS item IMMUTABLE RETURN ROW(
  id, nullif(draw(seed, 3), 0), nullif('t' || draw(seed + 1000, 2), 't0'), nullif(draw(seed + 2000, 6), 0),
  nullif(draw(seed + 3000, 40), 0) / 7.0::float8, nullif(draw(seed + 4000, 9), 0) * 0.25,
  nullif(draw(seed + 5000, 20), 0) * interval '1 day 7 minutes',
  CASE draw(seed + 6000, 8) WHEN 0 THEN NULL WHEN 1 THEN repeat('m', 400) || draw(seed, 2) ELSE chr(105 + draw(seed + 7000, 9)) END
)::item;
INSERT INTO item SELECT r.* FROM generate_series(1, 12) i, new_item(i, i) r;

-- Changes one row or many in each transaction, and compares every view with its query before and after the commit.
CREATE PROCEDURE churn(rounds int) LANGUAGE plpgsql AS $$
DECLARE
  first int;
  last int;
BEGIN
  FOR round IN 1..rounds LOOP
    first := draw(round + 8000, 30);
    last := first + CASE WHEN round % 4 = 0 THEN draw(round + 9000, 30) ELSE 0 END;
    IF round = rounds / 2 THEN
      DELETE FROM item;
    ELSIF round % 5 = 0 THEN
      DELETE FROM item WHERE id BETWEEN first AND last + 3;
    ELSE
      DELETE FROM item WHERE id BETWEEN first AND last;
      INSERT INTO item SELECT r.* FROM generate_series(first, last) i, new_item(i, 31 * round + i) r;
    END IF;
    PERFORM compare_views('before commit ' || round);
    COMMIT;
    PERFORM compare_views('after commit ' || round);
  END LOOP;
  RAISE INFO 'ivm.verify reports % rows', (SELECT count(*) FROM incremental_views, ivm.verify(view));
END $$;

CREATE TABLE event (id int PRIMARY KEY, g int, site text, at int, few int, name text) WITH (autovacuum_enabled = off);
INSERT INTO event
SELECT i, nullif(i % 2, 0), nullif('s' || i % 2, 's0'), i, i % 5, 'n' || i FROM generate_series(1, 3000) i;
CREATE INDEX ON event (g, at);
CREATE INDEX ON event (site, at DESC);
CREATE INDEX ON event (at);
ANALYZE event;

-- Says whether a change to one row touches few rows, at either end of a group and in its middle. The NULL key is one of
-- the two groups. A session's own counts are flushed when it next goes idle, so within one call they only grow.
CREATE PROCEDURE measure(query text) LANGUAGE plpgsql AS $$
DECLARE
  start numeric;
  most numeric := 0;
  change text;
  target event;
BEGIN
  EXECUTE 'CREATE MATERIALIZED VIEW measured USING incremental AS ' || query;
  COMMIT;
  FOR target IN SELECT * FROM event WHERE id IN (1, 2, 1500, 1501, 2999, 3000) LOOP
    FOREACH change IN ARRAY ARRAY[
      'UPDATE event SET at = -at, few = 4 - few, name = ''a'' WHERE id = ($1).id',
      'DELETE FROM event WHERE id = ($1).id',
      'INSERT INTO event SELECT ($1).*']
    LOOP
      start := rows_touched();
      EXECUTE change USING target;
      COMMIT;
      most := greatest(most, rows_touched() - start);
    END LOOP;
  END LOOP;
  PERFORM compare_views('at the end');
  DROP MATERIALIZED VIEW measured;
  RAISE INFO '% 250 rows', CASE WHEN most < 250 THEN 'under' ELSE 'over' END;
  RAISE LOG 'at most % rows for %', most, query;
END $$;

CREATE PROCEDURE show_cost(view regclass) LANGUAGE plpgsql AS $$
BEGIN
  RAISE INFO '%', replace(substring(ivm.explain(view) FROM 'item: ([^\n]*)'), '; ', E'\n');
END $$;
\set ECHO all
