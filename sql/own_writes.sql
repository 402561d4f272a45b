-- A transaction sees its own writes in a view, however it reads it.
\i sql/include/begin.sql

CREATE TABLE entry (account int, amount int);
INSERT INTO entry VALUES (1, 10), (2, 20);
CREATE INCREMENTAL VIEW balance AS SELECT account, sum(amount) AS total FROM entry GROUP BY account;
CREATE VIEW overdrawn AS SELECT account FROM balance WHERE total < 0;
CREATE FUNCTION by_sql(int) RETURNS bigint LANGUAGE sql STABLE AS 'SELECT total FROM balance WHERE account = $1';
CREATE FUNCTION by_plpgsql(int) RETURNS bigint LANGUAGE plpgsql AS
  'BEGIN RETURN (SELECT total FROM balance WHERE account = $1); END';

-- Plans that were cached before the transaction had written anything.
SET plan_cache_mode = force_generic_plan;
PREPARE three_ways (int) AS SELECT total, by_sql($1), by_plpgsql($1) FROM balance WHERE account = $1;
EXECUTE three_ways (1);
BEGIN;
INSERT INTO entry VALUES (1, 1), (3, -5);
EXECUTE three_ways (1);
EXECUTE three_ways (3);
TABLE overdrawn;
SELECT b FROM balance b WHERE account = 3;
COPY (TABLE balance ORDER BY 1) TO STDOUT;
SAVEPOINT s;
DELETE FROM entry WHERE account = 1;
EXECUTE three_ways (1);
ROLLBACK TO s;
EXECUTE three_ways (1);
ROLLBACK;
EXECUTE three_ways (1);
RESET plan_cache_mode;

-- A cursor returns the rows as they were when it was opened.
BEGIN;
DECLARE earlier CURSOR FOR TABLE balance ORDER BY 1;
INSERT INTO entry VALUES (1, 1);
DECLARE between_writes SCROLL CURSOR WITH HOLD FOR TABLE balance ORDER BY 1;
INSERT INTO entry VALUES (1, 1);
FETCH ALL earlier;
FETCH ALL between_writes;
COMMIT;
FETCH FIRST between_writes;
CLOSE between_writes;

-- Each statement of a function sees the one before.
CREATE FUNCTION deposit(int) RETURNS bigint LANGUAGE sql AS
  'INSERT INTO entry VALUES (2, $1); SELECT total FROM balance WHERE account = 2';
SELECT deposit(i) FROM generate_series(1, 3) i;

-- A statement does not see its own writes.
WITH added AS (INSERT INTO entry VALUES (2, 4)) SELECT total FROM balance WHERE account = 2;
INSERT INTO entry SELECT account + 10, total FROM balance;
TABLE balance ORDER BY 1;

-- A trigger can enforce a rule on the view, whether it fires before or after the capture trigger.
CREATE FUNCTION forbid_overdraft() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF EXISTS (TABLE overdrawn) THEN RAISE 'overdrawn, says %', TG_NAME; END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER "A" AFTER INSERT ON entry FOR EACH ROW EXECUTE FUNCTION forbid_overdraft();
INSERT INTO entry VALUES (1, -13);
ALTER TRIGGER "A" ON entry RENAME TO zz;
INSERT INTO entry VALUES (1, -13);
INSERT INTO entry VALUES (1, -12);

-- Writes that read the view.
CREATE TABLE statement (account int, total bigint);
INSERT INTO statement VALUES (1, NULL), (2, NULL);
BEGIN;
INSERT INTO entry VALUES (1, 7);
UPDATE statement s SET total = b.total FROM balance b WHERE b.account = s.account;
DELETE FROM entry e USING balance b WHERE b.account = e.account AND b.total > 7;
CREATE TABLE copied AS TABLE balance;
COMMIT;
TABLE statement ORDER BY 1;
TABLE copied;
TABLE balance;

-- With parallel plans encouraged, and after TRUNCATE.
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
INSERT INTO entry VALUES (5, 50);
SELECT sum(total) FROM balance;
TRUNCATE entry;
SELECT count(*) FROM balance;
COMMIT;

\i sql/include/end.sql
