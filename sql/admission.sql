-- The rules for functions also apply to those that a query calls without naming them.
\i sql/include/begin.sql

CREATE PROCEDURE refused(query text) LANGUAGE plpgsql AS
  $$BEGIN CALL fails('CREATE MATERIALIZED VIEW v USING incremental AS ' || query); END$$;
CREATE TABLE t (g int, x int, r regclass, config regconfig, body text, j jsonb);
CREATE FUNCTION lookup(int, int) RETURNS int STABLE STRICT LANGUAGE plpgsql AS 'BEGIN LOOP RETURN $1 + $2; END LOOP; END';

-- A default argument is checked, unless the call passes a value for it.
CREATE FUNCTION stamped(x int, at timestamptz DEFAULT clock_timestamp(), n int DEFAULT 1) RETURNS int
  IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN x + n; END';
CREATE FUNCTION nested(x int DEFAULT stamped(1)) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN x; END';
CREATE FUNCTION nth(val anyelement, n int DEFAULT lookup(1, 0)) RETURNS anyelement
  LANGUAGE internal WINDOW IMMUTABLE STRICT AS 'window_nth_value';
CALL refused('SELECT stamped(x) FROM t');
CALL refused('SELECT stamped(x, n => 2) FROM t');
CALL refused('SELECT x + nested() FROM t');
CALL refused('SELECT nth(x) OVER (PARTITION BY g) FROM t');
CREATE INCREMENTAL VIEW given AS SELECT stamped(x, NULL), stamped(at => NULL, x => x) AS named FROM t;

-- The transition, inverse and combine functions of an aggregate.
CREATE AGGREGATE stepping(int) (SFUNC = lookup, STYPE = int);
CREATE AGGREGATE moving(int) (SFUNC = int4pl, STYPE = int, MSFUNC = int4pl, MINVFUNC = lookup, MSTYPE = int);
CREATE AGGREGATE combining(int) (SFUNC = int4pl, STYPE = int, COMBINEFUNC = lookup, PARALLEL = SAFE);
CALL refused('SELECT stepping(x) OVER (PARTITION BY g) FROM t');
CALL refused('SELECT moving(x) OVER (PARTITION BY g ORDER BY x ROWS 1 PRECEDING) FROM t');
CALL refused('SELECT combining(x) FROM t');
CREATE INCREMENTAL VIEW standing AS SELECT g, moving(x) FROM t GROUP BY g;

-- The text form of regclass and similar types, which is a name that is looked up in the catalogs.
CREATE DOMAIN relation AS regclass;
CREATE TYPE target AS (r regclass[]);
CREATE AGGREGATE glued(anynonarray) (SFUNC = textanycat, STYPE = text, INITCOND = '');
CREATE EXTENSION hstore;
CALL refused($$SELECT 'x' || r FROM t$$);
CALL refused('SELECT jsonb_agg(r) FROM t');
CALL refused('SELECT json_object_agg(r, x) OVER (PARTITION BY g) FROM t');
CALL refused('SELECT glued(r) FROM t');
CALL refused('SELECT r::relation::text FROM t');
CALL refused('SELECT ROW(ARRAY[r])::target::text FROM t');
CALL refused('SELECT to_jsonb(t) FROM t');
CALL refused('SELECT to_jsonb(s) FROM (SELECT r FROM t) s');
CALL refused('SELECT p::text FROM (SELECT array_agg(ROW(x::regtype)) AS p FROM t) s');
CALL refused('SELECT hstore(s) FROM (SELECT r FROM t) s');
CALL refused('SELECT xmlelement(NAME a, r) FROM t');
CALL refused('SELECT config::text FROM t');
CALL refused('SELECT o.r FROM t, jsonb_to_record(j) o(r regclass)');
CALL refused('SELECT pg_partition_root(r) FROM t');
CREATE INCREMENTAL VIEW unprinted AS
SELECT r, ARRAY[r] AS list, r::oid::text AS number, to_jsonb(ROW(x)), to_tsvector(body::regconfig, body) FROM t;

-- The CHECK constraints of a domain, and implicit casts.
CREATE DOMAIN past AS date CHECK (VALUE < CURRENT_DATE);
CREATE DOMAIN birthday AS past;
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CALL refused($$SELECT (date '2000-01-01' + x)::birthday FROM t$$);
CALL refused('SELECT body::past[] FROM t');
CREATE INCREMENTAL VIEW checked AS SELECT x::positive FROM t;
CREATE TYPE size AS ENUM ('s', 'm');
CREATE TYPE fit AS ENUM ('tight');
CREATE TABLE shirt (size size, fit fit);
CREATE FUNCTION described(size) RETURNS json STABLE RETURN json '1';
CREATE CAST (size AS json) WITH FUNCTION described;
CREATE FUNCTION sized(fit) RETURNS size STABLE RETURN size 's';
CREATE CAST (fit AS size) WITH FUNCTION sized AS IMPLICIT;
CALL refused('SELECT to_json(shirt) FROM shirt');
CALL refused('SELECT size FROM shirt UNION ALL SELECT fit FROM shirt');

-- The functions of an operator class.
CREATE OPERATOR <<< (LEFTARG = int, RIGHTARG = int, FUNCTION = int4lt);
CREATE OPERATOR === (LEFTARG = int, RIGHTARG = int, FUNCTION = int4eq);
CREATE OPERATOR CLASS looked_up FOR TYPE int USING btree AS OPERATOR 1 <<<, OPERATOR 3 ===, FUNCTION 1 lookup(int, int);
CALL refused('SELECT x FROM t ORDER BY x USING <<< LIMIT 1');
CALL refused('SELECT array_agg(x ORDER BY x USING <<<) FROM t');
CALL refused('SELECT (g, x) <<< (1, 2) FROM t');
CREATE FUNCTION near(int, int, text, bool, bool) RETURNS bool STABLE RETURN true;
ALTER FUNCTION lookup IMMUTABLE;
ALTER OPERATOR FAMILY looked_up USING btree ADD FUNCTION 3 (int, text) near(int, int, text, bool, bool);
CALL refused($$SELECT count(*) OVER (ORDER BY x USING <<< RANGE text 'a' PRECEDING) FROM t$$);
CALL refused('SELECT x FROM t GROUP BY x ORDER BY x USING <<<');

CREATE INCREMENTAL VIEW as_hinted AS SELECT x FROM (SELECT x FROM t GROUP BY x) s ORDER BY x USING <<<;
DROP INCREMENTAL VIEW as_hinted;
-- If a later command makes an existing view unacceptable, the view is suspended, and writes to its table still succeed.
ALTER DOMAIN positive ADD CHECK (VALUE < extract(year FROM now()));
INSERT INTO t (g, x) VALUES (1, 1);
SELECT view, state, reason FROM ivm.views WHERE view = 'checked'::regclass;
CALL fails('REFRESH MATERIALIZED VIEW checked');
TABLE given;

\i sql/include/end.sql
