-- Views that read the clock. test/clock has the tests that need the worker or the server's own time.
\i sql/include/begin.sql
\i sql/include/clock.sql
SET test.now = '2030-03-10 12:00';

CREATE TABLE page (id int PRIMARY KEY, title text, ttl interval);
CREATE TABLE hit (id int PRIMARY KEY, page int, amount int, at timestamptz, local timestamp, day date);
INSERT INTO page VALUES (0, 'home', '1 day'), (1, 'about', '2 days'), (5, 'unseen', '1 hour');
INSERT INTO hit SELECT i, i % 3, i * 7 % 11, at, at, at
FROM generate_series(1, 40) i, LATERAL (SELECT timestamptz '2030-03-06' + i * interval '5 hours') s (at);
INSERT INTO hit VALUES (41, 1, 1, NULL, NULL, NULL);

-- The clock in each place of a query.
CREATE INCREMENTAL VIEW filtered AS
SELECT page, count(*), min(at), count(DISTINCT amount) AS amounts FROM hit, clock
WHERE at BETWEEN now - interval '1 day' AND now GROUP BY page;
CREATE INCREMENTAL VIEW flagged AS
SELECT page, count(*) FILTER (WHERE day = today) AS today, sum(CASE WHEN local > now THEN amount END) AS ahead
FROM hit, clock GROUP BY page;
CREATE INCREMENTAL VIEW having_recent AS
SELECT page FROM hit GROUP BY page HAVING max(at) > present(now()) + interval '3 days';
CREATE INCREMENTAL VIEW outer_joined AS
SELECT title, hit.id FROM page FULL JOIN hit ON hit.page = page.id AND at > present(now());
CREATE INCREMENTAL VIEW own_window AS
SELECT title, count(hit.id) FROM page LEFT JOIN hit ON hit.page = page.id AND at > present(now()) - ttl GROUP BY title;
CREATE INCREMENTAL VIEW quiet AS
SELECT id FROM page WHERE NOT EXISTS (SELECT FROM hit WHERE page = page.id AND at::date >= present(now())::date + 3);
CREATE INCREMENTAL VIEW top AS
SELECT page, sum(amount) FROM hit, clock WHERE at <= now GROUP BY page ORDER BY 2 DESC, 1 LIMIT 1;
CREATE INCREMENTAL VIEW ranked AS
SELECT id, rank() OVER (PARTITION BY page ORDER BY amount) FROM hit, clock WHERE at > now;
CREATE INCREMENTAL VIEW calendar AS
SELECT d::date, count(id) FROM generate_series(date '2030-03-08', present(now()), '1 day') d LEFT JOIN hit ON day = d::date
GROUP BY d;
CREATE INCREMENTAL VIEW chain AS
WITH RECURSIVE r AS (SELECT 40 AS id UNION SELECT hit.id FROM r JOIN hit ON hit.id = r.id - 1 WHERE at > present(now()))
TABLE r;
CREATE INCREMENTAL VIEW limited AS SELECT id FROM hit ORDER BY id LIMIT extract(day FROM present(now()))::int;
CREATE INCREMENTAL VIEW stamped AS
SELECT page, max(at) AS latest, present(now()) - max(at) AS idle FROM hit WHERE at < present(now()) GROUP BY page;
CREATE INCREMENTAL VIEW decaying AS
SELECT id FROM hit, clock ORDER BY amount / (1 + abs(extract(epoch FROM now - at))) DESC NULLS LAST, id LIMIT 2;
CREATE INCREMENTAL VIEW above AS SELECT title, count FROM filtered JOIN page ON page.id = filtered.page;

-- Moves the session's clock, and compares every view with its query. It ticks no view unless it is told to.
CREATE PROCEDURE pass_time(moment text, statements text = 'SELECT') LANGUAGE plpgsql AS $$
BEGIN
  CALL checked(format('SET test.now = %L; %s', moment, statements));
