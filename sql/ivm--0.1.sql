\echo Use "CREATE EXTENSION ivm" to load this file. \quit

CREATE SCHEMA ivm;
GRANT USAGE ON SCHEMA ivm TO PUBLIC;

-- The access methods are the heap's. Opening a relation that has one loads the library.
CREATE FUNCTION ivm.handler(internal) RETURNS table_am_handler AS 'MODULE_PATHNAME', 'ivm_handler' LANGUAGE c;
CREATE ACCESS METHOD incremental TYPE TABLE HANDLER ivm.handler;
COMMENT ON ACCESS METHOD incremental IS 'a materialized view that every transaction keeps up to date';
CREATE ACCESS METHOD incremental_deferred TYPE TABLE HANDLER ivm.handler;
COMMENT ON ACCESS METHOD incremental_deferred IS 'a materialized view that catches up from a log of changes';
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

-- Sketches.

CREATE TYPE ivm.sketch;
CREATE FUNCTION ivm.sketch_in(cstring) RETURNS ivm.sketch
AS 'MODULE_PATHNAME', 'ivm_sketch_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.sketch_out(ivm.sketch) RETURNS cstring
AS 'MODULE_PATHNAME', 'ivm_sketch_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.sketch_recv(internal) RETURNS ivm.sketch
AS 'MODULE_PATHNAME', 'ivm_sketch_recv' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.sketch_send(ivm.sketch) RETURNS bytea
AS 'byteasend' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE TYPE ivm.sketch (INPUT = ivm.sketch_in, OUTPUT = ivm.sketch_out, RECEIVE = ivm.sketch_recv,
    SEND = ivm.sketch_send, STORAGE = main);
COMMENT ON TYPE ivm.sketch IS 'a summary of numbers that gives any percentile within a relative error';

CREATE FUNCTION ivm.quantile(sketch ivm.sketch, fraction float8) RETURNS float8
AS 'MODULE_PATHNAME', 'ivm_quantile' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION ivm.quantile IS 'a percentile of the values that a sketch summarises';

CREATE FUNCTION ivm.sketch_step(internal, float8) RETURNS internal
AS 'MODULE_PATHNAME', 'ivm_sketch_step' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION ivm.sketch_step(internal, float8, float8) RETURNS internal
AS 'MODULE_PATHNAME', 'ivm_sketch_step' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION ivm.percentile_step(internal, float8, float8) RETURNS internal
AS 'MODULE_PATHNAME', 'ivm_percentile_step' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION ivm.percentile_step(internal, float8, float8, float8) RETURNS internal
AS 'MODULE_PATHNAME', 'ivm_percentile_step' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION ivm.sketch_merge_step(internal, ivm.sketch) RETURNS internal
AS 'MODULE_PATHNAME', 'ivm_sketch_merge_step' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION ivm.sketch_combine(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'ivm_sketch_combine' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION ivm.sketch_serialize(internal) RETURNS bytea
AS 'MODULE_PATHNAME', 'ivm_sketch_serialize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.sketch_deserialize(bytea, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'ivm_sketch_deserialize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.sketch_final(internal) RETURNS ivm.sketch
AS 'MODULE_PATHNAME', 'ivm_sketch_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.percentile_final(internal) RETURNS float8
AS 'MODULE_PATHNAME', 'ivm_percentile_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE AGGREGATE ivm.sketch(value float8) (
    SFUNC = ivm.sketch_step, FINALFUNC = ivm.sketch_final, STYPE = internal, PARALLEL = SAFE,
    COMBINEFUNC = ivm.sketch_combine, SERIALFUNC = ivm.sketch_serialize, DESERIALFUNC = ivm.sketch_deserialize);
COMMENT ON AGGREGATE ivm.sketch(float8) IS 'a sketch of the values, accurate to 1%';
CREATE AGGREGATE ivm.sketch(value float8, accuracy float8) (
    SFUNC = ivm.sketch_step, FINALFUNC = ivm.sketch_final, STYPE = internal, PARALLEL = SAFE,
    COMBINEFUNC = ivm.sketch_combine, SERIALFUNC = ivm.sketch_serialize, DESERIALFUNC = ivm.sketch_deserialize);
