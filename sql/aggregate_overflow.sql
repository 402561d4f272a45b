-- A write that makes an aggregate overflow fails, and the error says which view, which type, and what to do.
CREATE SCHEMA aggregate_overflow;
SET search_path = aggregate_overflow;
SET lc_monetary = 'C';

CREATE TABLE t (m money, i interval, r real, d float8);
CREATE MATERIALIZED VIEW totals USING incremental AS
SELECT sum(m) AS m, sum(i) AS i, sum(r) AS r, var_pop(d) AS d FROM t;

INSERT INTO t (m) VALUES ('90000000000000000'), ('90000000000000000');
INSERT INTO t (i) VALUES ('2000000000 days'), ('2000000000 days');
INSERT INTO t (r) VALUES (3e38), (3e38);
INSERT INTO t (d) VALUES (1e200), (-1e200);
SELECT count(*) FROM t;

SET client_min_messages = warning;
DROP SCHEMA aggregate_overflow CASCADE;
