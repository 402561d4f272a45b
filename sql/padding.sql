-- Some functions leave bytes of their result uninitialised, as PostGIS's box2d does. That is no mismatch.
\i sql/include/begin.sql

-- A type of 16 bytes that means, and prints, only the first 6.
CREATE TYPE padded;
CREATE FUNCTION padded_in(cstring) RETURNS padded LANGUAGE internal IMMUTABLE STRICT AS 'uuid_in';
CREATE FUNCTION padded_out(padded) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'macaddr_out';
CREATE TYPE padded (INPUT = padded_in, OUTPUT = padded_out, INTERNALLENGTH = 16, ALIGNMENT = char);
CREATE FUNCTION pad(int) RETURNS padded LANGUAGE plpgsql IMMUTABLE STRICT AS
  $$BEGIN RETURN lpad(to_hex($1), 12, '0') || left(md5(random()::text), 20); END$$;
CREATE TYPE pair AS (x int, p padded);

CREATE TABLE t (id int PRIMARY KEY, x int);
CREATE TABLE u (x int, y int);
CREATE INDEX ON u (x);
CREATE INDEX ON t (x);
INSERT INTO t SELECT i, i % 3 FROM generate_series(1, 40) i;
INSERT INTO u VALUES (1, 1), (2, 2);
CREATE INCREMENTAL VIEW keyed AS SELECT id, pad(x) FROM t;
CREATE UNIQUE INDEX ON keyed (id);
CREATE INCREMENTAL VIEW bare AS SELECT pad(x) FROM t;
CREATE INCREMENTAL VIEW nested AS SELECT ARRAY[pad(x)] AS a, ROW(x, pad(x))::pair AS b FROM t;
CREATE INCREMENTAL VIEW joined AS SELECT id, pad(y) FROM t LEFT JOIN u USING (x);
CREATE INCREMENTAL VIEW grouped AS SELECT x, pad(count(*)::int) FROM t GROUP BY x;
CREATE INCREMENTAL VIEW ranked AS SELECT pad(id), rank() OVER (PARTITION BY x ORDER BY id) FROM t;
CREATE INCREMENTAL VIEW chain AS
  WITH RECURSIVE r (n, p) AS (SELECT x, pad(id) FROM t UNION ALL SELECT n - 1, pad(n) FROM r WHERE n > 0) TABLE r;
CREATE INCREMENTAL VIEW twice AS
  WITH c AS (SELECT t.x, pad(id) AS p FROM t JOIN u USING (x)) SELECT a.p, b.p AS q FROM c a JOIN c b USING (x);
-- The view above must be told the very bytes that the one beneath has lost.
CREATE INCREMENTAL VIEW above AS SELECT pad FROM keyed;

CALL checked('UPDATE t SET x = 5 WHERE id = 1');
CALL checked('DELETE FROM t WHERE id BETWEEN 10 AND 25');
CALL checked('INSERT INTO t VALUES (50, 1); DELETE FROM t WHERE id = 50');
CALL checked('INSERT INTO t VALUES (50, 7); INSERT INTO u VALUES (7, 7); UPDATE u SET y = 3 WHERE x = 2; DELETE FROM t WHERE id = 2');
SELECT view, rebuilds, (SELECT count(*) FROM ivm.verify(view)) AS differences FROM ivm.views ORDER BY 1;

-- Stored values that print alike are still told apart by their bytes.
CREATE TABLE kept (p padded);
CREATE INCREMENTAL VIEW copies AS TABLE kept;
INSERT INTO kept VALUES ('00000000000000000000000000000001'), ('00000000000000000000000000000002');
DELETE FROM kept WHERE get_byte(ivm.image(p), 20) = 2;
UPDATE kept SET p = '00000000000000000000000000000003';
SELECT p, get_byte(ivm.image(p), 20) AS last_byte FROM copies;

\i sql/include/end.sql