END $$;
\set tick 'SELECT ivm.refresh(view) FROM incremental_views'
CALL pass_time('2030-03-10 12:01');
CALL pass_time('2030-03-10 19:00');
CALL pass_time('2030-03-11 01:00', :'tick');
-- A write under a stored clock that is behind the writer's, and under one that is ahead of it.
CALL pass_time('2030-03-12 09:00', $$INSERT INTO hit VALUES (42, 0, 3, '2030-03-12 08:00', '2030-03-12 08:00', '2030-03-12')$$);
CALL pass_time('2030-03-09 00:00', $$UPDATE hit SET page = 5 - page, amount = 20 WHERE id IN (15, 20, 25)$$);
CALL pass_time('2030-03-13 00:00', $$DELETE FROM hit WHERE id IN (26, 33); UPDATE page SET ttl = '3 days'; $$ || :'tick');
CALL pass_time('2030-05-01 00:00', :'tick');
CALL pass_time('2030-03-10 12:00');
SELECT count(*) AS wrong FROM incremental_views, LATERAL ivm.verify(view);
DROP TABLE hit, page CASCADE;

-- A read that is behind the stored clock keeps its index scans, their order, and its joins.
CREATE TABLE visit (id int, page int, at timestamptz) WITH (autovacuum_enabled = off);
INSERT INTO visit SELECT i, i % 500, timestamptz '2030-03-09' + i * interval '10 s' FROM generate_series(1, 12000) i;
CREATE INDEX ON visit (at);
CREATE INCREMENTAL VIEW recent AS SELECT page, count(*) AS n FROM visit, clock WHERE at > now - interval '1 day' GROUP BY page;
CREATE INCREMENTAL VIEW busiest AS SELECT page, n FROM recent ORDER BY n DESC, page DESC LIMIT 2;
CREATE UNIQUE INDEX ON recent (page);
CREATE INDEX ON recent (n, page);
ANALYZE visit, recent;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
EXPLAIN (COSTS OFF) SELECT * FROM recent ORDER BY n, page LIMIT 3;
\i sql/include/rows_touched.sql
-- The window holds 7,680 rows, and three leave it.
CREATE PROCEDURE cheap(statement text) LANGUAGE plpgsql AS $$
DECLARE
  start numeric := rows_touched();
  result text[] := rows_of(statement);
BEGIN
  COMMIT;
  RAISE INFO '% (%)', result, CASE WHEN rows_touched() - start < 100 THEN 'few rows touched' ELSE 'many rows touched' END;
END $$;
SET test.now = '2030-03-10 12:00:30';
CALL cheap('SELECT n FROM recent WHERE page = 321');
CALL cheap('SELECT n FROM recent WHERE page = 324');
CALL cheap('SELECT * FROM recent ORDER BY n, page LIMIT 3');
CALL cheap('SELECT * FROM recent ORDER BY n DESC, page DESC LIMIT 3');
CALL cheap('SELECT n FROM (VALUES (321), (324), (321)) v (page), LATERAL (SELECT n FROM recent WHERE page = v.page LIMIT 1) r');
CALL cheap('SELECT min(n) FROM recent');
CALL cheap($$SELECT ivm.refresh('recent')$$);
CALL cheap('SELECT n FROM recent WHERE page = 321');
SELECT runs > 1 AS ticked, rebuilds FROM ivm.counters('recent');
RESET enable_seqscan;
RESET enable_bitmapscan;
-- A cursor keeps the rows of its start, and a statement that writes sees the same rows as one that does not.
SET test.now = '2030-03-10 12:01';
BEGIN;
DECLARE c SCROLL CURSOR FOR SELECT * FROM recent WHERE page BETWEEN 324 AND 327 ORDER BY page;
FETCH 4 FROM c;
FETCH BACKWARD 2 FROM c;
COMMIT;
CREATE TABLE copied AS TABLE recent;
INSERT INTO copied TABLE recent;
SELECT sum(n) = 2 * (SELECT count(*) FROM visit, clock WHERE at > now - interval '1 day') AS same FROM copied;
CALL checked('SELECT');
-- It keeps the rows of the present when it stops being incremental.
DROP MATERIALIZED VIEW busiest;
ALTER MATERIALIZED VIEW recent SET ACCESS METHOD heap;
SELECT rows_of('TABLE recent') = rows_of(pg_get_viewdef('recent')) AS same;
DROP TABLE visit CASCADE;

