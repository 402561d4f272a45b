-- ivm.freeze in one session. test/online/ has it with dumps, old snapshots and pg_partman.
\i sql/include/begin.sql

CREATE TABLE sale (day date, amount int) PARTITION BY RANGE (day);
CREATE TABLE sale_1 PARTITION OF sale FOR VALUES FROM ('2026-01-01') TO ('2026-01-03');
CREATE TABLE sale_2 PARTITION OF sale FOR VALUES FROM ('2026-01-03') TO ('2026-01-05');
CREATE TABLE sale_rest PARTITION OF sale DEFAULT;
INSERT INTO sale SELECT date '2026-01-01' + g % 6, g FROM generate_series(1, 12) g;
INSERT INTO sale VALUES (NULL, 100);
CREATE MATERIALIZED VIEW daily USING incremental AS SELECT day, count(*) AS n, sum(amount) AS total FROM sale GROUP BY day;
CREATE UNIQUE INDEX ON daily (day);
CREATE MATERIALIZED VIEW lazy USING incremental_deferred AS SELECT day, max(amount) AS top FROM sale GROUP BY day;
SELECT ivm.set_lag('lazy', NULL);
CREATE MATERIALIZED VIEW overall USING incremental AS SELECT sum(total) FROM daily;
SELECT ivm.subscribe('freeze', 'daily');
SELECT count(*) FROM ivm.changes(NULL::daily, 'freeze');

-- The frozen rows include what the transaction has written, and what a deferred view had yet to apply.
BEGIN;
INSERT INTO sale VALUES ('2026-01-01', 1000);
SELECT ivm.freeze('daily', 'day', '2026-01-03'), ivm.freeze('lazy', ' DAY ', timestamp '2026-01-02 10:00');
DROP TABLE sale_1;
SELECT * FROM daily ORDER BY day;
COMMIT;
SELECT view, frozen_column, frozen_before, history FROM ivm.views WHERE history IS NOT NULL ORDER BY view::text;
SELECT * FROM ivm.changes(NULL::daily, 'freeze') ORDER BY count;

-- Late rows change nothing below the bound. A NULL is not below it.
CALL checked($$ INSERT INTO sale VALUES ('2026-01-02', 5), ('2025-01-01', 5) $$);
CALL checked($$ INSERT INTO sale VALUES (NULL, 1), ('2026-01-03', 50) $$);

-- Moving the bound rebuilds nothing, and nobody gets a change.
SELECT ivm.refresh('lazy');
SELECT count(*) FROM ivm.changes(NULL::daily, 'freeze');
CREATE TEMP TABLE earlier AS SELECT view, rebuilds, relfilenode FROM ivm.views JOIN pg_class ON oid = view;
BEGIN;
INSERT INTO sale VALUES ('2026-01-04', 70);
SELECT ivm.freeze('daily', 'day', date '2026-01-05'), ivm.freeze('lazy', 'day', date '2026-01-05');
INSERT INTO sale VALUES ('2026-01-04', 900), ('2026-01-05', 30);
COMMIT;
SELECT ivm.refresh('lazy');
SELECT view, rebuilds, relfilenode FROM ivm.views JOIN pg_class ON oid = view EXCEPT TABLE earlier;
SELECT * FROM ivm.changes(NULL::daily, 'freeze') ORDER BY 1;
CALL checked($$ ALTER TABLE sale DETACH PARTITION sale_2 $$);
SELECT * FROM daily FULL JOIN lazy USING (day) WHERE day IS NOT NULL ORDER BY day;

-- The same bound again is allowed.
SELECT ivm.freeze('daily', 'day', '2026-01-05');
SELECT ivm.freeze('daily', 'day', '2026-01-04');
SELECT ivm.freeze('daily', 'n', 9);
SELECT ivm.freeze('daily', 'amount', 9);
SELECT ivm.freeze('daily', 'day', 9);
SELECT ivm.freeze('daily', 'day', NULL);
SELECT ivm.freeze('sale', 'day', '2026-01-05');
DROP TABLE daily_frozen;

-- Nothing that computes the view again loses a frozen row.
CALL checked($$ TRUNCATE sale $$);
REFRESH MATERIALIZED VIEW daily WITH NO DATA;
SELECT ivm.freeze('daily', 'day', '2026-01-06');
REFRESH MATERIALIZED VIEW daily;
REFRESH MATERIALIZED VIEW CONCURRENTLY daily;
CALL ivm.build('daily');
CALL ivm.build('lazy');
ALTER MATERIALIZED VIEW daily SET ACCESS METHOD heap;
CALL ivm.build('daily');
INSERT INTO sale VALUES ('2026-01-01', 1), ('2026-01-05', 2), ('2026-01-06', 3);
CALL ivm.replace('daily', 'SELECT day, count(*) AS n, sum(amount * 10) AS total, max(amount) AS top FROM sale GROUP BY day');
SELECT * FROM daily ORDER BY day;
SELECT * FROM overall;

-- The history gains the new column with the next freeze. It may have been renamed.
ALTER TABLE daily_frozen RENAME TO archive;
ALTER TABLE archive RENAME total TO sum;
SELECT ivm.freeze('daily', 'day', '2026-01-06');
SELECT replace(pg_get_viewdef('daily'), '10', '20') AS edited \gset
CALL ivm.replace('daily', :'edited');
CALL checked($$ DELETE FROM sale WHERE amount < 3 $$);
SELECT * FROM daily ORDER BY day;

-- The owner can correct the history. A new owner of the view gets it too.
CALL checked($$ DELETE FROM archive WHERE day = '2026-01-02' $$);
CREATE ROLE regress_ivm_keeper SUPERUSER;
ALTER MATERIALIZED VIEW daily OWNER TO regress_ivm_keeper;
SELECT relowner::regrole FROM pg_class WHERE oid = 'archive'::regclass;
DROP MATERIALIZED VIEW daily CASCADE;
SELECT * FROM archive ORDER BY day;
SELECT count(*) AS triggers FROM pg_trigger WHERE tgrelid = 'archive'::regclass;
DROP TABLE archive;
DROP ROLE regress_ivm_keeper;

-- Here the planner moves the comparison beneath a stored step, so moving the bound must rebuild the view.
CREATE TABLE event (at varchar(8), kind int);
CREATE TABLE kind (id int, name text);
INSERT INTO event VALUES ('a', 1), ('b', 1), ('c', 2), ('c', 2);
CREATE MATERIALIZED VIEW named USING incremental AS
SELECT e.*, name FROM (SELECT at, max(kind) + 1 AS k FROM event GROUP BY at) e LEFT JOIN kind ON id = k;
CREATE MATERIALIZED VIEW copied USING incremental AS SELECT at, kind, to_json(kind) AS json FROM event;
SELECT ivm.freeze('named', 'at', 'b'), ivm.freeze('copied', 'at', 'b');
SELECT ivm.freeze('named', 'at', 'c'), ivm.freeze('copied', 'at', 'c');
SELECT ivm.freeze('copied', 'json', '1');
CALL checked($$ INSERT INTO kind VALUES (2, 'two'), (3, 'three'); DELETE FROM event WHERE at = 'b' $$);
SELECT * FROM named ORDER BY at;

\i sql/include/end.sql
