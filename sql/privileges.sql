-- Maintenance runs as the view's owner, and readers need a grant on the view alone.
\i sql/include/begin.sql

CREATE ROLE regress_ivm_owner;
CREATE ROLE regress_ivm_writer;
CREATE ROLE regress_ivm_reader;
CREATE TABLE pay (team text, amount text);
INSERT INTO pay VALUES ('red', '10');
GRANT INSERT ON pay TO regress_ivm_writer;
GRANT SELECT ON pay TO regress_ivm_owner;

SET ROLE regress_ivm_owner;
CALL fails('CREATE MATERIALIZED VIEW payroll USING incremental AS SELECT team FROM pay');
RESET ROLE;
GRANT TRIGGER ON pay TO regress_ivm_owner;
SET ROLE regress_ivm_owner;
CREATE INCREMENTAL VIEW payroll AS SELECT team, max(amount::int) FROM pay GROUP BY team;
GRANT SELECT ON payroll TO regress_ivm_reader;

-- A writer needs no right on the view, gains none, and sees no value in its errors.
SET ROLE regress_ivm_writer;
INSERT INTO pay VALUES ('red', '20');
TABLE payroll;
SELECT * FROM ivm.verify('payroll');
SELECT ivm.explain('payroll');
INSERT INTO pay VALUES ('red', 'plenty');

SET ROLE regress_ivm_reader;
TABLE payroll;
TABLE pay;
SELECT * FROM ivm.counts('payroll');
\set VERBOSITY sqlstate
REFRESH INCREMENTAL VIEW payroll;
\set VERBOSITY default
DROP INCREMENTAL VIEW payroll;

-- Reading one's own writes needs no right to read the table.
RESET ROLE;
GRANT SELECT ON payroll TO regress_ivm_writer;
SET ROLE regress_ivm_writer;
BEGIN;
INSERT INTO pay VALUES ('blue', '5');
TABLE payroll ORDER BY 1;
COMMIT;
RESET ROLE;

-- Captured rows would bypass a policy.
CREATE TABLE guarded (id int);
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
GRANT SELECT, TRIGGER ON guarded TO regress_ivm_owner;
SET ROLE regress_ivm_owner;
CALL fails('CREATE MATERIALIZED VIEW leak USING incremental AS TABLE guarded');
RESET ROLE;

-- A new owner takes everything, so the old one can go.
ALTER INCREMENTAL VIEW payroll OWNER TO CURRENT_USER;
DROP OWNED BY regress_ivm_owner, regress_ivm_writer, regress_ivm_reader;
DROP ROLE regress_ivm_owner, regress_ivm_writer, regress_ivm_reader;
CALL checked($$DELETE FROM pay WHERE amount = '20'$$);

\i sql/include/end.sql
