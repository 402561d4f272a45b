-- Ways to write a time window that still cost only the rows which cross it.
\i sql/include/begin.sql
\i sql/include/clock.sql
SET test.now = '2030-03-10 12:00';

CREATE TABLE hit (id int, at timestamptz) WITH (autovacuum_enabled = off);
INSERT INTO hit SELECT i, timestamptz '2030-03-10 12:00' - i * interval '30 minutes' FROM generate_series(-100, 2000) i;
INSERT INTO hit VALUES (NULL, NULL);
CREATE INDEX ON hit (at);
CREATE TABLE setting (name text PRIMARY KEY, value text);
INSERT INTO setting VALUES ('period', '7 days'), ('colour', 'red');
ANALYZE hit, setting;

-- Rows lie exactly on each bound, so this compares a microsecond before it, on it, and after it.
CREATE PROCEDURE form(query text) LANGUAGE plpgsql AS $$
DECLARE
  moment timestamptz;
  most bigint := 0;
  start bigint;
BEGIN
  SET test.now = '2030-03-10 12:00';
  EXECUTE 'CREATE MATERIALIZED VIEW v USING incremental AS ' || replace(query, 'now()', 'present(now())');
  COMMIT;
  FOREACH moment IN ARRAY '{2030-03-10 12:29:59.999999, 2030-03-10 12:30, 2030-03-10 12:30:00.000001}'::timestamptz[] LOOP
    PERFORM set_config('test.now', moment::text, false);
    start := pg_stat_get_xact_tuples_returned('hit'::regclass) + pg_stat_get_xact_tuples_returned('hit_at_idx'::regclass);
    PERFORM count(*) FROM v;
    most := greatest(most, pg_stat_get_xact_tuples_returned('hit'::regclass) +
                           pg_stat_get_xact_tuples_returned('hit_at_idx'::regclass) - start);
    PERFORM compare_views('at ' || moment);
  END LOOP;
  RAISE INFO 'a read takes % rows of the table', CASE WHEN most < 10 THEN 'few' ELSE 'many' END;
  CALL checked($s$UPDATE setting SET value = value || ' 1 hour' WHERE name = 'period'; SET test.now = '2030-04-01'$s$);
  UPDATE setting SET value = '7 days' WHERE name = 'period';
  DROP MATERIALIZED VIEW v;
END $$;

CALL form($$SELECT id FROM hit WHERE extract(epoch FROM now() - at) < 86400$$);
CALL form($$SELECT id FROM hit WHERE 24 >= date_part('EPOCH', now() - at) / 3600$$);
CALL form($$SELECT id FROM hit WHERE extract(day FROM now() - at) <= 7$$);
CALL form($$SELECT id FROM hit WHERE extract(days FROM at - now()) > -1$$);
CALL form($$SELECT count(*) FILTER (WHERE (extract(epoch FROM now() - at) / 3600)::int > 5) FROM hit$$);
CALL form($$SELECT id FROM hit WHERE at > now() - (SELECT value::interval FROM setting WHERE name = 'period')$$);
CALL form($$SELECT id FROM hit JOIN setting ON name = 'period' WHERE at >= now() - value::interval$$);
CALL form($$SELECT id FROM hit WHERE to_char(at, 'YYYY-MM-DD HH24') = to_char(now() + interval '30 minutes', 'YYYY-MM-DD HH24')$$);
CALL form($$SELECT day, count(id) FROM (SELECT generate_series(now() - interval '3 days', now(), '1 day')::date AS day) days
  LEFT JOIN hit ON at::date = day GROUP BY day$$);
-- The hours of an interval start again each day, so no one bound decides this.
CALL form($$SELECT id FROM hit WHERE extract(hour FROM now() - at) < 3$$);

\i sql/include/end.sql
