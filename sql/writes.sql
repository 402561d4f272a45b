-- Every way to change a table reaches its views.
\i sql/include/begin.sql

CREATE TABLE shelf (id int PRIMARY KEY, room text);
CREATE TABLE book (
  id int PRIMARY KEY,
  shelf int REFERENCES shelf ON DELETE CASCADE ON UPDATE CASCADE,
  pages int,
  sheets int GENERATED ALWAYS AS (pages / 2) STORED,
  note text);
INSERT INTO shelf VALUES (1, 'hall'), (2, 'study'), (3, 'attic');
CREATE INCREMENTAL VIEW thick AS SELECT shelf, sheets FROM book WHERE pages >= 100;
CREATE INCREMENTAL VIEW rooms AS
SELECT room, count(*), sum(pages) FROM book JOIN shelf ON shelf.id = book.shelf GROUP BY room;

CALL checked($$INSERT INTO book VALUES (1, 1, 100), (2, 1, 100), (3, 2, 50), (4, NULL, 300), (5, 3, NULL)$$);
CALL checked($$UPDATE book SET pages = 150 WHERE id = 3$$);
CALL checked($$UPDATE book SET note = 'no view reads this'$$);
CALL checked($$DELETE FROM book WHERE id = 2$$);
CALL checked($$INSERT INTO book VALUES (1, 1, 20), (6, 2, 400) ON CONFLICT (id) DO UPDATE SET pages = excluded.pages$$);
CALL checked($$INSERT INTO book VALUES (1, 1, 999) ON CONFLICT DO NOTHING$$);
CALL checked($$
  MERGE INTO book USING (VALUES (1, 0), (3, 10), (7, 120)) AS new (id, pages) ON book.id = new.id
  WHEN MATCHED AND new.pages = 0 THEN DELETE
  WHEN MATCHED THEN UPDATE SET pages = new.pages
  WHEN NOT MATCHED THEN INSERT VALUES (new.id, 1, new.pages)$$);
COPY book (id, shelf, pages) FROM STDIN (FORMAT csv);
8,3,200
9,3,200
\.
TABLE rooms ORDER BY 1;

-- Both sides of the join in one statement.
CALL checked($$UPDATE shelf SET id = 30 WHERE id = 3$$);
CALL checked($$DELETE FROM shelf WHERE id = 2$$);
CALL checked($$
  WITH built AS (INSERT INTO shelf VALUES (4, 'cellar') RETURNING id), gone AS (DELETE FROM book WHERE id = 8 RETURNING *)
  INSERT INTO book SELECT gone.id + 10, built.id, pages FROM built, gone$$);

-- Triggers that change, skip and add rows.
CREATE FUNCTION rebind() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF NEW.pages = 0 THEN RETURN NULL; END IF;
  NEW.pages := NEW.pages + 100;
  RETURN NEW;
END $$;
CREATE FUNCTION stock() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO book VALUES (NEW.id * 100, NEW.id, 2), (NEW.id * 100 + 1, NEW.id, 0);
  RETURN NULL;
END $$;
CREATE TRIGGER rebind BEFORE INSERT ON book FOR EACH ROW EXECUTE FUNCTION rebind();
CREATE CONSTRAINT TRIGGER stock AFTER INSERT ON shelf INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stock();
CALL checked($$INSERT INTO shelf VALUES (5, 'porch')$$);
SELECT * FROM rooms WHERE room = 'porch';
DROP FUNCTION rebind, stock CASCADE;

-- A replica applies changes with ordinary triggers off.
CALL checked($$SET LOCAL session_replication_role = replica; DELETE FROM book WHERE id = 500$$);

-- Subtransactions.
BEGIN;
INSERT INTO book VALUES (20, 1, 1);
SAVEPOINT outer_point;
INSERT INTO book VALUES (21, 1, 2);
SAVEPOINT inner_point;
TRUNCATE book;
RELEASE inner_point;
ROLLBACK TO outer_point;
INSERT INTO book VALUES (22, 1, 4);
RELEASE outer_point;
DO $$BEGIN INSERT INTO book VALUES (23, 1, 8), (20, 1, 8); EXCEPTION WHEN unique_violation THEN END$$;
COMMIT;
BEGIN;
DELETE FROM book;
ROLLBACK;
SELECT * FROM rooms WHERE room = 'hall';

-- Two-phase commit.
BEGIN;
DELETE FROM book WHERE id = 20;
PREPARE TRANSACTION 'undone';
ROLLBACK PREPARED 'undone';
BEGIN;
DELETE FROM book WHERE id = 22;
PREPARE TRANSACTION 'done';
SELECT * FROM rooms WHERE room = 'hall';
COMMIT PREPARED 'done';
SELECT * FROM rooms WHERE room = 'hall';

