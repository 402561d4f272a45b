\echo Use "ALTER EXTENSION ivm UPDATE TO '0.2'" to load this file. \quit

-- A new installation runs ivm--0.1.sql and then this script. The library also serves databases that have not run it
-- yet, so writes must not need anything that it creates.

-- Until a cluster's first normal start, new objects get the OIDs of built-in ones, which is how ivm tells them apart.
DO $$
BEGIN
  IF 'ivm.handler'::regproc::oid < 16384 THEN
    RAISE feature_not_supported USING
      MESSAGE = 'ivm cannot be installed in single-user mode in a cluster that has never been started',
      HINT = 'Start the server, and run CREATE EXTENSION there.';
  END IF;
END $$;

-- Backing tables move to this schema, and name their views with these. See src/catalog/placement.hpp.
CREATE TYPE ivm.view_name;
CREATE FUNCTION ivm.view_name_in(cstring) RETURNS ivm.view_name
AS 'MODULE_PATHNAME', 'ivm_view_name_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION ivm.view_name_out(ivm.view_name) RETURNS cstring
AS 'regclassout' LANGUAGE internal STABLE STRICT PARALLEL SAFE;
CREATE TYPE ivm.view_name (INPUT = ivm.view_name_in, OUTPUT = ivm.view_name_out, LIKE = oid);
CREATE FUNCTION ivm.backs(view ivm.view_name, part text) RETURNS boolean
AS 'MODULE_PATHNAME', 'ivm_part_of' LANGUAGE c IMMUTABLE PARALLEL SAFE;

CREATE ACCESS METHOD ivm_log TYPE TABLE HANDLER ivm.handler;
COMMENT ON ACCESS METHOD ivm_log IS 'the log of changes, and the positions of its readers';

-- Indexes store its result, which can therefore never change. See src/catalog/indexes.hpp.
CREATE FUNCTION ivm.whole_row_hash(record) RETURNS bigint
AS 'MODULE_PATHNAME', 'ivm_whole_row_hash' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
GRANT EXECUTE ON FUNCTION ivm.whole_row_hash TO PUBLIC;

-- The function of one argument stays, with its grants and whatever depends on it.
CREATE FUNCTION ivm.explain(view regclass, verbose boolean) RETURNS text
AS 'MODULE_PATHNAME', 'ivm_explain' LANGUAGE c STRICT;
COMMENT ON FUNCTION ivm.explain(regclass, boolean) IS 'how an incremental view is maintained, with its delta queries';
GRANT EXECUTE ON FUNCTION ivm.explain(regclass, boolean) TO PUBLIC;

CREATE FUNCTION ivm.dry_run() RETURNS TABLE (view regclass, rows_in bigint, rows_out bigint, "time" interval)
AS 'MODULE_PATHNAME', 'ivm_dry_run' LANGUAGE c ROWS 10;
COMMENT ON FUNCTION ivm.dry_run IS 'maintains the views as COMMIT would, undoes that, and reports the work';
GRANT EXECUTE ON FUNCTION ivm.dry_run TO PUBLIC;

CREATE FUNCTION ivm.assess(query text) RETURNS TABLE (kind text, object text, message text, remedy text)
AS 'MODULE_PATHNAME', 'ivm_assess' LANGUAGE c STRICT ROWS 5;
COMMENT ON FUNCTION ivm.assess IS 'what would refuse or slow down an incremental view with this query';
GRANT EXECUTE ON FUNCTION ivm.assess TO PUBLIC;

-- Delta queries call a trusted VOLATILE function through this one. See src/frontend/trusted_calls.hpp.
CREATE FUNCTION ivm.call_trusted(internal, anyelement) RETURNS anyelement
AS 'MODULE_PATHNAME', 'ivm_call_trusted' LANGUAGE c STABLE COST 100;
GRANT EXECUTE ON FUNCTION ivm.call_trusted TO PUBLIC;

CREATE FUNCTION ivm.recomputed_steps(view regclass) RETURNS bigint
AS 'MODULE_PATHNAME', 'ivm_recomputed_steps' LANGUAGE c STRICT;
COMMENT ON FUNCTION ivm.recomputed_steps IS 'how often a step of a view was computed anew in place of a larger change';
GRANT EXECUTE ON FUNCTION ivm.recomputed_steps TO PUBLIC;

