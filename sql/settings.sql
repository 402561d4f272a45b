-- A view is evaluated under the settings of its creation, whatever those of a writer or reader are.
\i sql/include/begin.sql

CREATE TABLE event (at timestamptz, day date, span interval, ratio float8, data bytea);
SET TimeZone = 'Asia/Tokyo';
SET DateStyle = German;
SET IntervalStyle = iso_8601;
SET extra_float_digits = -12;
SET bytea_output = escape;
CREATE INCREMENTAL VIEW printed AS
SELECT to_char(date_trunc('day', at), 'MM-DD TZ') AS local_day, day::text, span::text, ratio::text, data::text
FROM event WHERE day > '01.02.2020' AND ratio <> 0.3333;
SET TimeZone = 'America/Lima';
SET DateStyle = 'SQL, MDY';
SET IntervalStyle = postgres;
RESET extra_float_digits;
RESET bytea_output;

-- The second row is from before 1 February, but after 2 January.
BEGIN;
INSERT INTO event VALUES
  ('2020-03-01 20:00+00', '2020-03-04', '1 day 2 hours', 1 / 3.0, 'ab'), ('2020-03-01 20:00+00', '2020-01-20', '0', 1, '');
TABLE printed;
SHOW TimeZone;
COMMIT;
TABLE printed;
SHOW DateStyle;
REFRESH INCREMENTAL VIEW printed;
TABLE printed;
SELECT * FROM ivm.verify('printed');

-- A new session finds the same row to delete.
\connect
SET client_min_messages = warning;
SET search_path = test;
DELETE FROM event;
TABLE printed;

-- The writer's search path does not choose the view's operators.
CREATE TABLE number (n int);
CREATE INCREMENTAL VIEW sums AS SELECT a.n + b.n AS sum FROM number a JOIN number b ON a.n = b.n;
CREATE OPERATOR test.+ (LEFTARG = int, RIGHTARG = int, FUNCTION = int4mul);
SET search_path = test, pg_catalog;
INSERT INTO number VALUES (5);
SELECT 5 + 5 AS here, sum FROM sums;

\i sql/include/end.sql
