-- LIMIT, OFFSET, WITH TIES and DISTINCT ON refill from the rows below the cut.
\i sql/include/begin.sql

CREATE TABLE bid (id int, lot int, amount int);
INSERT INTO bid VALUES (1, 1, 50), (2, 1, 40), (3, 2, 40), (4, 2, 20), (5, NULL, 10);
CREATE INCREMENTAL VIEW top_two AS SELECT id FROM bid ORDER BY amount DESC NULLS LAST, id LIMIT 2;
CREATE INCREMENTAL VIEW page AS SELECT id FROM bid ORDER BY amount DESC, id OFFSET 1 LIMIT 2;
CREATE INCREMENTAL VIEW rest AS SELECT id FROM bid ORDER BY amount DESC, id OFFSET 3;
CREATE INCREMENTAL VIEW ties AS SELECT id FROM bid ORDER BY amount DESC NULLS LAST FETCH FIRST 2 ROWS WITH TIES;
CREATE INCREMENTAL VIEW winners AS SELECT DISTINCT ON (lot) lot, id FROM bid ORDER BY lot, amount DESC NULLS LAST, id;
CREATE INCREMENTAL VIEW top_lot AS SELECT lot FROM bid GROUP BY lot ORDER BY sum(amount) DESC, lot LIMIT 1;
CREATE INCREMENTAL VIEW nothing AS SELECT id FROM bid LIMIT 0;
TABLE ties ORDER BY id;

CALL checked($$INSERT INTO bid VALUES (6, 1, 1)$$);
CALL checked($$DELETE FROM bid WHERE id = 1$$);
CALL checked($$INSERT INTO bid VALUES (7, 1, 40)$$);
CALL checked($$UPDATE bid SET amount = NULL WHERE id = 3$$);
CALL checked($$UPDATE bid SET lot = NULL WHERE id = 2$$);
TABLE winners ORDER BY lot;
CALL checked($$DELETE FROM bid WHERE id <> 4$$);
TABLE top_two;

\i sql/include/end.sql