CREATE PROCEDURE ivm.build(view regclass, mode text DEFAULT NULL) AS 'MODULE_PATHNAME', 'ivm_build' LANGUAGE c;
COMMENT ON PROCEDURE ivm.build IS 'computes a view while writers and readers go on, and makes it incremental';
CREATE PROCEDURE ivm.replace(view regclass, query text) AS 'MODULE_PATHNAME', 'ivm_replace' LANGUAGE c;
COMMENT ON PROCEDURE ivm.replace IS 'gives an incremental view another query';
CREATE PROCEDURE ivm.create_or_replace(statement text) AS 'MODULE_PATHNAME', 'ivm_create_or_replace' LANGUAGE c;
COMMENT ON PROCEDURE ivm.create_or_replace IS 'what CREATE OR REPLACE INCREMENTAL VIEW is rewritten to';
GRANT EXECUTE ON PROCEDURE ivm.build, ivm.replace, ivm.create_or_replace TO PUBLIC;

-- See src/monitor/progress.hpp for the phases.
CREATE OR REPLACE VIEW ivm.progress AS
SELECT pid, relid::regclass AS view, param18 AS step, param19 AS steps, param3 AS rows,
    (ARRAY['computing', 'waiting for writers', 'catching up', 'comparing', 'waiting to switch'])[param17 + 1] AS phase
FROM pg_stat_get_progress_info('COPY')
WHERE param20 = x'69766d'::bigint AND datid = (SELECT oid FROM pg_database WHERE datname = current_database());

CREATE FUNCTION ivm.freeze(view regclass, "column" text, before anycompatible) RETURNS void
AS 'MODULE_PATHNAME', 'ivm_freeze' LANGUAGE c;
COMMENT ON FUNCTION ivm.freeze IS 'keeps the rows of a view whose column is below a bound as they are, for good';
CREATE FUNCTION ivm.frozen(view regclass, OUT frozen_column text, OUT frozen_before text, OUT history regclass)
AS 'MODULE_PATHNAME', 'ivm_frozen' LANGUAGE c STRICT;
COMMENT ON FUNCTION ivm.frozen IS 'the columns of ivm.views that concern frozen views';
GRANT EXECUTE ON FUNCTION ivm.freeze, ivm.frozen TO PUBLIC;

CREATE OR REPLACE VIEW ivm.views AS
SELECT c.oid::regclass AS view, status.*, backlog.*, counters.*, ivm.recomputed_steps(c.oid), frozen.*
FROM (SELECT oid FROM pg_class
      WHERE relkind = 'm' AND relam IN (SELECT oid FROM pg_am WHERE amname IN ('incremental', 'incremental_deferred'))
      OFFSET 0) c, -- The functions must not be called for other relations.
    ivm.status(c.oid) status, ivm.backlog(c.oid) backlog, ivm.counters(c.oid) counters, ivm.frozen(c.oid) frozen
WHERE status.mode IS NOT NULL; -- It is NULL for a twin: see src/catalog/twins.hpp.

-- Mirrors. A trigger on the table records that it is one: see src/mirror/mirror.hpp.
CREATE FUNCTION ivm.mirror(view regclass, "table" regclass, lag interval DEFAULT '1 second') RETURNS void
AS 'MODULE_PATHNAME', 'ivm_mirror' LANGUAGE c;
COMMENT ON FUNCTION ivm.mirror IS 'keeps an ordinary table equal to an incremental view, within a lag';
CREATE FUNCTION ivm.unmirror("table" regclass) RETURNS void AS 'MODULE_PATHNAME', 'ivm_unmirror' LANGUAGE c;
COMMENT ON FUNCTION ivm.unmirror IS 'ends a mirror, and leaves its rows in the table';
CREATE FUNCTION ivm.is_mirror_of(view ivm.view_name) RETURNS boolean
AS 'MODULE_PATHNAME', 'ivm_is_mirror_of' LANGUAGE c;
CREATE FUNCTION ivm.note_mirror_write() RETURNS trigger AS 'MODULE_PATHNAME', 'ivm_note_mirror_write' LANGUAGE c;
CREATE FUNCTION ivm.list_mirrors(OUT mirror regclass, OUT view regclass, OUT state text, OUT max_lag interval,
    OUT lag interval, OUT backlog bigint, OUT error text) RETURNS SETOF record
AS 'MODULE_PATHNAME', 'ivm_list_mirrors' LANGUAGE c;
CREATE VIEW ivm.mirrors AS SELECT * FROM ivm.list_mirrors();
COMMENT ON VIEW ivm.mirrors IS 'every mirror, with how far it is behind and why it has failed';
GRANT EXECUTE ON FUNCTION ivm.mirror, ivm.unmirror, ivm.is_mirror_of, ivm.note_mirror_write, ivm.list_mirrors TO PUBLIC;
GRANT SELECT ON ivm.mirrors TO PUBLIC;

-- Converts what 0.1 has stored. Keep this last: it may rebuild views.
CREATE FUNCTION ivm.update_storage() RETURNS void AS 'MODULE_PATHNAME', 'ivm_update_storage' LANGUAGE c;
SELECT ivm.update_storage();
DROP FUNCTION ivm.update_storage();
