-- Simple filters reject a delta's rows before the server's interpreter sees them, and must let through all that it would.
\i sql/include/begin.sql
SET ivm.rebuild_threshold = 0;

CREATE TABLE edge (id serial, small int2, usual int4, big int8, day date, other_day date, stamp timestamp,
                   moment timestamptz, word text, code char(4), label varchar, body text);
INSERT INTO edge (small, usual, big)
SELECT a, b, c FROM unnest('{NULL, -32768, -1, 0, 1, 32767}'::int2[]) a, unnest('{NULL, -1, 0, 1, 65537}'::int4[]) b,
     unnest('{NULL, -9223372036854775808, -1, 0, 1, 4294967297, 9223372036854775807}'::int8[]) c;
WITH days AS (SELECT unnest('{NULL, -infinity, 1994-12-31, 1995-01-01, 1995-01-02, 2024-05-01, 2024-05-02, infinity}'::date[]) d)
INSERT INTO edge (day, other_day, stamp, moment) SELECT a.d, b.d, b.d + time '12:00', b.d FROM days a, days b;
INSERT INTO edge (day) VALUES ('5000000-01-01');
INSERT INTO edge (word, code, label) SELECT w, w, w FROM unnest('{NULL, "", " ", a, "a ", " a", A, ab, é}'::text[]) w;
INSERT INTO edge (body) VALUES (repeat('x', 5000)), (repeat('y', 5000)), (repeat('x', 500000));
CREATE TABLE t (LIKE edge);
CREATE TABLE one AS SELECT 1;

-- A batch joins `one` in the executor, and the filter alone runs without it.
CREATE PROCEDURE filter_by(VARIADIC conditions text[]) LANGUAGE plpgsql AS $$
BEGIN
  FOR i IN 1 .. cardinality(conditions) LOOP
    EXECUTE format('CREATE MATERIALIZED VIEW %I USING incremental AS SELECT id FROM t WHERE %s', 'f' || i, conditions[i]);
    EXECUTE format('CREATE MATERIALIZED VIEW %I USING incremental AS SELECT id FROM t, one WHERE %s', 'j' || i, conditions[i]);
  END LOOP;
  COMMIT;
  INSERT INTO t TABLE edge;
  COMMIT;
  PERFORM compare_views('after the commit');
  RAISE INFO 'rows: %', (SELECT array_agg(cardinality(rows_of('TABLE f' || i)) ORDER BY i) FROM generate_subscripts(conditions, 1) i);
  DROP TABLE t CASCADE;
  CREATE TABLE t (LIKE edge);
END $$;

CALL filter_by('small < 0', 'small >= 65537', 'usual = 1', 'usual <= 4294967297', 'big > 1', 'big = -9223372036854775808',
               'usual <> 1', '0 < usual', 'small < usual', 'usual >= big', 'big = small');
CALL filter_by($$day = '1995-01-01'$$, $$day < timestamp '1995-01-01 00:01'$$, $$day > timestamp '1994-12-31 23:59'$$,
               $$day >= timestamp '2024-05-01 00:01'$$, $$day = timestamp '1995-01-01'$$, $$day < timestamp 'infinity'$$,
               $$day <= timestamp '-infinity'$$, $$stamp > date '1995-01-01'$$, $$moment <= '2024-05-01'$$,
               'day > other_day', 'day <= stamp', 'stamp >= moment');
CALL filter_by($$word = 'a'$$, $$word = ''$$, $$code = 'a  '$$, $$code = ''$$, $$code::text = 'a'$$, $$label = 'a '$$,
               $$label::bpchar = 'a'$$, $$word IN ('a', 'é')$$, $$code IN ('a ', 'A')$$, $$word IN ('a', NULL)$$,
               $$word NOT IN ('a', 'A')$$, $$word = ALL ('{}')$$, $$body = repeat('x', 5000)$$);

\i sql/include/end.sql
