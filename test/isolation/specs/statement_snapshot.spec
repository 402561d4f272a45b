# Under READ COMMITTED some statements have their snapshot before they lock a view. Whatever commits in between, they
# find the view equal to its query.

setup
{
  CREATE TABLE t (day int) PARTITION BY LIST (day);
  CREATE TABLE day1 PARTITION OF t FOR VALUES IN (1);
  CREATE TABLE day2 PARTITION OF t FOR VALUES IN (2);
  CREATE TABLE day3 AS SELECT 3 AS day;
  INSERT INTO t VALUES (1), (2);
  CREATE INCREMENTAL VIEW v AS SELECT sum(day) FROM t;
  CREATE MATERIALIZED VIEW deferred USING incremental_deferred AS SELECT sum(day) FROM t;
  CREATE FUNCTION from_view() RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (TABLE v); END';
  CREATE FUNCTION from_deferred() RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (TABLE deferred); END';
  CREATE FUNCTION from_table() RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT sum(day) FROM t); END';
}
teardown
{
  DROP TABLE IF EXISTS t, day2, day3 CASCADE;
  DROP FUNCTION from_view, from_deferred, from_table;
}

session reader
setup { DEALLOCATE ALL; PREPARE whole AS TABLE v; }
step execute { EXECUTE whole; }
step call { SELECT from_view(), from_deferred(); }
step compare { SELECT from_view(), from_table() FROM pg_advisory_xact_lock(1); }

session other
setup { BEGIN; DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'; }
step refresh { REFRESH MATERIALIZED VIEW v; REFRESH MATERIALIZED VIEW deferred; }
step attach { ALTER TABLE t ATTACH PARTITION day3 FOR VALUES IN (3); }
step detach { ALTER TABLE t DETACH PARTITION day2; }
step truncate { TRUNCATE day1; }
step commit { COMMIT; }

permutation refresh execute commit
permutation refresh call commit
permutation compare attach commit
permutation compare detach commit
permutation compare truncate commit