COMMENT ON AGGREGATE ivm.sketch(float8, float8) IS 'a sketch of the values, with the given relative error';
CREATE AGGREGATE ivm.sketch_merge(sketch ivm.sketch) (
    SFUNC = ivm.sketch_merge_step, FINALFUNC = ivm.sketch_final, STYPE = internal, PARALLEL = SAFE,
    COMBINEFUNC = ivm.sketch_combine, SERIALFUNC = ivm.sketch_serialize, DESERIALFUNC = ivm.sketch_deserialize);
COMMENT ON AGGREGATE ivm.sketch_merge(ivm.sketch) IS 'the sketch of all the values that the sketches summarise';
CREATE AGGREGATE ivm.approx_percentile(value float8, fraction float8) (
    SFUNC = ivm.percentile_step, FINALFUNC = ivm.percentile_final, STYPE = internal, PARALLEL = SAFE,
    COMBINEFUNC = ivm.sketch_combine, SERIALFUNC = ivm.sketch_serialize, DESERIALFUNC = ivm.sketch_deserialize);
COMMENT ON AGGREGATE ivm.approx_percentile(float8, float8) IS 'percentile_disc, within 1%';
CREATE AGGREGATE ivm.approx_percentile(value float8, fraction float8, accuracy float8) (
    SFUNC = ivm.percentile_step, FINALFUNC = ivm.percentile_final, STYPE = internal, PARALLEL = SAFE,
    COMBINEFUNC = ivm.sketch_combine, SERIALFUNC = ivm.sketch_serialize, DESERIALFUNC = ivm.sketch_deserialize);
COMMENT ON AGGREGATE ivm.approx_percentile(float8, float8, float8) IS 'percentile_disc, within the given relative error';

-- Equal sketches have equal bytes. Their order means nothing, but DISTINCT in an aggregate needs one.
-- The operators go to pg_catalog, where every search path finds them.
CREATE FUNCTION ivm.sketch_eq(ivm.sketch, ivm.sketch) RETURNS boolean
AS 'byteaeq' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.sketch_ne(ivm.sketch, ivm.sketch) RETURNS boolean
AS 'byteane' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.sketch_lt(ivm.sketch, ivm.sketch) RETURNS boolean
AS 'bytealt' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.sketch_le(ivm.sketch, ivm.sketch) RETURNS boolean
AS 'byteale' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.sketch_gt(ivm.sketch, ivm.sketch) RETURNS boolean
AS 'byteagt' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.sketch_ge(ivm.sketch, ivm.sketch) RETURNS boolean
AS 'byteage' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.sketch_cmp(ivm.sketch, ivm.sketch) RETURNS integer
AS 'byteacmp' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.sketch_hash(ivm.sketch) RETURNS integer
AS 'hashvarlena' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.sketch_hash_extended(ivm.sketch, bigint) RETURNS bigint
AS 'hashvarlenaextended' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE OPERATOR = (FUNCTION = ivm.sketch_eq, LEFTARG = ivm.sketch, RIGHTARG = ivm.sketch,
    COMMUTATOR = =, NEGATOR = <>, RESTRICT = eqsel, JOIN = eqjoinsel, HASHES, MERGES);
CREATE OPERATOR <> (FUNCTION = ivm.sketch_ne, LEFTARG = ivm.sketch, RIGHTARG = ivm.sketch,
    COMMUTATOR = <>, NEGATOR = =, RESTRICT = neqsel, JOIN = neqjoinsel);
CREATE OPERATOR < (FUNCTION = ivm.sketch_lt, LEFTARG = ivm.sketch, RIGHTARG = ivm.sketch,
    COMMUTATOR = >, NEGATOR = >=, RESTRICT = scalarltsel, JOIN = scalarltjoinsel);
CREATE OPERATOR <= (FUNCTION = ivm.sketch_le, LEFTARG = ivm.sketch, RIGHTARG = ivm.sketch,
    COMMUTATOR = >=, NEGATOR = >, RESTRICT = scalarlesel, JOIN = scalarlejoinsel);
CREATE OPERATOR > (FUNCTION = ivm.sketch_gt, LEFTARG = ivm.sketch, RIGHTARG = ivm.sketch,
    COMMUTATOR = <, NEGATOR = <=, RESTRICT = scalargtsel, JOIN = scalargtjoinsel);
CREATE OPERATOR >= (FUNCTION = ivm.sketch_ge, LEFTARG = ivm.sketch, RIGHTARG = ivm.sketch,
    COMMUTATOR = <=, NEGATOR = <, RESTRICT = scalargesel, JOIN = scalargejoinsel);
