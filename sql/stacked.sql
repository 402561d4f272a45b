-- Views over views: a chain, a diamond, and a view that also reads the table below.
\i sql/include/begin.sql

CREATE TABLE sale (shop text, amount int);
INSERT INTO sale VALUES ('east', 10), ('east', 20), ('west', 70);
CREATE INCREMENTAL VIEW shops AS SELECT shop, sum(amount) AS total FROM sale GROUP BY shop;
CREATE INCREMENTAL VIEW overall AS SELECT sum(total) AS total FROM shops;
CREATE INCREMENTAL VIEW big AS SELECT * FROM shops WHERE total >= 50;
CREATE INCREMENTAL VIEW shares AS SELECT shop, round(100 * big.total / overall.total) AS percent FROM big, overall;
CREATE INCREMENTAL VIEW sole_sales AS SELECT shop FROM sale JOIN shops USING (shop) WHERE amount = total;

CALL checked($$INSERT INTO sale VALUES ('east', 100)$$);
TABLE shares ORDER BY shop;
CALL checked($$UPDATE sale SET shop = 'north' WHERE amount = 100$$);
CALL checked($$TRUNCATE sale; INSERT INTO sale VALUES ('south', 60), ('west', 20)$$);
CALL checked($$INSERT INTO sale VALUES ('west', 40); REFRESH MATERIALIZED VIEW shops; INSERT INTO sale VALUES ('east', 5)$$);
CALL checked($$INSERT INTO sale VALUES ('east', 75); REFRESH MATERIALIZED VIEW shares$$);
CALL checked($$
  DELETE FROM sale WHERE shop = 'south';
  CREATE MATERIALIZED VIEW late USING incremental AS SELECT count(*) FROM big$$);
TABLE shares ORDER BY shop;

-- A view that others read can become an ordinary one, which they follow when it is refreshed. It cannot be dropped.
CALL checked($$ALTER MATERIALIZED VIEW overall SET ACCESS METHOD heap; INSERT INTO sale VALUES ('north', 40)$$);
CALL checked($$REFRESH MATERIALIZED VIEW overall$$);
CALL fails('DROP MATERIALIZED VIEW overall');
DROP INCREMENTAL VIEW big CASCADE;
CALL checked($$DELETE FROM sale WHERE amount = 5$$);

\i sql/include/end.sql
