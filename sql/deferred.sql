-- Deferred views that are refreshed by hand. The worker is tested in test/deferred/.
\i sql/include/begin.sql

CREATE TABLE customer (id int PRIMARY KEY, region text);
CREATE TABLE sale (id int PRIMARY KEY, customer int, amount int, note text);
CREATE INDEX ON sale (customer);
INSERT INTO customer VALUES (1, 'north'), (2, 'south');
INSERT INTO sale VALUES (1, 1, 10), (2, 2, 20);
CREATE VIEW state AS
SELECT view, mode, max_lag, backlog, lag > '0' AS lags, rebuilds FROM ivm.views ORDER BY view::text;

CREATE DEFERRED INCREMENTAL VIEW totals AS
SELECT region, sum(amount) AS total FROM sale s JOIN customer c ON c.id = s.customer GROUP BY region;
CREATE MATERIALIZED VIEW largest USING incremental_deferred AS SELECT max(amount) FROM sale;
TABLE state;
SELECT ivm.set_lag('totals', NULL), ivm.set_lag('largest', NULL);

-- A writer logs its net change to the columns that views read. It does not see that change in the view.
BEGIN;
INSERT INTO sale VALUES (3, 1, 30), (4, 1, 40);
DELETE FROM sale WHERE id = 4;
UPDATE sale SET note = 'unread';
SAVEPOINT s;
DELETE FROM customer;
ROLLBACK TO s;
TABLE totals ORDER BY 1;
COMMIT;
TABLE state;
SELECT ivm.refresh('totals');
TABLE totals ORDER BY 1;
TABLE largest;
TABLE state;

-- A refresh takes in the transaction's own writes, once, and is undone by a rollback.
BEGIN;
INSERT INTO sale VALUES (5, 2, 1);
SELECT ivm.refresh('totals');
INSERT INTO sale VALUES (6, 2, 2);
SAVEPOINT s;
SELECT ivm.refresh('totals');
TABLE totals ORDER BY 1;
ROLLBACK TO s;
TABLE totals ORDER BY 1;
COMMIT;
TABLE state;
SELECT ivm.refresh('totals'), ivm.refresh('largest');
TABLE totals ORDER BY 1;
TABLE largest;

-- A view that is created in a writing transaction gets the earlier writes from its build, the later from the log.
BEGIN;
INSERT INTO sale VALUES (7, 1, 100, 'before');
CREATE DEFERRED INCREMENTAL VIEW notes AS SELECT note, count(*) FROM sale GROUP BY note;
SELECT ivm.set_lag('notes', NULL);
INSERT INTO sale VALUES (8, 1, 100, 'after');
COMMIT;
SELECT ivm.refresh('notes');
TABLE notes ORDER BY 1;
DROP INCREMENTAL VIEW notes;

-- A stack moves to one moment, so the two sums always agree. An immediate view moves with the view beneath it.
CREATE DEFERRED INCREMENTAL VIEW whole AS
SELECT (SELECT sum(total) FROM totals) AS by_region, (SELECT sum(amount) FROM sale) AS by_sale;
SELECT ivm.set_lag('whole', NULL);
CREATE INCREMENTAL VIEW best AS SELECT region, total FROM totals ORDER BY total DESC LIMIT 1;
TABLE whole;
INSERT INTO sale VALUES (9, 2, 1000);
TABLE best;
SELECT ivm.refresh('totals');
TABLE best;
TABLE whole;
DELETE FROM sale WHERE id = 9;
BEGIN;
SELECT ivm.refresh('whole');
TABLE best;
COMMIT;
TABLE whole;
DELETE FROM sale WHERE id = 8;
SELECT ivm.refresh('best');
TABLE best;

-- A deferred view over an immediate one.
CREATE DEFERRED INCREMENTAL VIEW loud AS SELECT upper(region) FROM best;
SELECT ivm.set_lag('loud', NULL);
BEGIN;
UPDATE customer SET region = 'east' WHERE id = 1;
SELECT ivm.refresh('loud');
COMMIT;
TABLE loud;