CREATE OPERATOR CLASS ivm.sketch_ops DEFAULT FOR TYPE ivm.sketch USING btree AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 ivm.sketch_cmp(ivm.sketch, ivm.sketch), FUNCTION 4 btequalimage(oid);
CREATE OPERATOR CLASS ivm.sketch_ops DEFAULT FOR TYPE ivm.sketch USING hash AS
    OPERATOR 1 =, FUNCTION 1 ivm.sketch_hash(ivm.sketch), FUNCTION 2 ivm.sketch_hash_extended(ivm.sketch, bigint);

-- Deferred views, the change feed and monitoring.

CREATE FUNCTION ivm.status(view regclass, OUT mode text, OUT state text, OUT reason text, OUT strategy text,
    OUT bases regclass[], OUT size bigint)
AS 'MODULE_PATHNAME', 'ivm_status' LANGUAGE c STRICT;
COMMENT ON FUNCTION ivm.status IS 'the first columns of ivm.views';

CREATE FUNCTION ivm.refresh(view regclass) RETURNS void AS 'MODULE_PATHNAME', 'ivm_refresh' LANGUAGE c;
COMMENT ON FUNCTION ivm.refresh IS 'brings a deferred view, and those beneath it, up to date from the log';

CREATE FUNCTION ivm.set_lag(view regclass, lag interval) RETURNS void AS 'MODULE_PATHNAME', 'ivm_set_lag' LANGUAGE c;
COMMENT ON FUNCTION ivm.set_lag IS 'how far a deferred view may fall behind; NULL to refresh it by hand';

CREATE FUNCTION ivm.backlog(view regclass, OUT max_lag interval, OUT lag interval, OUT backlog bigint, OUT error text)
AS 'MODULE_PATHNAME', 'ivm_backlog' LANGUAGE c STRICT;
COMMENT ON FUNCTION ivm.backlog IS 'the columns of ivm.views that concern deferred views';

CREATE FUNCTION ivm.subscribe(name text, view regclass) RETURNS void AS 'MODULE_PATHNAME', 'ivm_subscribe' LANGUAGE c;
COMMENT ON FUNCTION ivm.subscribe IS 'starts a change feed of an incremental view';

CREATE FUNCTION ivm.unsubscribe(name text) RETURNS void AS 'MODULE_PATHNAME', 'ivm_unsubscribe' LANGUAGE c;
COMMENT ON FUNCTION ivm.unsubscribe IS 'ends a change feed';

CREATE FUNCTION ivm.changes(view anyelement, name text) RETURNS TABLE (tuple anyelement, count bigint)
AS 'MODULE_PATHNAME', 'ivm_changes' LANGUAGE c;
COMMENT ON FUNCTION ivm.changes IS 'the net change of a view since the last committed call';

CREATE FUNCTION ivm.list_subscriptions(OUT name text, OUT view regclass, OUT owner regrole, OUT state text,
    OUT last_read timestamptz, OUT backlog bigint, OUT backlog_bytes bigint) RETURNS SETOF record
AS 'MODULE_PATHNAME', 'ivm_list_subscriptions' LANGUAGE c;
CREATE VIEW ivm.subscriptions AS SELECT * FROM ivm.list_subscriptions();
COMMENT ON VIEW ivm.subscriptions IS 'every change feed, with what it has yet to read';

CREATE VIEW ivm.views AS
SELECT c.oid::regclass AS view, status.*, backlog.*, counters.*
FROM (SELECT oid FROM pg_class
      WHERE relkind = 'm' AND relam IN (SELECT oid FROM pg_am WHERE amname IN ('incremental', 'incremental_deferred'))
      OFFSET 0) c, -- The functions must not be called for other relations.
    ivm.status(c.oid) status, ivm.backlog(c.oid) backlog, ivm.counters(c.oid) counters;
COMMENT ON VIEW ivm.views IS 'every incremental view, with its state, size and counters';

-- See src/maintain/progress.cpp for the parameters.
CREATE VIEW ivm.progress AS
SELECT pid, relid::regclass AS view, param18 AS step, param19 AS steps, param3 AS rows
FROM pg_stat_get_progress_info('COPY')
WHERE param20 = x'69766d'::bigint AND datid = (SELECT oid FROM pg_database WHERE datname = current_database());
COMMENT ON VIEW ivm.progress IS 'the builds of incremental views that are running';

GRANT SELECT ON ivm.views, ivm.subscriptions, ivm.progress TO PUBLIC;

