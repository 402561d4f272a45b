-- ivm.verify lists the rows in which a view differs from its query.
\i sql/include/begin.sql

CREATE TABLE rate (factor int);
INSERT INTO rate VALUES (2);
-- This is not immutable, which is how the test corrupts a view.
CREATE FUNCTION scaled(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
  'BEGIN RETURN CASE WHEN $1 < 10 THEN $1 ELSE $1 * (SELECT factor FROM test.rate) END; END';
CREATE TABLE t (n int);
INSERT INTO t VALUES (1), (10), (10);
CREATE INCREMENTAL VIEW v AS SELECT n, scaled(n) FROM t;
SELECT * FROM ivm.verify('v');

UPDATE rate SET factor = 3;
SELECT * FROM ivm.verify('v') ORDER BY tuple;
-- Maintenance notices too, when the row that it should remove is not there, and rebuilds the view.
DELETE FROM t WHERE n = 10;
SELECT * FROM ivm.verify('v');

-- Changes that are not committed yet are no difference.
BEGIN;
DELETE FROM t WHERE n = 10;
SELECT * FROM ivm.verify('v');
COMMIT;

-- Nor are rounding and the spelling of a group's key. A float that is really off is.
CREATE TABLE measure (key numeric, value float8);
INSERT INTO measure VALUES (1.0, 0.1);
CREATE INCREMENTAL VIEW sums AS SELECT key, sum(value) * scaled(10) AS total FROM measure GROUP BY key;
INSERT INTO measure SELECT 1.00, 0.1 FROM generate_series(1, 99);
UPDATE measure SET value = value WHERE scale(key) = 1;
SELECT * FROM ivm.verify('sums');
UPDATE rate SET factor = 4;
SELECT surplus FROM ivm.verify('sums') ORDER BY 1;

CALL fails($$SELECT ivm.verify('t')$$);
REFRESH INCREMENTAL VIEW v WITH NO DATA;
CALL fails($$SELECT ivm.verify('v')$$);

\i sql/include/end.sql