-- A change of mode keeps the view, its indexes and its readers, and takes in the backlog.
CREATE UNIQUE INDEX ON totals (region);
INSERT INTO sale VALUES (10, 2, 500);
ALTER MATERIALIZED VIEW totals SET ACCESS METHOD incremental;
TABLE best;
INSERT INTO sale VALUES (11, 2, 5);
TABLE best;
BEGIN;
INSERT INTO sale VALUES (12, 2, 5);
ALTER MATERIALIZED VIEW totals SET ACCESS METHOD incremental_deferred;
INSERT INTO sale VALUES (13, 2, 5);
COMMIT;
TABLE best;
SELECT ivm.refresh('whole'), ivm.refresh('loud');
TABLE whole;
TABLE loud;
DROP INCREMENTAL VIEW loud, best, whole;

-- TRUNCATE leaves no changes to read, so it is counted as a rebuild.
TRUNCATE sale;
INSERT INTO sale VALUES (1, 1, 7);
SELECT ivm.refresh('largest');
TABLE largest;
SELECT rebuilds FROM state WHERE view = 'largest'::regclass;
REFRESH INCREMENTAL VIEW totals;
INSERT INTO sale VALUES (2, 1, 8);
SELECT ivm.refresh('totals');
TABLE totals;

-- Rows that a partition brings or takes are logged like any others.
CREATE TABLE visit (day int) PARTITION BY RANGE (day);
CREATE TABLE early PARTITION OF visit FOR VALUES FROM (0) TO (10);
CREATE TABLE late AS SELECT 15 AS day;
CREATE DEFERRED INCREMENTAL VIEW days AS SELECT day FROM visit;
SELECT ivm.set_lag('days', NULL);
INSERT INTO early VALUES (1);
ALTER TABLE visit ATTACH PARTITION late FOR VALUES FROM (10) TO (20);
INSERT INTO visit VALUES (2), (16);
ALTER TABLE visit DETACH PARTITION early;
SELECT ivm.refresh('days');
TABLE days ORDER BY 1;
SELECT rebuilds FROM ivm.counters('days');

-- A failing refresh loses nothing.
CREATE DEFERRED INCREMENTAL VIEW inverse AS SELECT 56 / amount AS x FROM sale;
SELECT ivm.set_lag('inverse', NULL);
INSERT INTO sale VALUES (3, 1, 0), (4, 1, 2);
CALL fails($$SELECT ivm.refresh('inverse')$$);
DELETE FROM sale WHERE id = 3;
SELECT ivm.refresh('inverse');
TABLE inverse ORDER BY 1;

-- Bad input.
CREATE INCREMENTAL VIEW prompt AS SELECT id FROM sale;
CALL fails($$SELECT ivm.refresh('sale')$$);
CALL fails($$SELECT ivm.refresh(NULL)$$);
CALL fails($$SELECT ivm.set_lag('prompt', '1s')$$);
CALL fails($$SELECT ivm.set_lag('totals', '-1s')$$);
CALL fails($$SELECT ivm.set_lag('totals', '100 years')$$);
CALL fails($$INSERT INTO sale VALUES (5, 1, 1) RETURNING ivm.refresh('totals')$$);
CALL fails($$SET TRANSACTION READ ONLY; SELECT ivm.refresh('totals')$$);
REFRESH INCREMENTAL VIEW largest WITH NO DATA;
CALL fails($$SELECT ivm.refresh('largest')$$);
CREATE ROLE regress_deferred_reader;
GRANT SELECT ON totals TO regress_deferred_reader;
SET ROLE regress_deferred_reader;
CALL fails($$SELECT ivm.refresh('totals')$$);
CALL fails($$SELECT ivm.set_lag('totals', NULL)$$);
RESET ROLE;
DROP OWNED BY regress_deferred_reader;
DROP ROLE regress_deferred_reader;

\i sql/include/end.sql
