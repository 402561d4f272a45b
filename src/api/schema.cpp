// Changes to what views read: columns, triggers, privileges, and replaced definitions.
#include "api/children.hpp"
#include "api/feed.hpp"
#include "api/lifecycle.hpp"
#include "catalog/callers.hpp"
#include "catalog/registry.hpp"
#include "catalog/rights.hpp"
#include "catalog/suspension.hpp"
#include "catalog/triggers.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "parser/parse_type.h"
}

namespace ivm::api {
namespace {

bool has_action(Node* statement, std::initializer_list<AlterTableType> kinds) {
  const std::vector<AlterTableCmd*> actions = actions_of(statement);
  return std::any_of(actions.begin(), actions.end(), [&](const AlterTableCmd* action) {
    return std::count(kinds.begin(), kinds.end(), action->subtype) > 0;
  });
}

// Loading a view refuses what it can no longer be maintained with, and that fails the command.
void reconsider(const Command& command, Oid oid) {
  const catalog::ViewPtr view = catalog::live_view(oid);
  if (!view) return resume(oid);
  if (has_action(command.statement, {AT_EnableRowSecurity, AT_ForceRowSecurity})) catalog::refuse_row_security(*view);
  if (view->denial) return catalog::suspend(oid, *view->denial);
  // A deferred view's stores may only be busy. If they are missing, it is rebuilt when it next catches up.
  if (!view->stores && !view->deferred) populate(oid, Rows::kStale, true);
}

bool changes_columns(Node* statement) {
  if (const RenameStmt* rename = IVM_AS(RenameStmt, statement))
    return rename->renameType == OBJECT_COLUMN || rename->renameType == OBJECT_ATTRIBUTE;
  return has_action(statement, {AT_AddColumn, AT_DropColumn, AT_AlterColumnType});
}

// The plain view whose query the statement replaces, if any.
Oid replaced_view(Node* statement) {
  if (const ViewStmt* view = IVM_AS(ViewStmt, statement); view && view->replace)
    return lock_if_owned(view->view, NoLock);
  const RuleStmt* rule = IVM_AS(RuleStmt, statement);
  return rule != nullptr && rule->event == CMD_SELECT ? lock_if_owned(rule->relation, NoLock) : InvalidOid;
}

// Adds the views whose results change although neither their query nor their tables' rows do.
void find_redefined(Command& command) {
  if (const Oid plain = replaced_view(command.statement))
    command.redefined.merge(catalog::views_using(RelationRelationId, plain));
  for (const Oid function : command.functions) command.redefined.merge(catalog::views_calling(function));
  const std::vector<AlterTableCmd*> actions = actions_of(command.statement);
  if (std::any_of(actions.begin(), actions.end(), pg::regenerates_column)) {
    for (const Oid relation : command.altered) command.redefined.merge(views_over(relation));
  }
  const AlterEnumStmt* relabel = IVM_AS(AlterEnumStmt, command.statement);
  const bool renames_label = relabel != nullptr && relabel->oldVal != nullptr;
  if (!renames_label && !changes_columns(command.statement)) return;
  std::set<Oid> candidates, changed_types;
  if (renames_label)
    changed_types.insert(
        pg::call([&] { return typenameTypeId(nullptr, makeTypeNameFromNameList(relabel->typeName)); }));
  bool any_view = renames_label;
  for (const Oid relation : command.altered) {
    candidates.merge(catalog::views_using(RelationRelationId, relation));
    if (!IsA(command.statement, RenameStmt)) changed_types.insert(pg::call(get_rel_type_id, relation));
    // Its array type always depends on a row type. Anything more may lead to any view.
    any_view |= pg::dependants(TypeRelationId, pg::call(get_rel_type_id, relation)).size() > 1;
  }
  for (const Oid view : any_view ? catalog::all_views() : std::vector<Oid>()) candidates.insert(view);
  for (const Oid oid : candidates) {
    for (const Oid type : changed_types) type_changed_for_subscribers(oid, type);
    const catalog::ViewPtr view = catalog::live_view(oid);
    if (!view) continue;
    const auto altered = [&](Oid relation) { return command.altered.contains(relation); };
    const bool prints_own_type = view->uses.settings && !view->uses.types.empty();
    if (renames_label ? prints_own_type
                      : std::any_of(view->uses.row_types.begin(), view->uses.row_types.end(), altered))
      command.redefined.insert(oid);
  }
}

void rebuild_redefined(Command& command) {
  find_redefined(command);
  for (const Oid oid : command.redefined) pg::call(CacheInvalidateRelcacheByRelid, oid);
  pg::call(CommandCounterIncrement);
  for (const Oid oid : command.redefined) {
    if (!catalog::is_populated(oid) && !catalog::is_suspended(oid)) continue;
    const catalog::ViewPtr view = catalog::load_view(oid);
    // Only a replaced plain view can bring in other tables.
    const bool same_tables = replaced_view(command.statement) == InvalidOid;
    if (!catalog::is_populated(oid)) {
      for (const Oid source : same_tables ? std::vector<Oid>() : catalog::sources_of(*view)) {
        if (!view->denial && !command.released.contains(source)) catalog::ensure_triggers(source);
      }
      resume(oid);
    } else if (same_tables && view->denial) {
      catalog::suspend(oid, *view->denial);
    } else {
      populate(oid, Rows::kStale, same_tables);
    }
  }
}

void add_altered(Command& command, std::set<Oid>& affected) {
  if (const AlterTableStmt* alter = IVM_AS(AlterTableStmt, command.statement))
    command.altered.insert(lock_if_owned(alter->relation, NoLock));
  for (Oid relation : command.altered) {
    if (!pg::class_row(relation) || relation == command.view) continue;
    if (catalog::is_part(relation)) relation = catalog::view_of_part(relation);
    if (catalog::is_incremental(relation)) {
      catalog::align_parts(relation);
      affected.insert(relation);
    }
    admit_child(relation);
    affected.merge(views_over(relation));
  }
}

// A GRANT or REVOKE matters only to the views of its grantees. What this overlooks, the next write notices.
void add_granted(const GrantStmt& grant, std::set<Oid>& affected) {
  const std::vector<RoleSpec*> grantees = pg::items<RoleSpec>(grant.grantees);
  for (const Oid view : catalog::all_views()) {
    if (grant.objtype == OBJECT_TABLE) catalog::align_parts(view);
    const std::optional<pg::ClassRow> row = pg::class_row(view);
    if (!row || row->relispopulated == grant.is_grant || pg::call(superuser_arg, row->relowner)) continue;
    const auto includes_owner = [&](const RoleSpec* grantee) {
      return grantee->roletype == ROLESPEC_PUBLIC ||
             pg::call(has_privs_of_role, row->relowner, pg::call(get_rolespec_oid, grantee, false));
    };
    if (std::any_of(grantees.begin(), grantees.end(), includes_owner)) affected.insert(view);
  }
}

// A loader may enable the triggers again in the same transaction.
void before_disabling(Node* statement) {
  for (const AlterTableCmd* action : actions_of(statement)) {
    const bool named =
        action->subtype == AT_DisableTrig && std::string_view(action->name).starts_with(catalog::kRowTrigger);
    if (!named && action->subtype != AT_DisableTrigAll && action->subtype != AT_DisableTrigUser) continue;
    std::set<Oid> views = views_over(lock_if_owned(castNode(AlterTableStmt, statement)->relation, NoLock));
    std::erase_if(views, catalog::is_suspended);
    exclude_writers(views);
  }
}

// Returns the views that the command has cut off from a table.
std::set<Oid> follow_triggers(const Command& command, std::set<Oid>& affected) {
  std::set<Oid> stopped;
  for (const Oid table : command.retriggered) {
    if (!pg::class_row(table) || !catalog::is_needed(table)) continue;
    if (catalog::captures(table)) {
      // ENABLE TRIGGER turns them on, but not for replication.
      catalog::ensure_triggers(table);
      affected.merge(views_over(table));
      continue;
    }
    for (const Oid oid : views_over(table)) {
      // Loading the view first would take a lock that must then be upgraded.
      if (catalog::is_populated(oid)) pg::call(LockRelationOid, oid, AccessExclusiveLock);
      const catalog::ViewPtr view = catalog::live_view(oid);
      if (view && !view->upstream.contains(table)) continue;
      catalog::suspend(oid, catalog::triggers_obstacle(table));
      stopped.insert(oid);
    }
  }
  return stopped;
}

}  // namespace

void before_schema_command(Command& command) {
  before_children_change(command);
  before_disabling(command.statement);
  const Oid plain = replaced_view(command.statement);
  if (plain == InvalidOid) return;
  const std::set<Oid> views = catalog::views_using(RelationRelationId, plain);
  exclude_writers(views);
  for (const Oid view : views) command.released.merge(tables_beneath(view));
}

void after_schema_command(Command& command) {
  after_children_change(command);
  rebuild_redefined(command);
  std::set<Oid> affected;
  const std::set<Oid> stopped = follow_triggers(command, affected);
  add_altered(command, affected);
  if (const GrantStmt* grant = IVM_AS(GrantStmt, command.statement)) add_granted(*grant, affected);
  for (const Oid view : affected) {
    if (!stopped.contains(view)) reconsider(command, view);
  }
  for (const Oid table : command.released) catalog::release_triggers(table);
}

}  // namespace ivm::api