-- More changes than fit in memory.
CALL checked($$SET LOCAL work_mem = '64kB'; INSERT INTO book SELECT i, 1, i FROM generate_series(1000, 6000) i$$);
CALL checked($$INSERT INTO book VALUES (30, 1, 500); TRUNCATE book; INSERT INTO book VALUES (31, 4, 600)$$);
TABLE rooms;
CALL checked($$TRUNCATE shelf CASCADE$$);
DROP TABLE shelf, book CASCADE;

-- Partitions and inheritance children, through the parent and directly.
CREATE TABLE reading (year int, value int) PARTITION BY LIST (year);
CREATE TABLE reading_1 PARTITION OF reading FOR VALUES IN (1);
CREATE TABLE reading_2 (value int, year int);
ALTER TABLE reading ATTACH PARTITION reading_2 FOR VALUES IN (2);
CREATE TABLE animal (legs int);
CREATE TABLE bird (wings int) INHERITS (animal);
CREATE INCREMENTAL VIEW years AS SELECT year, sum(value) FROM reading GROUP BY year;
CREATE INCREMENTAL VIEW with_children AS SELECT legs FROM animal;
CREATE INCREMENTAL VIEW without_children AS SELECT legs FROM ONLY animal;
CALL checked($$INSERT INTO reading VALUES (1, 10), (1, 20), (2, 30)$$);
CALL checked($$INSERT INTO reading_2 VALUES (40, 2)$$);
CALL checked($$UPDATE reading SET year = 2 WHERE value = 10$$);
CALL checked($$TRUNCATE reading_1$$);
CALL checked($$INSERT INTO bird VALUES (2, 2)$$);
CALL checked($$INSERT INTO animal VALUES (4); UPDATE animal SET legs = legs + 1$$);

-- A trigger of one table of a TRUNCATE writes to a partition that the same statement then empties.
CREATE TABLE journal (k int, note text) PARTITION BY LIST (k);
CREATE TABLE journal1 PARTITION OF journal FOR VALUES IN (1);
CREATE TABLE journal2 PARTITION OF journal FOR VALUES IN (2);
CREATE TABLE watched ();
CREATE FUNCTION write_journal() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('INSERT INTO %I VALUES (1, ''truncated'')', TG_ARGV[0]);
  RETURN NULL;
END $$;
CREATE INCREMENTAL VIEW entries AS TABLE journal;
CREATE TRIGGER write_journal BEFORE TRUNCATE ON watched EXECUTE FUNCTION write_journal('journal');
CALL checked($$INSERT INTO journal VALUES (1, 'a'), (2, 'b'); TRUNCATE journal1, watched$$);
CREATE OR REPLACE TRIGGER write_journal BEFORE TRUNCATE ON watched EXECUTE FUNCTION write_journal('journal1');
CALL checked('TRUNCATE journal, watched');
-- Filling it again afterwards is an ordinary change.
CALL checked($$TRUNCATE journal1; INSERT INTO journal VALUES (1, 'c'); INSERT INTO journal1 VALUES (1, 'd')$$);
SELECT rebuilds FROM ivm.counters('entries');

-- A trigger reads and refreshes a view after a cascade has written its table, but before the rows are captured.
CREATE TABLE owner (id int PRIMARY KEY);
CREATE TABLE owned (owner int REFERENCES owner ON DELETE CASCADE);
INSERT INTO owner VALUES (1), (2), (3);
INSERT INTO owned TABLE owner;
CREATE INCREMENTAL VIEW belongings AS SELECT count(*) FROM owned;
CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE INFO 'view %, table %', (TABLE belongings), (SELECT count(*) FROM owned);
  REFRESH MATERIALIZED VIEW belongings;
  RETURN NULL;
END $$;
CREATE TRIGGER look AFTER DELETE ON owner EXECUTE FUNCTION look();
SET ivm.inline_capture = off;
CALL checked('DELETE FROM owner WHERE id = 1');
RESET ivm.inline_capture;
CALL checked('DELETE FROM owner WHERE id = 2');

-- An error gets a hint only if the data has caused it, it has no hint of its own, and it stops a write.
CREATE TABLE outcome (code text);
CREATE FUNCTION fail_with(code text) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  IF code = 'hinted' THEN RAISE 'failed' USING HINT = 'Its own hint.'; END IF;
  RAISE 'failed' USING ERRCODE = code;
END $$;
CREATE INCREMENTAL VIEW failing AS SELECT fail_with(code) FROM outcome;
\set SHOW_CONTEXT never
INSERT INTO outcome VALUES ('raise_exception');
INSERT INTO outcome VALUES ('hinted');
INSERT INTO outcome VALUES ('deadlock_detected');
BEGIN;
INSERT INTO outcome VALUES ('division_by_zero');
SAVEPOINT written;
TABLE failing;
ROLLBACK TO written;
SELECT * FROM ivm.dry_run();
ROLLBACK;

\i sql/include/end.sql
