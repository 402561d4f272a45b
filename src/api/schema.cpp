// Changes to what views read: children that come and go, triggers, privileges, and replaced definitions.
#include "api/ddl.hpp"
#include "api/lifecycle.hpp"
#include "capture/routes.hpp"
#include "catalog/registry.hpp"
#include "catalog/triggers.hpp"
#include "frontend/context.hpp"
#include "pg/nodes.hpp"

namespace ivm::api {
namespace {

// The views that read the table's rows, through it or an ancestor.
std::set<Oid> views_over(Oid table) {
  std::set<Oid> views;
  for (const Oid scanned : pg::with_ancestors(table)) views.merge(catalog::views_using(RelationRelationId, scanned));
  return views;
}

bool is_read(const std::vector<Oid>& relations) {
  return std::any_of(relations.begin(), relations.end(), [](Oid relation) {
    const std::vector<catalog::ViewPtr> readers = catalog::readers_of(relation);
    return std::any_of(readers.begin(), readers.end(),
                       [&](const catalog::ViewPtr& view) { return view->uses.with_children.contains(relation); });
  });
}

// Records all rows of `table` as entering or leaving some of its ancestors.
void move_rows(Oid table, const std::vector<Oid>& ancestors, int64 weight) {
  for (const Oid ancestor : ancestors) pg::call(LockRelationOid, ancestor, RowExclusiveLock);
  capture::Routes(table, ancestors, false).record_all(table, weight);
}

// Called while the rows of a table that is about to leave its ancestors can still be read.
void record_leaving(Command& command, Oid child) {
  std::vector<Oid> ancestors = pg::with_ancestors(child);
  ancestors.erase(ancestors.begin());
  if (!is_read(ancestors)) return;
  const bool partitioned = pg::call(get_rel_relkind, child) == RELKIND_PARTITIONED_TABLE;
  for (const Oid table : partitioned ? pg::with_descendants(child, ShareRowExclusiveLock) : std::vector{child}) {
    if (command.accounted.insert(table).second) move_rows(table, ancestors, -1);
  }
}

void before_drop(Command& command, const DropStmt& drop) {
  for (List* name : pg::items<List>(drop.objects)) {
    const RangeVar* relation = pg::call(makeRangeVarFromNameList, name);
    const Oid table = lock_if_owned(relation, NoLock);
    const std::vector<Oid> ancestors = table != InvalidOid ? pg::with_ancestors(table) : std::vector<Oid>();
    if (ancestors.size() < 2 || !is_read(ancestors)) continue;
    // The server's own order: a partition's parent, then the partition.
    if (pg::call(get_rel_relispartition, table)) pg::call(LockRelationOid, ancestors[1], AccessExclusiveLock);
    if (lock_if_owned(relation, AccessExclusiveLock) == table) record_leaving(command, table);
  }
}

// DETACH CONCURRENTLY commits once in the middle, and queries stop seeing the partition then.
void before_detach(Command& command, const AlterTableStmt& alter, const AlterTableCmd& action) {
  const auto* detach = castNode(PartitionCmd, action.def);
  if (action.subtype == AT_DetachPartition && !detach->concurrent) return;
  const Oid parent = lock_if_owned(alter.relation, ShareUpdateExclusiveLock);
  const Oid child = pg::call([&] { return RangeVarGetRelid(detach->name, NoLock, true); });
  if (parent == InvalidOid || child == InvalidOid) return;
  const std::vector<Oid> ancestors = pg::with_ancestors(child);
  if (action.subtype == AT_DetachPartition && ancestors.size() > 1 && ancestors[1] == parent && is_read(ancestors)) {
    pg::call(LockRelationOid, child, ShareRowExclusiveLock);
    record_leaving(command, child);
  }
  command.accounted.insert(child);
}

void after_move(Command& command, Oid child, Oid parent) {
  const std::vector<Oid> targets = pg::with_ancestors(parent);
  if (!pg::class_row(child) || views_over(parent).empty()) return;
  const std::vector<Oid> ancestors = pg::with_ancestors(child);
  const bool joined = std::count(ancestors.begin(), ancestors.end(), parent) > 0;
  const std::vector<Oid> tables = pg::with_descendants(child, ShareRowExclusiveLock);
  for (const Oid target : targets) pg::call(CacheInvalidateRelcacheByRelid, target);
  for (const Oid table : tables) pg::call(CacheInvalidateRelcacheByRelid, table);
  pg::call(CommandCounterIncrement);
  if (!joined) command.released.insert(tables.begin(), tables.end());
  if (!is_read(targets)) {
    // A suspended view will need the triggers.
    for (const Oid table : tables) {
      if (joined) command.retriggered.insert(table);
    }
    return;
  }
  for (const Oid table : tables) {
    if (joined) {
      frontend::admit_storage(table);
      catalog::ensure_triggers(table);
    }
    if (command.accounted.contains(child)) continue;
    // With several parents a table may reach an ancestor by another way too.
    if (catalog::has_several_parents(table) || (!joined && table == child && ancestors.size() > 1)) {
      for (const Oid target : targets) capture::note_replaced(target);
    } else {
      move_rows(table, targets, joined ? 1 : -1);
    }
  }
}

// Loading a view refuses what it can no longer be maintained with, and that fails the command.
void reconsider(Oid oid) {
  if (!catalog::is_incremental(oid)) return;
  if (!catalog::is_populated(oid)) return resume(oid);
  const catalog::ViewPtr view = catalog::load_view(oid);
  if (const auto reason = obstacle(*view)) return suspend(oid, *reason);
  if (!view->stores) populate(oid, Rows::kStale, false);
}

bool changes_columns(Node* statement) {
  if (const RenameStmt* rename = IVM_AS(RenameStmt, statement))
    return rename->renameType == OBJECT_COLUMN || rename->renameType == OBJECT_ATTRIBUTE;
  const AlterTableStmt* alter = IVM_AS(AlterTableStmt, statement);
  const std::vector<AlterTableCmd*> actions = pg::items<AlterTableCmd>(alter != nullptr ? alter->cmds : NIL);
  return std::any_of(actions.begin(), actions.end(), [](const AlterTableCmd* action) {
    return action->subtype == AT_AddColumn || action->subtype == AT_DropColumn || action->subtype == AT_AlterColumnType;
  });
}

// Adds the views whose results change although neither their query nor their tables' rows do.
void find_redefined(Command& command) {
  if (const ViewStmt* replace = IVM_AS(ViewStmt, command.statement); replace && replace->replace) {
    command.redefined.merge(catalog::views_using(RelationRelationId, lock_if_owned(replace->view, NoLock)));
  }
  const AlterEnumStmt* relabel = IVM_AS(AlterEnumStmt, command.statement);
  const bool renames_label = relabel != nullptr && relabel->oldVal != nullptr;
  if (!renames_label && !changes_columns(command.statement)) return;
  std::set<Oid> candidates;
  bool any_view = renames_label;
  for (const Oid relation : command.altered) {
    candidates.merge(catalog::views_using(RelationRelationId, relation));
    // Its array type always depends on a row type. Anything more may lead to any view.
    any_view |= pg::dependants(TypeRelationId, pg::call(get_rel_type_id, relation)).size() > 1;
  }
  for (const Oid view : any_view ? catalog::all_views() : std::vector<Oid>()) candidates.insert(view);
  for (const Oid oid : candidates) {
    const catalog::ViewPtr view = catalog::live_view(oid);
    if (!view) continue;
    const auto altered = [&](Oid relation) { return command.altered.contains(relation); };
    const bool prints_own_type = view->uses.settings && !view->uses.types.empty();
    if (renames_label ? prints_own_type
                      : std::any_of(view->uses.row_types.begin(), view->uses.row_types.end(), altered))
      command.redefined.insert(oid);
  }
}

}  // namespace

void before_schema_command(Command& command) {
  if (const DropStmt* drop = IVM_AS(DropStmt, command.statement); drop && drop->removeType == OBJECT_TABLE)
    before_drop(command, *drop);
  if (const ViewStmt* replace = IVM_AS(ViewStmt, command.statement); replace && replace->replace) {
    const Oid plain = lock_if_owned(replace->view, NoLock);
    if (plain != InvalidOid && !catalog::views_using(RelationRelationId, plain).empty())
      command.released.merge(tables_beneath(plain));
  }
  const AlterTableStmt* alter = IVM_AS(AlterTableStmt, command.statement);
  for (const AlterTableCmd* action : pg::items<AlterTableCmd>(alter != nullptr ? alter->cmds : NIL)) {
    if (action->subtype == AT_DetachPartition || action->subtype == AT_DetachPartitionFinalize)
      before_detach(command, *alter, *action);
  }
}

void after_schema_command(Command& command) {
  for (const auto& [child, parent] : command.moved) after_move(command, child, parent);
  find_redefined(command);
  for (const Oid view : command.redefined) {
    pg::call(CacheInvalidateRelcacheByRelid, view);
    if (catalog::is_populated(view)) populate(view, Rows::kStale, false);
  }

  if (const AlterTableStmt* alter = IVM_AS(AlterTableStmt, command.statement))
    command.altered.insert(lock_if_owned(alter->relation, NoLock));
  std::set<Oid> affected;
  for (const Oid relation : command.altered) {
    if (!pg::class_row(relation) || relation == command.view) continue;
    if (catalog::is_incremental(relation)) {
      catalog::align_parts(relation);
      affected.insert(relation);
    }
    const std::set<Oid> views = views_over(relation);
    if (!views.empty() && pg::call(get_rel_relkind, relation) == RELKIND_RELATION &&
        is_read(pg::with_ancestors(relation)))
      frontend::admit_storage(relation);
    affected.insert(views.begin(), views.end());
  }
  for (const Oid table : command.retriggered) {
    const std::set<Oid> views = pg::class_row(table) ? views_over(table) : std::set<Oid>();
    // ENABLE TRIGGER turns them on, but not for replication.
    if (!views.empty() && catalog::captures(table)) catalog::ensure_triggers(table);
    affected.insert(views.begin(), views.end());
  }
  if (const GrantStmt* grant = IVM_AS(GrantStmt, command.statement); grant && grant->objtype == OBJECT_TABLE) {
    for (const Oid view : catalog::all_views()) affected.insert(view);
  }
  for (const Oid view : affected) reconsider(view);
  for (const Oid table : command.released) catalog::release_triggers(table);
}

}  // namespace ivm::api
