// An event trigger cannot cancel a statement, and a utility hook would not be installed in time for the statement that
// loads this library. So the statement is redirected to a decoy: an empty materialized view in a new schema, which
// belongs to the user and is dropped when the statement ends.
#include "ddl/skip.hpp"

#include "catalog/placement.hpp"
#include "catalog/registry.hpp"
#include "catalog/twins.hpp"
#include "log/log_table.hpp"
#include "pg/memory.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"

extern "C" {
#include "commands/extension.h"
}

namespace ivm::ddl {
namespace {

constexpr std::string_view kSchema = "ivm";

bool is_own(Oid relation) {
  return catalog::is_backing_table(relation) || log::is_log_table(relation) || catalog::is_twin(relation);
}

bool names_placed_backing_table(const RangeVar* name) {
  return name != nullptr && name->schemaname != nullptr && name->schemaname == kSchema &&
         catalog::is_backing_table_name(name->relname);
}

bool names_twin(const RangeVar* name) {
  return names_placed_backing_table(name) && catalog::is_twin_name(name->relname);
}

Oid own_relation(const RangeVar& name) { return pg::call(get_relname_relid, name.relname, catalog::own_schema()); }

int count_matviews_named(std::string_view name) {
  int count = 0;
  pg::scan_catalog(RelationRelationId, ClassOidIndexId, {}, [&](HeapTuple tuple, TupleDesc) {
    const auto& row = pg::form<FormData_pg_class>(tuple);
    count += row.relkind == RELKIND_MATVIEW && NameStr(row.relname) == name ? 1 : 0;
  });
  return count;
}

// Whether a REFRESH names a backing table or a log table. A job that refreshes everything lists the names first, so a
// backing table may be gone by now. The job may also omit the schema, which is accepted if the name can mean no other
// materialized view.
bool refreshes_own(const RangeVar& name) {
  if (names_placed_backing_table(&name))
    return !catalog::is_incremental(own_relation(name)) || catalog::is_twin(own_relation(name));
  if (name.schemaname != nullptr && name.schemaname == kSchema) return is_own(own_relation(name));
  const Oid found = pg::call([&] { return RangeVarGetRelid(&name, NoLock, true); });
  if (pg::call(get_rel_relkind, found) == RELKIND_MATVIEW) return is_own(found);
  return name.schemaname == nullptr && is_own(own_relation(name)) && count_matviews_named(name.relname) == 1;
}

// Whether to skip the CREATE of a backing table in a dump. That is safe, because a restore ends by refreshing each
// view, which creates the backing tables that it lacks. It is skipped if the role may not create objects in the schema
// ivm, the view was left out of the dump or is already populated, or another view's backing table has the name.
// A dump that was taken during an online build also has a twin, which is always skipped.
bool skips_creation(const CreateTableAsStmt& create) {
  if (!names_placed_backing_table(create.into->rel)) return false;
  if (catalog::is_twin_name(create.into->rel->relname)) return true;
  const auto marker = catalog::marker_of(IVM_AS(Query, create.query));
  return marker && (!pg::call(superuser) || !catalog::is_incremental(marker->view) ||
                    catalog::is_populated(marker->view) || own_relation(*create.into->rel) != InvalidOid);
}

// Whether to skip a CREATE INDEX or an ALTER of a backing table in a dump, because the restore has not created that
// table. One that it has created is not marked populated until its view is built.
bool skips_change(const RangeVar* name) {
  if (!names_placed_backing_table(name)) return false;
  const Oid relation = own_relation(*name), indexed = pg::call(IndexGetRelation, relation, true);
  return !pg::call(superuser) || relation == InvalidOid ||
         catalog::is_populated(indexed != InvalidOid ? indexed : relation);
}

// Whether to skip a DROP that pg_dump --clean has written. Backing tables are dropped together with their view.
bool skips_drop(const DropStmt& drop) {
  return (drop.removeType == OBJECT_MATVIEW || drop.removeType == OBJECT_INDEX) && list_length(drop.objects) == 1 &&
         names_placed_backing_table(pg::call(makeRangeVarFromNameList, linitial_node(List, drop.objects)));
}

bool skips_label(const SecLabelStmt& label) {
  if (label.objtype != OBJECT_MATVIEW) return false;
  return names_twin(pg::call(makeRangeVarFromNameList, castNode(List, label.object)));
}

// The owners of the views above are granted rights on a twin.
bool skips_grant(const GrantStmt& grant) {
  if (grant.targtype != ACL_TARGET_OBJECT || grant.objtype != OBJECT_TABLE || list_length(grant.objects) != 1)
    return false;
  return names_twin(linitial_node(RangeVar, grant.objects));
}

// Replaces the statement with one of the same kind, whose text is `before`, the name of the decoy, and `after`.
template <class Statement>
bool redirect(Command& command, Statement& statement, const std::string& before, const std::string& after) {
  const std::string schema = "ivm_decoy_" + std::to_string(pg::call(GetCurrentTransactionId));
  {
    // No other session can see these objects, so their locks need not be kept. A job may skip thousands of statements
    // in one transaction, which would fill the lock table.
    const pg::TransientLocks locks;
    const pg::Override<bool> no_member(creating_extension, false);
    command.decoy_schema = pg::call(NamespaceCreate, schema.c_str(), GetUserId(), false);
    pg::call(CommandCounterIncrement);
    pg::run_utility("CREATE MATERIALIZED VIEW " + schema + ".decoy USING heap AS SELECT 0 AS x WITH NO DATA");
  }
  // The new statement must outlive the current memory context, which ends with the event trigger.
  const pg::Use lasting(GetMemoryChunkContext(&statement));
  statement = *reinterpret_cast<Statement*>(pg::analyze(before + " " + schema + ".decoy " + after)->utilityStmt);
  return true;
}

}  // namespace

bool start_skipping(Command& command) {
  if (auto* refresh = IVM_AS(RefreshMatViewStmt, command.statement); refresh && refreshes_own(*refresh->relation))
    return redirect(command, *refresh, "REFRESH MATERIALIZED VIEW", "WITH NO DATA");
  // pg_upgrade keeps the rows of backing tables, so it needs every one of them.
  if (!may_be_restoring() || IsBinaryUpgrade) return false;
  if (auto* create = IVM_AS(CreateTableAsStmt, command.statement); create && skips_creation(*create))
    return redirect(command, *create, "CREATE MATERIALIZED VIEW IF NOT EXISTS", "AS SELECT WITH NO DATA");
  if (auto* index = IVM_AS(IndexStmt, command.statement); index && skips_change(index->relation))
    return redirect(command, *index, "CREATE INDEX IF NOT EXISTS decoy ON", "(x)");
  if (auto* alter = IVM_AS(AlterTableStmt, command.statement); alter && skips_change(alter->relation))
    return redirect(command, *alter, "ALTER MATERIALIZED VIEW", "SET WITHOUT CLUSTER");
  if (auto* label = IVM_AS(SecLabelStmt, command.statement); label && skips_label(*label))
    return redirect(command, *label, "SECURITY LABEL FOR ivm ON MATERIALIZED VIEW", "IS NULL");
  if (auto* grant = IVM_AS(GrantStmt, command.statement); grant && skips_grant(*grant))
    return redirect(command, *grant, "REVOKE SELECT ON", "FROM PUBLIC");
  if (auto* drop = IVM_AS(DropStmt, command.statement); drop && skips_drop(*drop)) drop->objects = NIL;
  return false;
}

void finish_skipping(const Command& command) {
  const pg::TransientLocks locks;
  const ObjectAddress schema{NamespaceRelationId, command.decoy_schema, 0};
  pg::call(performDeletion, &schema, DROP_CASCADE, PERFORM_DELETION_INTERNAL | PERFORM_DELETION_QUIETLY);
}

}  // namespace ivm::ddl
