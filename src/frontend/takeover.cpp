// Plans a DELETE from a table, to see whether another extension steps in.
#include "frontend/takeover.hpp"

#include "pg/catalog.hpp"
#include "pg/memory.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"

extern "C" {
#include "catalog/pg_authid.h"
}

namespace ivm::frontend {
namespace {

// The query `DELETE FROM ONLY table`. It is analysed as a SELECT and then changed, so that it takes no lock that a
// reader or a standby may not take. The analysis runs as a superuser, who may name a table in any schema.
Query* delete_from(Oid table) {
  const pg::AsRole superuser(BOOTSTRAP_SUPERUSERID);
  Query* query = pg::analyze("SELECT FROM ONLY " + pg::relation_sql(table));
  query->commandType = CMD_DELETE;
  query->resultRelation = 1;
  query->queryId = 0;
  return query;
}

}  // namespace

std::optional<std::string> find_takeover(Oid table) {
  const std::optional<pg::ClassRow> row = pg::class_row(table);
  if (!row || (row->relkind != RELKIND_RELATION && row->relkind != RELKIND_PARTITIONED_TABLE)) return std::nullopt;
  const pg::Arena scratch;
  const pg::Use temporary(scratch);
  const pg::TransientLocks locks;
  const bool needs_snapshot = !ActiveSnapshotSet();
  if (needs_snapshot) pg::call([] { PushActiveSnapshot(GetTransactionSnapshot()); });
  Query* query = delete_from(table);
  // Planning may evaluate the expressions of the table's indexes.
  const pg::AsRole owner(row->relowner);
  const std::string sql = "DELETE FROM ONLY " + pg::relation_sql(table);
  const PlannedStmt* planned = pg::call(planner, query, sql.c_str(), 0, nullptr);
  if (needs_snapshot) pg::call(PopActiveSnapshot);
  const CustomScan* top = IVM_AS(CustomScan, planned->planTree);
  if (top == nullptr) return std::nullopt;
  return std::string("another extension (") + top->methods->CustomName + ") manages the rows of " +
         pg::relation_label(table);
}

bool may_be_taken_over(Oid table) {
  const std::optional<pg::ClassRow> row = pg::class_row(table);
  if (!row || row->relhassubclass) return row.has_value();
  bool found = false;
  pg::scan_catalog(TriggerRelationId, TriggerRelidNameIndexId, {{Anum_pg_trigger_tgrelid, table}},
                   [&](HeapTuple tuple, TupleDesc) {
                     const auto& trigger = pg::form<FormData_pg_trigger>(tuple);
                     found |= trigger.tgisinternal && TRIGGER_FOR_TRUNCATE(trigger.tgtype);
                   });
  return found;
}

}  // namespace ivm::frontend
