#include "ddl/mirrors.hpp"

#include "catalog/registry.hpp"
#include "mirror/requests.hpp"
#include "pg/nodes.hpp"

namespace ivm::ddl {
namespace {

void resync_mirrors_over(Oid table) {
  for (const mirror::Record& record : mirror::records_over(table)) mirror::request_resync(record);
}

}  // namespace

// DETACH PARTITION CONCURRENTLY takes the rows away in its first transaction, and has no end stage.
void before_mirror_command(const Command& command) {
  if (!has_action(command.statement, {AT_DetachPartition})) return;
  const Oid table = lock_if_owned(castNode(AlterTableStmt, command.statement)->relation, NoLock);
  if (table != InvalidOid) resync_mirrors_over(table);
}

void observe_mirrors(ObjectAccessType access, Oid catalog, Oid object, int column) {
  if (catalog == TriggerRelationId && access == OAT_POST_CREATE) mirror::trigger_created(object);
  if (catalog == TriggerRelationId && access == OAT_DROP) mirror::trigger_dropped(object);
  if (catalog == RelationRelationId && access == OAT_DROP && column == 0 && pg::call(get_rel_relispartition, object))
    resync_mirrors_over(object);
}

void after_mirror_command(const Command& command) {
  const std::vector<mirror::Record> records = mirror::all_records();
  if (records.empty()) return;
  if (command.was_incremental && !catalog::is_incremental(command.converted)) {
    for (const mirror::Record& record : records) {
      if (record.view != command.converted) continue;
      // The table's owner may end the mirror while this command waits.
      pg::call(LockRelationOid, record.table, AccessExclusiveLock);
      const std::optional<mirror::Record> latest = mirror::record_of(record.table);
      if (latest && latest->view == record.view) mirror::drop_trigger(*latest);
    }
  }
  std::set<Oid> tables = command.altered;
  for (const auto& [child, parent] : command.moved) tables.insert({child, parent});
  // Writes go unnoticed while the mirror's trigger is disabled.
  if (IsA(command.statement, AlterTableStmt))
    tables.insert(command.triggers_changed.begin(), command.triggers_changed.end());
  const RenameStmt* rename = IVM_AS(RenameStmt, command.statement);
  for (const Oid table : tables) {
    resync_mirrors_over(table);
    if (rename != nullptr && rename->renameType == OBJECT_COLUMN) mirror::request_resync_of_mirrors_of(table);
  }
}

}  // namespace ivm::ddl