-- For generated SQL. Indexes store the two hashes, so their results can never change.

CREATE FUNCTION ivm.part_of(view regclass, part text) RETURNS boolean
AS 'MODULE_PATHNAME', 'ivm_part_of' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION ivm.row_hash(VARIADIC "any") RETURNS bigint
AS 'MODULE_PATHNAME', 'ivm_row_hash' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION ivm.key_hash("any") RETURNS bigint
AS 'MODULE_PATHNAME', 'ivm_key_hash' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.is_short("any") RETURNS boolean
AS 'MODULE_PATHNAME', 'ivm_is_short' LANGUAGE c IMMUTABLE PARALLEL SAFE;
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

-- The log of changes, and how far each consumer has read it. See src/log/ledger.hpp.

CREATE MATERIALIZED VIEW ivm.log USING heap WITH (autovacuum_vacuum_scale_factor = 0.05) AS
SELECT NULL::oid AS relation, NULL::bigint AS transaction, NULL::bigint AS command, NULL::timestamptz AS written_at,
    NULL::bigint AS rows, NULL::bytea AS payload
WITH NO DATA;
CREATE INDEX log_order ON ivm.log (relation, transaction);

CREATE MATERIALIZED VIEW ivm.positions USING heap WITH (fillfactor = 50) AS
SELECT NULL::oid AS view, NULL::bytea AS name, NULL::oid AS role, NULL::bytea AS cursor, NULL::"char" AS state,
    NULL::timestamptz AS moved_at, NULL::text AS error
WITH NO DATA;
CREATE INDEX positions_order ON ivm.positions (view);

-- Deltas as values.

CREATE TYPE ivm.delta;
CREATE FUNCTION ivm.delta_in(cstring) RETURNS ivm.delta
AS 'MODULE_PATHNAME', 'ivm_delta_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.delta_out(ivm.delta) RETURNS cstring
AS 'MODULE_PATHNAME', 'ivm_delta_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.delta_recv(internal) RETURNS ivm.delta
AS 'MODULE_PATHNAME', 'ivm_delta_recv' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.delta_send(ivm.delta) RETURNS bytea
AS 'MODULE_PATHNAME', 'ivm_delta_send' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE TYPE ivm.delta (
    INPUT = ivm.delta_in, OUTPUT = ivm.delta_out, RECEIVE = ivm.delta_recv, SEND = ivm.delta_send, STORAGE = extended);
COMMENT ON TYPE ivm.delta IS 'a set of rows to insert into tables and rows to delete from them';
GRANT USAGE ON TYPE ivm.delta TO PUBLIC;

CREATE FUNCTION ivm.delta_to_jsonb(ivm.delta) RETURNS jsonb
AS 'MODULE_PATHNAME', 'ivm_delta_to_jsonb' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.delta_from_jsonb(jsonb) RETURNS ivm.delta
AS 'MODULE_PATHNAME', 'ivm_delta_from_jsonb' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE CAST (ivm.delta AS jsonb) WITH FUNCTION ivm.delta_to_jsonb AS ASSIGNMENT;
CREATE CAST (jsonb AS ivm.delta) WITH FUNCTION ivm.delta_from_jsonb AS ASSIGNMENT;

CREATE FUNCTION ivm.plus(tuple record) RETURNS ivm.delta
AS 'MODULE_PATHNAME', 'ivm_plus' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION ivm.plus IS 'the delta that inserts a row into its table';
CREATE FUNCTION ivm.minus(tuple record) RETURNS ivm.delta
AS 'MODULE_PATHNAME', 'ivm_minus' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION ivm.minus IS 'the delta that deletes a row from its table';
CREATE FUNCTION ivm.diff(old_table regclass, new_table regclass) RETURNS ivm.delta
AS 'MODULE_PATHNAME', 'ivm_diff' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION ivm.diff IS 'the delta that gives the first table the rows of the second';

