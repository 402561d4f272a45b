#include "ddl/children.hpp"

#include "capture/routes.hpp"
#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"
#include "catalog/triggers.hpp"
#include "ddl/lifecycle.hpp"
#include "frontend/context.hpp"
#include "pg/nodes.hpp"

namespace ivm::ddl {
namespace {

// A live view that reads one of the relations together with its children, or InvalidOid if there is none.
Oid reader_with_children(const std::vector<Oid>& relations) {
  for (const Oid relation : relations) {
    for (const catalog::ViewPtr& view : catalog::readers_of(relation)) {
      if (view->uses.with_children.contains(relation)) return view->oid;
    }
  }
  return InvalidOid;
}

bool is_read_with_children(const std::vector<Oid>& relations) { return reader_with_children(relations) != InvalidOid; }

// Records all rows of `table` as inserted into (weight 1) or deleted from (weight -1) the given ancestors.
void record_rows(Oid table, const std::vector<Oid>& ancestors, int64 weight) {
  for (const Oid ancestor : ancestors) pg::call(LockRelationOid, ancestor, RowExclusiveLock);
  capture::Routes(table, ancestors, capture::Routes::OnlyRoute::kWithout).record_all(table, weight);
}

// Records the rows of a child as deleted from its ancestors. It must be called before the child leaves, while its rows
// can still be read.
void record_leaving(Command& command, Oid child) {
  std::vector<Oid> ancestors = pg::with_ancestors(child);
  ancestors.erase(ancestors.begin());
  if (!is_read_with_children(ancestors)) return;
  const bool partitioned = pg::call(get_rel_relkind, child) == RELKIND_PARTITIONED_TABLE;
  for (const Oid table : partitioned ? pg::with_descendants(child, ShareRowExclusiveLock) : std::vector{child}) {
    if (command.rows_recorded.insert(table).second) record_rows(table, ancestors, -1);
  }
}

void before_drop(Command& command, const DropStmt& drop) {
  for (List* name : pg::items<List>(drop.objects)) {
    const RangeVar* relation = pg::call(makeRangeVarFromNameList, name);
    const Oid table = lock_if_owned(relation, NoLock);
    const std::vector<Oid> ancestors = table != InvalidOid ? pg::with_ancestors(table) : std::vector<Oid>();
    if (ancestors.size() < 2 || !is_read_with_children(ancestors)) continue;
    // Lock in the same order as the server: the parent, and then the partition.
    if (pg::call(get_rel_relispartition, table)) pg::call(LockRelationOid, ancestors[1], AccessExclusiveLock);
    if (lock_if_owned(relation, AccessExclusiveLock) == table) record_leaving(command, table);
  }
}

// Makes this transaction's own maintenance leave out a partition that it is detaching. A query omits such a partition
// only if its snapshot counts the detaching transaction as finished, which takes an xmax above that transaction's ID.
// Assigning a later transaction ID, and ending it, moves the xmax of new snapshots that far.
void move_xmax_past_this_transaction() {
  pg::call([] {
    MemoryContext const memory = CurrentMemoryContext;
    ResourceOwner const owner = CurrentResourceOwner;
    BeginInternalSubTransaction(nullptr);
    GetCurrentTransactionId();
    RollbackAndReleaseCurrentSubTransaction();
    MemoryContextSwitchTo(memory);
    CurrentResourceOwner = owner;
  });
}

// DETACH CONCURRENTLY commits once in the middle, and queries stop seeing the partition at that point. So its rows are
// recorded as deleted here, in the first transaction.
void before_detach(Command& command, const AlterTableStmt& alter, const AlterTableCmd& action) {
  const auto* detach = castNode(PartitionCmd, action.def);
  if (action.subtype == AT_DetachPartition && !detach->concurrent) return;
  const Oid parent = lock_if_owned(alter.relation, ShareUpdateExclusiveLock);
  const Oid child = pg::call([&] { return RangeVarGetRelid(detach->name, NoLock, true); });
  if (parent == InvalidOid || child == InvalidOid) return;
  const std::vector<Oid> ancestors = pg::with_ancestors(child);
  if (action.subtype == AT_DetachPartition && ancestors.size() > 1 && ancestors[1] == parent &&
      is_read_with_children(ancestors)) {
    pg::call(LockRelationOid, child, ShareRowExclusiveLock);
    record_leaving(command, child);
    move_xmax_past_this_transaction();
  }
  command.rows_recorded.insert(child);
}

// Handles a child that has joined or left `parent`.
void after_move(Command& command, Oid child, Oid parent) {
  const std::vector<Oid> targets = pg::with_ancestors(parent);
  if (!pg::class_row(child) || catalog::views_over(parent).empty()) return;
  const std::vector<Oid> ancestors = pg::with_ancestors(child);
  const bool joined = std::count(ancestors.begin(), ancestors.end(), parent) > 0;
  const std::vector<Oid> tables = pg::with_descendants(child, ShareRowExclusiveLock);
  for (const Oid target : targets) pg::call(CacheInvalidateRelcacheByRelid, target);
  for (const Oid table : tables) pg::call(CacheInvalidateRelcacheByRelid, table);
  pg::call(CommandCounterIncrement);
  if (!joined) command.tables_to_release.insert(tables.begin(), tables.end());
  const Oid reader = reader_with_children(targets);
  if (reader == InvalidOid) {
    // No live view reads the child, but a suspended one will need the triggers when it resumes.
    const std::set<Oid> views = catalog::views_over(parent);
    if (joined && !may_be_restoring() && std::any_of(views.begin(), views.end(), catalog::is_suspended))
      std::for_each(tables.begin(), tables.end(), catalog::ensure_triggers);
    return;
  }
  for (const Oid table : tables) {
    if (joined) {
      pg::naming_view(reader, [&] { frontend::admit_storage(table); });
      catalog::ensure_triggers(table);
    }
    if (command.rows_recorded.contains(child)) continue;
    // A table with several parents may reach an ancestor by another path too, so the views are rebuilt instead.
    if (catalog::has_several_parents(table) || (!joined && table == child && ancestors.size() > 1)) {
      for (const Oid target : targets) capture::note_replaced(target);
    } else {
      record_rows(table, targets, joined ? 1 : -1);
    }
  }
}

}  // namespace

void admit_child(Oid table) {
  const char kind = pg::call(get_rel_relkind, table);
  if (kind != RELKIND_RELATION && (kind != RELKIND_MATVIEW || catalog::is_incremental(table))) return;
  const std::vector<catalog::ViewPtr> direct = catalog::readers_of(table);
  const Oid reader = direct.empty() ? reader_with_children(pg::with_ancestors(table)) : direct.front()->oid;
  if (reader != InvalidOid) pg::naming_view(reader, [&] { frontend::admit_storage(table); });
}

void before_children_change(Command& command) {
  if (const DropStmt* drop = IVM_AS(DropStmt, command.statement); drop && drop->removeType == OBJECT_TABLE)
    before_drop(command, *drop);
  for (const AlterTableCmd* action : actions_of(command.statement)) {
    if (action->subtype == AT_DetachPartition || action->subtype == AT_DetachPartitionFinalize)
      before_detach(command, *castNode(AlterTableStmt, command.statement), *action);
  }
}

void after_children_change(Command& command) {
  for (const auto& [child, parent] : command.moved) after_move(command, child, parent);
}

void after_concurrent_command(Node* statement) {
  for (const AlterTableCmd* action : actions_of(statement)) {
    if (action->subtype != AT_DetachPartition) continue;
    const Oid child =
        pg::call([&] { return RangeVarGetRelid(castNode(PartitionCmd, action->def)->name, NoLock, false); });
    pg::call(CommandCounterIncrement);
    for (const Oid table : pg::with_descendants(child)) catalog::release_triggers(table);
    for (const Oid view : catalog::views_over(lock_if_owned(castNode(AlterTableStmt, statement)->relation, NoLock)))
      resume(view);
  }
}

}  // namespace ivm::ddl
