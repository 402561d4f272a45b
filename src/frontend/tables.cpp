// Checks the tables that a definition reads. It may read only those whose every change can be captured.
#include "frontend/context.hpp"
#include "frontend/takeover.hpp"
#include "pg/catalog.hpp"

extern "C" {
#include "commands/extension.h"
}

namespace ivm::frontend {
using algebra::Unsupported;

namespace {

void admit_kind(Oid table) {
  const pg::ClassRow row = pg::class_row(table).value();
  const std::string name = pg::relation_label(table);
  if (row.relkind == RELKIND_FOREIGN_TABLE) {
    throw Unsupported("the foreign table " + name + ", whose changes cannot be captured",
                      "Copy its rows into an ordinary table, for example by logical replication.");
  }
  if (row.relpersistence == RELPERSISTENCE_UNLOGGED && row.relkind != RELKIND_PARTITIONED_TABLE) {
    throw Unsupported(
        "the unlogged table " + name + ", which a crash would empty",
        "Use a logged table. To convert one, run ALTER TABLE " + pg::relation_sql(table) + " SET LOGGED.");
  }
  if (row.relpersistence == RELPERSISTENCE_TEMP) {
    throw Unsupported("the temporary table " + name + ", which only one session sees",
                      "Create the table without TEMPORARY.");
  }
}

// Capture uses row triggers, for which the server fetches rows by ctid. A columnar table, for example, cannot do that.
void admit_access_method(Oid table) {
  const pg::Table relation(table, AccessShareLock);
  const TableAmRoutine* method = relation->rd_tableam;
  if (method == nullptr || method->tuple_fetch_row_version == GetHeapamTableAmRoutine()->tuple_fetch_row_version)
    return;
  throw Unsupported(
      "the table " + pg::relation_label(table) + ", whose access method " +
          pg::call(get_am_name, relation->rd_rel->relam) + " does not store rows as the heap does",
      "Use a heap table. To convert one, run ALTER TABLE " + pg::relation_sql(table) + " SET ACCESS METHOD heap.");
}

// Whether a materialized view is a backing table or a log table. Their rows are written without being captured.
bool holds_own_state(Oid matview) {
  if (pg::class_row(matview).value().relam == pg::call(get_am_oid, "ivm_part", true)) return true;
  const Oid extension = pg::call(getExtensionOfObject, RelationRelationId, matview);
  return extension != InvalidOid && extension == pg::call(get_extension_oid, "ivm", true);
}

}  // namespace

void admit_storage(Oid table) {
  admit_kind(table);
  admit_access_method(table);
  if (const auto takeover = find_takeover(table))
    throw Unsupported("a table whose changes cannot all be captured: " + *takeover, kTakeoverHint);
}

void Context::admit_table(const RangeTblEntry& entry) {
  const std::string name = pg::relation_label(entry.relid);
  if (entry.tablesample != nullptr) {
    throw unsupported("TABLESAMPLE on the table " + name,
                      "Filter on a hash of the key instead. For example, WHERE hashtext(id::text) % 100 = 0 keeps "
                      "about 1% of the rows.");
  }
  if (built_in(entry.relid) || entry.relkind == RELKIND_SEQUENCE || entry.relkind == RELKIND_TOASTVALUE) {
    const std::string kind = entry.relkind == RELKIND_SEQUENCE ? "the sequence " : "the system table ";
    throw unsupported(kind + name + ", whose changes cannot be captured",
                      "Copy the rows that you need into an ordinary table, and read that table.");
  }
  if (entry.relkind == RELKIND_MATVIEW && !is_incremental_(entry.relid) && holds_own_state(entry.relid)) {
    throw unsupported("the relation " + name + ", which holds the extension's own state",
                      "Read the incremental view instead, or the tables beneath it.");
  }
  if (entry.securityQuals != NIL ||
      pg::call(check_enable_rls, entry.relid, InvalidOid, /*noError=*/true) == RLS_ENABLED)
    definition.secured = entry.relid;
  // The other checks of admit_storage() run when the view is populated. They must not fail a session that only loads
  // it.
  admit_kind(entry.relid);
  definition.tables.insert(entry.relid);
  if (entry.inh) definition.with_children.insert(entry.relid);
}

}  // namespace ivm::frontend