CREATE FUNCTION ivm.atoms(delta ivm.delta) RETURNS TABLE (sign text, relation text, tuple jsonb)
AS 'MODULE_PATHNAME', 'ivm_atoms' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION ivm.atoms IS 'the atoms of a delta';
CREATE FUNCTION ivm.inserted(sample anyelement, delta ivm.delta) RETURNS SETOF anyelement
AS 'MODULE_PATHNAME', 'ivm_inserted' LANGUAGE c STABLE;
COMMENT ON FUNCTION ivm.inserted IS 'the rows that a delta inserts into a table';
CREATE FUNCTION ivm.deleted(sample anyelement, delta ivm.delta) RETURNS SETOF anyelement
AS 'MODULE_PATHNAME', 'ivm_deleted' LANGUAGE c STABLE;
COMMENT ON FUNCTION ivm.deleted IS 'the rows that a delta deletes from a table';
CREATE FUNCTION ivm.is_consistent(delta ivm.delta) RETURNS boolean
AS 'MODULE_PATHNAME', 'ivm_is_consistent' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION ivm.is_consistent IS 'whether a delta is free of conflicts';

CREATE FUNCTION ivm.smash(a ivm.delta, b ivm.delta) RETURNS ivm.delta
AS 'MODULE_PATHNAME', 'ivm_smash' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION ivm.smash IS 'the union of two deltas, in which the second wins';
CREATE FUNCTION ivm.merge(a ivm.delta, b ivm.delta) RETURNS ivm.delta
AS 'MODULE_PATHNAME', 'ivm_merge' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION ivm.merge IS 'the union of two deltas';
CREATE FUNCTION ivm.invert(delta ivm.delta) RETURNS ivm.delta
AS 'MODULE_PATHNAME', 'ivm_invert' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION ivm.invert IS 'a delta with its signs flipped';
CREATE OPERATOR pg_catalog.! (FUNCTION = ivm.smash, LEFTARG = ivm.delta, RIGHTARG = ivm.delta);
CREATE OPERATOR pg_catalog.& (FUNCTION = ivm.merge, LEFTARG = ivm.delta, RIGHTARG = ivm.delta);

CREATE FUNCTION ivm.smash_step(internal, ivm.delta) RETURNS internal
AS 'MODULE_PATHNAME', 'ivm_smash_step' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION ivm.merge_step(internal, ivm.delta) RETURNS internal
AS 'MODULE_PATHNAME', 'ivm_merge_step' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION ivm.delta_final(internal) RETURNS ivm.delta
AS 'MODULE_PATHNAME', 'ivm_delta_final' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE AGGREGATE ivm.smash_agg(ivm.delta) (
    SFUNC = ivm.smash_step, STYPE = internal, FINALFUNC = ivm.delta_final, PARALLEL = SAFE);
CREATE AGGREGATE ivm.merge_agg(ivm.delta) (
    SFUNC = ivm.merge_step, STYPE = internal, FINALFUNC = ivm.delta_final, PARALLEL = SAFE);

CREATE FUNCTION ivm.apply(delta ivm.delta) RETURNS bigint
AS 'MODULE_PATHNAME', 'ivm_apply' LANGUAGE c STRICT;
COMMENT ON FUNCTION ivm.apply IS 'applies a delta, and returns the number of rows written';
CREATE FUNCTION ivm.preview(sample anyelement, delta ivm.delta) RETURNS TABLE (tuple anyelement, count bigint)
AS 'MODULE_PATHNAME', 'ivm_preview' LANGUAGE c;
COMMENT ON FUNCTION ivm.preview IS 'the signed rows by which a delta would change an incremental view';
-- For generated SQL: a row as the tuple of an atom.
CREATE FUNCTION ivm.spell(record) RETURNS bytea
AS 'MODULE_PATHNAME', 'ivm_spell' LANGUAGE c STABLE STRICT PARALLEL SAFE;

-- Triggers.

CREATE FUNCTION ivm.capture() RETURNS trigger AS 'MODULE_PATHNAME', 'ivm_capture' LANGUAGE c;
CREATE FUNCTION ivm.on_ddl() RETURNS event_trigger AS 'MODULE_PATHNAME', 'ivm_on_ddl' LANGUAGE c;
CREATE EVENT TRIGGER ivm_ddl_start ON ddl_command_start EXECUTE FUNCTION ivm.on_ddl();
CREATE EVENT TRIGGER ivm_ddl_end ON ddl_command_end EXECUTE FUNCTION ivm.on_ddl();
ALTER EVENT TRIGGER ivm_ddl_start ENABLE ALWAYS;
ALTER EVENT TRIGGER ivm_ddl_end ENABLE ALWAYS;

-- Default privileges must not keep writers and owners from these.
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA ivm TO PUBLIC;
GRANT USAGE ON TYPE ivm.box, ivm.sketch TO PUBLIC;