-- A write that is right at the present must not fail because the stored clock is old.
SET test.now = '2030-03-10 12:00';
CREATE TABLE lease (holder int, starts timestamptz, ends timestamptz);
INSERT INTO lease VALUES (1, '2030-03-01', '2030-03-11');
CREATE INCREMENTAL VIEW active AS SELECT holder FROM lease, clock WHERE ends > now;
CREATE UNIQUE INDEX ON active (holder);
CREATE INCREMENTAL VIEW aged AS SELECT holder, round(ln(extract(epoch FROM now - starts)), 2) AS age FROM lease, clock;
CREATE INCREMENTAL VIEW shares AS SELECT holder, 6 / count(*) FILTER (WHERE starts <= now) AS share FROM lease, clock GROUP BY 1;
CALL pass_time('2030-03-12', $$INSERT INTO lease VALUES (1, '2030-03-11', '2030-04-01'), (2, '2030-03-11', '2030-04-01')$$);
-- One that is wrong at the present still fails.
INSERT INTO lease VALUES (2, '2030-03-11', '2030-04-01');
DROP TABLE lease CASCADE;

-- The ways to write the clock, and a window, with the server's own time.
CREATE TABLE event (id int, at timestamptz, local timestamp, day date, during tstzrange);
CREATE INDEX ON event (at);
INSERT INTO event SELECT i, at, at, at, tstzrange(at, at + interval '2 days')
FROM generate_series(-3, 3) i, LATERAL (SELECT now() + i * interval '25 hours' + interval '30 minutes') s (at);
CREATE FUNCTION is_past(at timestamptz, moment timestamptz = now()) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
AS 'BEGIN RETURN at < moment; END';
CREATE PROCEDURE condition(sql text) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE 'CREATE MATERIALIZED VIEW v USING incremental AS SELECT id FROM event WHERE ' || sql;
  COMMIT;
  PERFORM compare_views('with ' || sql);
  RAISE INFO '%', substring(ivm.explain('v') FROM 'A tick [^\n]*');
  DROP MATERIALIZED VIEW v;
END $$;
CALL condition($$now() - at < interval '1 day'$$);
CALL condition($$interval '1 month' >= now() - local$$);
CALL condition($$at + interval '2 hours' > transaction_timestamp()$$);
CALL condition($$at + interval '1 day' > statement_timestamp()$$);
CALL condition($$current_date - day <= 1 OR day IS NULL$$);
CALL condition($$at > (SELECT current_timestamp(0))$$);
CALL condition($$local < localtimestamp$$);
CALL condition($$date_trunc('month', at) = date_trunc('month', now())$$);
CALL condition($$day >= ('now'::text)::date$$);
CALL condition($$day < (' Tomorrow'::text)::date$$);
CALL condition($$during @> now()$$);
CALL condition($$age(day) > '1 day'$$);
CALL condition($$is_past(at)$$);
-- A branch that no row takes raises no error.
CALL condition($$CASE WHEN id > 9 THEN day < make_date(extract(year FROM now())::int, 13, 1) END$$);
CALL fails($$CALL condition('at < clock_timestamp()')$$);

-- What creation says.
SET client_min_messages = notice;
CREATE INCREMENTAL VIEW today AS SELECT count(*) FROM event WHERE day = current_date;
CREATE INCREMENTAL VIEW stamp AS SELECT id, now() FROM event;
CREATE INCREMENTAL VIEW hot AS SELECT id FROM event ORDER BY id / extract(epoch FROM now() - at) LIMIT 3;
CREATE MATERIALIZED VIEW hot_later USING incremental_deferred AS SELECT id, now() - at AS age FROM event;
CREATE INCREMENTAL VIEW ages AS SELECT id, current_date - day AS days FROM event;
CREATE INCREMENTAL VIEW streak AS
WITH RECURSIVE r (id) AS (SELECT id FROM event WHERE at > now() UNION SELECT id + 1 FROM r WHERE id < 9) TABLE r;
SET client_min_messages = warning;
SELECT substring(ivm.explain('streak') FROM 'A read [^\n]*') AS reads;
CREATE INCREMENTAL VIEW windows AS
SELECT count(*) AS week, count(*) FILTER (WHERE at > now() - interval '1 day') AS day FROM event
WHERE at > now() - interval '7 days';
\pset format unaligned
SELECT regexp_replace(ivm.explain('windows'), 'ivm\.\S+', 'ivm.backing', 'g') AS explain;

\i sql/include/end.sql
