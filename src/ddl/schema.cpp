// Changes to what views read: columns, triggers and privileges.
#include "catalog/registry.hpp"
#include "catalog/rights.hpp"
#include "catalog/suspension.hpp"
#include "catalog/triggers.hpp"
#include "ddl/children.hpp"
#include "ddl/lifecycle.hpp"
#include "ddl/redefinition.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"

namespace ivm::ddl {
namespace {

// Loading a view refuses what it can no longer be maintained with, and that fails the command.
void reconsider(const Command& command, Oid oid) {
  const catalog::ViewPtr view = catalog::live_view(oid);
  if (!view) {
    if (!may_be_restoring() || has_action(command.statement, {AT_EnableTrig, AT_EnableTrigAll, AT_EnableTrigUser}))
      resume(oid);
    return;
  }
  if (has_action(command.statement, {AT_EnableRowSecurity, AT_ForceRowSecurity})) catalog::refuse_unmaintainable(*view);
  if (view->why_unmaintainable) return catalog::suspend(oid, *view->why_unmaintainable);
  // A deferred view's stores may only be busy. If they are missing, it is rebuilt when it next catches up.
  if (!view->stores && !view->deferred) populate(oid, Rows::kStale, true);
}

void add_altered(Command& command, std::set<Oid>& affected) {
  if (const AlterTableStmt* alter = IVM_AS(AlterTableStmt, command.statement))
    command.altered.insert(lock_if_owned(alter->relation, NoLock));
  for (Oid relation : command.altered) {
    if (!pg::class_row(relation) || relation == command.view) continue;
    if (catalog::is_backing_table(relation)) relation = catalog::view_of_backing_table(relation);
    if (catalog::is_incremental(relation)) {
      catalog::align_backing_tables(relation);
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
    if (grant.objtype == OBJECT_TABLE) catalog::align_backing_tables(view);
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
  before_redefinition(command);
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

}  // namespace ivm::ddl
