-- ALTER COLUMN ... TYPE on a column that views read. test/retype has what needs several sessions or other programs.
\i sql/include/begin.sql

CREATE VIEW columns AS
SELECT view::text COLLATE "C", rebuilds,
       (SELECT string_agg(format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = view AND attnum > 0) AS types
FROM ivm.views WHERE view IN (TABLE incremental_views) ORDER BY 1;

CREATE TABLE t (id int PRIMARY KEY, name varchar(20), a int, b bigint, price numeric(6, 2));
INSERT INTO t VALUES (1, 'x', 1, 10, 1.25), (2, 'X', NULL, 20, 2.5), (3, 'y', 3, NULL, 1.25);
CREATE MATERIALIZED VIEW low USING incremental AS SELECT id, name, a FROM t WHERE name IN ('x', 'y') OR name LIKE 'z%';
CREATE MATERIALIZED VIEW high USING incremental AS SELECT name, sum(a), max(a) FROM low GROUP BY name;
CREATE MATERIALIZED VIEW by_key USING incremental AS SELECT id, name, count(*) FROM t GROUP BY id;
CREATE MATERIALIZED VIEW either USING incremental AS SELECT coalesce(a, b) AS n, coalesce(b, 0) / 4 AS quarter FROM t
WHERE id BETWEEN 1 AND 9000000000 AND name NOT IN ('p', 'q') AND coalesce(b, 0) NOT IN (7, 9);
CREATE MATERIALIZED VIEW by_price USING incremental AS SELECT price, count(*) FROM t GROUP BY price;

-- A wider limit rebuilds nothing, whatever the transaction writes before and after.
CALL checked($$INSERT INTO t VALUES (4, 'z', 4, 4, 4);
               ALTER TABLE t ALTER name TYPE varchar(40), ALTER price TYPE numeric(8, 2);
               INSERT INTO t VALUES (5, repeat('z', 40), 5, 5, 123456.78)$$);
TABLE columns;
CALL checked($$ALTER TABLE t ALTER name TYPE text; UPDATE t SET name = repeat('z', 50) WHERE id = 4$$);
TABLE columns;

-- Another type rebuilds the views that read the column, and those above them, once.
CALL checked($$DELETE FROM t WHERE id = 5;
               ALTER TABLE t ALTER a TYPE bigint;
               INSERT INTO t VALUES (5, 'x', 5000000000, 5, 5)$$);
TABLE columns;
CALL checked($$ALTER TABLE t ALTER id TYPE bigint, ADD spare int; UPDATE t SET id = id + 5000000000 WHERE id = 1$$);

-- The casts that the parser added are chosen again, so nothing is rounded.
ALTER TABLE t ALTER a TYPE int USING a % 100;
CALL checked($$ALTER TABLE t ALTER a TYPE numeric USING a + 0.5$$);
SELECT * FROM either ORDER BY n;

-- USING may change the values and not the type.
CALL checked($$ALTER TABLE t ALTER b TYPE bigint USING b * 2$$);

-- Without a scale, equal numbers differ in form. The server does not rewrite the table, but the groups need more state.
CALL checked($$ALTER TABLE t ALTER price TYPE numeric$$);
CALL checked($$INSERT INTO t (id, price) VALUES (6, 1.250)$$);
CALL checked($$DELETE FROM t WHERE price::text = '1.25'$$);

-- A collation, and a type with its own equality.
CALL checked($$ALTER TABLE t ALTER name TYPE varchar(60) COLLATE "C"$$);
SELECT attcollation::regcollation FROM pg_attribute WHERE attrelid = 'high'::regclass AND attname = 'name';
CREATE EXTENSION citext;
CREATE MATERIALIZED VIEW exact USING incremental AS SELECT id FROM t WHERE name = 'x';
CALL checked($$ALTER TABLE t ALTER name TYPE citext$$);
SELECT id FROM exact ORDER BY id;
SELECT id FROM low WHERE name = 'x' ORDER BY id;

-- A cast stays if the query would call another function without it.
CREATE FUNCTION twice(numeric) RETURNS numeric IMMUTABLE RETURN 2 * $1;
CREATE MATERIALIZED VIEW doubled USING incremental AS SELECT twice(b) FROM t WHERE id = 2;
CREATE FUNCTION twice(bigint) RETURNS numeric IMMUTABLE RETURN 0;
SET client_min_messages = notice;
ALTER TABLE t ALTER b TYPE int;
SET client_min_messages = warning;
TABLE doubled;

-- Rows that are captured on either side of a change that is rolled back have different types.
DROP TABLE t CASCADE;
CREATE TABLE t (id int, n int);
CREATE MATERIALIZED VIEW v USING incremental AS SELECT n, count(*) FROM t GROUP BY n;
BEGIN;
INSERT INTO t VALUES (1, 1);
SAVEPOINT before_change;
ALTER TABLE t ALTER n TYPE text;
INSERT INTO t VALUES (2, 'two');
TABLE v ORDER BY n;
ROLLBACK TO before_change;
INSERT INTO t VALUES (3, 3);
COMMIT;
TABLE v ORDER BY n;

-- The view keeps what belongs to it.
CREATE UNIQUE INDEX own ON v (n);
CREATE STATISTICS together ON n, count FROM v;
COMMENT ON COLUMN v.n IS 'kept';
GRANT SELECT (n) ON v TO PUBLIC;
ALTER MATERIALIZED VIEW v RENAME count TO total;
CALL checked($$ALTER TABLE t ALTER n TYPE bigint; INSERT INTO t VALUES (4, 3)$$);
SELECT pg_get_indexdef('own'::regclass), col_description('v'::regclass, 1),
       has_column_privilege('public', 'v', 'n', 'SELECT'), (SELECT count(*) FROM pg_statistic_ext WHERE stxrelid = 'v'::regclass);

-- What stands in the way is named, and nothing changes.
CREATE MATERIALIZED VIEW summed USING incremental AS SELECT sum(n) FROM v;
CALL fails($$ALTER TABLE t ALTER n TYPE text$$);
CREATE VIEW plain AS SELECT n FROM v;
CALL fails($$ALTER TABLE t ALTER n TYPE int$$);
CREATE MATERIALIZED VIEW through USING incremental AS TABLE plain;
CALL fails($$ALTER TABLE t ALTER n TYPE int$$);
DROP VIEW plain CASCADE;
CREATE MATERIALIZED VIEW ordinary AS SELECT n FROM t;
CALL fails($$ALTER TABLE t ALTER n TYPE int$$);
DROP MATERIALIZED VIEW ordinary, summed;
BEGIN;
DECLARE open CURSOR FOR TABLE v;
CALL fails($$ALTER TABLE t ALTER n TYPE int$$);
COMMIT;
CREATE MATERIALIZED VIEW ids USING incremental AS SELECT id FROM t;
CREATE INDEX ON ids (id);
CALL fails($$ALTER TABLE t ALTER id TYPE json USING to_json(id)$$);
CALL checked($$INSERT INTO t VALUES (5, 5)$$);
TABLE columns;

-- An unpopulated view stays so, and a suspended one resumes with the new type.
REFRESH MATERIALIZED VIEW ids WITH NO DATA;
ALTER TABLE t DISABLE TRIGGER ALL;
ALTER TABLE t ALTER n TYPE numeric USING n / 2.0, ALTER id TYPE text;
SELECT view, state FROM ivm.views WHERE view IN ('v', 'ids') ORDER BY view;
ALTER TABLE t ENABLE TRIGGER ALL;
REFRESH MATERIALIZED VIEW ids;
CALL checked($$INSERT INTO t VALUES ('six', 0.25)$$);

-- Other actions of the same statement have their usual effect.
ALTER TABLE t ALTER n TYPE float8, DROP id CASCADE, DISABLE TRIGGER ALL;
SELECT state FROM ivm.views WHERE view = 'v'::regclass;
ALTER TABLE t ENABLE TRIGGER ALL;
CALL checked($$INSERT INTO t VALUES (0.25)$$);

-- Partitions, whose columns have other numbers; a function's body; whole rows.
DROP TABLE t CASCADE;
CREATE TABLE t (id int, n int) PARTITION BY LIST (id);
CREATE TABLE part (n int, id int);
ALTER TABLE t ATTACH PARTITION part DEFAULT;
CREATE TABLE keys (id int);
INSERT INTO t VALUES (1, 1);
INSERT INTO keys VALUES (1), (2);
CREATE FUNCTION n_of(int) RETURNS numeric LANGUAGE sql STABLE AS 'SELECT max(n) FROM t WHERE id = $1';
CREATE MATERIALIZED VIEW of_part USING incremental AS SELECT n FROM part;
CREATE MATERIALIZED VIEW inlined USING incremental AS SELECT id, n_of(id) FROM keys;
CREATE MATERIALIZED VIEW whole USING incremental AS SELECT t::text FROM t;
CREATE MATERIALIZED VIEW whole_view USING incremental AS SELECT of_part::text FROM of_part;
CALL checked($$INSERT INTO t VALUES (2, 2); ALTER TABLE t ALTER n TYPE numeric USING n + 0.5; INSERT INTO t VALUES (2, 2.75)$$);
CALL checked($$UPDATE t SET n = n + 0.125$$);
CALL fails($$ALTER TABLE t ALTER n TYPE date USING NULL$$);

\i sql/include/end.sql
