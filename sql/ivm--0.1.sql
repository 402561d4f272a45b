\echo Use "CREATE EXTENSION ivm" to load this file. \quit

CREATE SCHEMA ivm;
GRANT USAGE ON SCHEMA ivm TO PUBLIC;

-- Both access methods are the heap's. Opening a relation that has one loads the library.
CREATE FUNCTION ivm.handler(internal) RETURNS table_am_handler AS 'MODULE_PATHNAME', 'ivm_handler' LANGUAGE c;
CREATE ACCESS METHOD incremental TYPE TABLE HANDLER ivm.handler;
COMMENT ON ACCESS METHOD incremental IS 'a materialized view that every transaction keeps up to date';
CREATE ACCESS METHOD ivm_part TYPE TABLE HANDLER ivm.handler;
COMMENT ON ACCESS METHOD ivm_part IS 'a backing table of an incremental view';

-- For users.

CREATE FUNCTION ivm.execute(statements text) RETURNS void AS 'MODULE_PATHNAME', 'ivm_execute' LANGUAGE c STRICT;
COMMENT ON FUNCTION ivm.execute IS 'runs SQL that may say CREATE, ALTER, REFRESH or DROP INCREMENTAL VIEW';

CREATE FUNCTION ivm.explain(view regclass) RETURNS text AS 'MODULE_PATHNAME', 'ivm_explain' LANGUAGE c STRICT;
COMMENT ON FUNCTION ivm.explain IS 'how an incremental view is maintained';

CREATE FUNCTION ivm.verify(view regclass) RETURNS TABLE (tuple text, surplus bigint)
AS 'MODULE_PATHNAME', 'ivm_verify' LANGUAGE c STRICT;
COMMENT ON FUNCTION ivm.verify IS 'the rows in which an incremental view differs from its query';

CREATE FUNCTION ivm.counts(view regclass) RETURNS TABLE (tuple text, count bigint)
AS 'MODULE_PATHNAME', 'ivm_counts' LANGUAGE c STRICT;
COMMENT ON FUNCTION ivm.counts IS 'each row of an incremental view with its number of derivations';

CREATE FUNCTION ivm.counters(view regclass, OUT runs bigint, OUT rows_in bigint, OUT rows_out bigint,
    OUT total_time interval, OUT rescans bigint, OUT rebuilds bigint,
    OUT overdeleted bigint, OUT rederived bigint, OUT inserted bigint)
AS 'MODULE_PATHNAME', 'ivm_counters' LANGUAGE c STRICT;
COMMENT ON FUNCTION ivm.counters IS 'the work done for an incremental view since the server started';

-- For generated SQL. Indexes store the two hashes, so their results can never change.

CREATE FUNCTION ivm.part_of(view regclass, part text) RETURNS boolean
AS 'MODULE_PATHNAME', 'ivm_part_of' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION ivm.row_hash(VARIADIC "any") RETURNS bigint
AS 'MODULE_PATHNAME', 'ivm_row_hash' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION ivm.key_hash("any") RETURNS bigint
AS 'MODULE_PATHNAME', 'ivm_key_hash' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.image(VARIADIC "any") RETURNS bytea
AS 'MODULE_PATHNAME', 'ivm_image' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION ivm.field(value record, number integer, sample anyelement) RETURNS anyelement
AS 'MODULE_PATHNAME', 'ivm_field' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION ivm.single(count bigint, value anyelement) RETURNS anyelement
AS 'MODULE_PATHNAME', 'ivm_single' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION ivm.spread(count bigint, sum numeric, squares numeric, sample boolean, root boolean) RETURNS numeric
AS 'MODULE_PATHNAME', 'ivm_spread' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.keep_first(anyelement, anyelement) RETURNS anyelement
AS 'MODULE_PATHNAME', 'ivm_keep_first' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE AGGREGATE ivm.first(anyelement) (SFUNC = ivm.keep_first, STYPE = anyelement);

-- An anonymous record in a backing table. It has no input, so its bytes can be trusted.
CREATE TYPE ivm.box;
CREATE FUNCTION ivm.box_in(cstring) RETURNS ivm.box AS 'MODULE_PATHNAME', 'ivm_box_in' LANGUAGE c IMMUTABLE STRICT;
CREATE FUNCTION ivm.box_out(ivm.box) RETURNS cstring AS 'byteaout' LANGUAGE internal IMMUTABLE STRICT;
CREATE TYPE ivm.box (INPUT = ivm.box_in, OUTPUT = ivm.box_out, STORAGE = extended);
CREATE FUNCTION ivm.unbox(value ivm.box, sample anyelement) RETURNS anyelement
AS 'MODULE_PATHNAME', 'ivm_unbox' LANGUAGE c IMMUTABLE PARALLEL SAFE;

-- Triggers.

CREATE FUNCTION ivm.capture() RETURNS trigger AS 'MODULE_PATHNAME', 'ivm_capture' LANGUAGE c;
CREATE FUNCTION ivm.on_ddl() RETURNS event_trigger AS 'MODULE_PATHNAME', 'ivm_on_ddl' LANGUAGE c;
CREATE EVENT TRIGGER ivm_ddl_start ON ddl_command_start EXECUTE FUNCTION ivm.on_ddl();
CREATE EVENT TRIGGER ivm_ddl_end ON ddl_command_end EXECUTE FUNCTION ivm.on_ddl();
ALTER EVENT TRIGGER ivm_ddl_start ENABLE ALWAYS;
ALTER EVENT TRIGGER ivm_ddl_end ENABLE ALWAYS;

-- Default privileges must not keep writers and owners from these.
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA ivm TO PUBLIC;
GRANT USAGE ON TYPE ivm.box TO PUBLIC;
