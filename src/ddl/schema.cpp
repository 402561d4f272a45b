// Handles commands on the objects that views read. Changes to columns, triggers and privileges are handled here, and
// the rest in children.cpp, redefinition.cpp and retype.cpp.
#include "catalog/registry.hpp"
#include "catalog/rights.hpp"
#include "catalog/suspension.hpp"
#include "catalog/triggers.hpp"
#include "ddl/children.hpp"
#include "ddl/lifecycle.hpp"
#include "ddl/locks.hpp"
#include "ddl/redefinition.hpp"
#include "ddl/retype.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"

namespace ivm::ddl {
namespace {

// Suspends, resumes or rebuilds a view that the command may have affected. If the view's query can no longer be
// maintained at all, loading it raises an error, which fails the command.
void recheck_view(const Command& command, Oid oid) {
  const catalog::ViewPtr view = catalog::live_view(oid);
  if (!view) {
    if (!may_be_restoring() || has_action(command.statement, {AT_EnableTrig, AT_EnableTrigAll, AT_EnableTrigUser}))
      resume(oid);
    return;
  }
  if (has_action(command.statement, {AT_EnableRowSecurity, AT_ForceRowSecurity})) catalog::refuse_unmaintainable(*view);
  if (view->why_unmaintainable) return catalog::suspend_unmaintainable(*view);
  // The stores of a deferred view may only seem to be missing, because they are busy. If they really are, the view is
  // rebuilt when it next catches up.
  if (!view->stores && !view->deferred) populate(oid, Contents::kStale, Capture::kRunning);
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
    affected.merge(catalog::views_over(relation));
  }
}

// A GRANT or REVOKE affects only the views whose owners have the privileges of a grantee. If this misses a view, the
// next write notices the change.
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

// Locks writers out before a command disables the capture triggers. A bulk load may enable them again in the same
// transaction, and the rebuild must then wait for the writers of all of the view's tables.
void before_disabling(Node* statement) {
  for (const AlterTableCmd* action : actions_of(statement)) {
    const bool named =
        action->subtype == AT_DisableTrig && std::string_view(action->name).starts_with(catalog::kRowTrigger);
    if (!named && action->subtype != AT_DisableTrigAll && action->subtype != AT_DisableTrigUser) continue;
    std::set<Oid> views = catalog::views_over(lock_if_owned(castNode(AlterTableStmt, statement)->relation, NoLock));
    std::erase_if(views, catalog::is_suspended);
    exclude_writers(views);
  }
}

// Suspends the views whose capture triggers the command has disabled or dropped, and returns them. Views whose triggers
// work are added to `affected`.
std::set<Oid> handle_trigger_changes(const Command& command, std::set<Oid>& affected) {
  std::set<Oid> suspended;
  for (const Oid table : command.triggers_changed) {
    if (!pg::class_row(table) || !catalog::needs_triggers(table)) continue;
    if (catalog::is_captured(table)) {
      // A plain ENABLE TRIGGER leaves the triggers off under session_replication_role = replica.
      catalog::ensure_triggers(table);
      affected.merge(catalog::views_over(table));
      continue;
    }
    for (const Oid oid : catalog::views_over(table)) {
      // Lock before loading. Loading takes a weaker lock, and upgrading that could deadlock.
      if (catalog::is_populated(oid)) pg::call(LockRelationOid, oid, AccessExclusiveLock);
      const catalog::ViewPtr view = catalog::live_view(oid);
      if (view && !view->upstream.contains(table)) continue;
      catalog::suspend(oid, catalog::triggers_obstacle(table));
      suspended.insert(oid);
    }
  }
  return suspended;
}

}  // namespace

void before_schema_command(Command& command) {
  before_retype(command);
  before_children_change(command);
  before_disabling(command.statement);
  before_redefinition(command);
}

void after_schema_command(Command& command) {
  if (command.was_incremental && !catalog::is_incremental(command.converted)) forget_bodies(command.converted);
  if (command.view != InvalidOid && !command.creates && !command.with_data) forget_bodies(command.view);
  redefine_retyped(command);
  after_children_change(command);
  rebuild_redefined(command);
  rebuild_retyped(command);
  std::set<Oid> affected;
  const std::set<Oid> suspended = handle_trigger_changes(command, affected);
  add_altered(command, affected);
  if (const GrantStmt* grant = IVM_AS(GrantStmt, command.statement)) add_granted(*grant, affected);
  for (const Oid view : affected) {
    if (!suspended.contains(view)) recheck_view(command, view);
  }
  for (const Oid table : command.tables_to_release) catalog::release_triggers(table);
}

}  // namespace ivm::ddl
