#include "ddl/redefinition.hpp"

#include "catalog/bodies.hpp"
#include "catalog/callers.hpp"
#include "catalog/meaning.hpp"
#include "catalog/registry.hpp"
#include "catalog/rights.hpp"
#include "catalog/suspension.hpp"
#include "catalog/triggers.hpp"
#include "ddl/children.hpp"
#include "ddl/lifecycle.hpp"
#include "ddl/locks.hpp"
#include "ddl/names.hpp"
#include "ddl/rebuilds.hpp"
#include "feed/feed.hpp"
#include "frontend/inline_body.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "catalog/pg_cast.h"
#include "catalog/pg_language.h"
#include "parser/parse_type.h"
}

namespace ivm::ddl {
namespace {

bool changes_columns(Node* statement) {
  if (const RenameStmt* rename = IVM_AS(RenameStmt, statement))
    return rename->renameType == OBJECT_COLUMN || rename->renameType == OBJECT_ATTRIBUTE;
  return has_action(statement, {AT_AddColumn, AT_DropColumn, AT_AlterColumnType});
}

bool defines_function(const Node* statement) {
  return IsA(statement, CreateFunctionStmt) || IsA(statement, AlterFunctionStmt) || IsA(statement, DefineStmt);
}

// The plain view whose query the statement replaces, if any.
Oid replaced_view(Node* statement, LOCKMODE mode = NoLock) {
  if (const ViewStmt* view = IVM_AS(ViewStmt, statement); view && view->replace) return lock_if_owned(view->view, mode);
  const RuleStmt* rule = IVM_AS(RuleStmt, statement);
  return rule != nullptr && rule->event == CMD_SELECT ? lock_if_owned(rule->relation, mode) : InvalidOid;
}

// Notes the source type if the cast is to json. Functions such as to_json look for that cast whenever they meet a
// user-defined type, so a view can depend on it without naming it.
void note_cast(Command& command, Oid cast) {
  const auto read = [&](HeapTuple tuple, TupleDesc) {
    const auto& row = pg::form<FormData_pg_cast>(tuple);
    if (row.casttarget == JSONOID) command.cast_to_json.insert(row.castsource);
  };
  pg::scan_catalog(CastRelationId, CastOidIndexId, {{Anum_pg_cast_oid, cast}}, read, SnapshotSelf);
}

// Whether the function is written in C, and is not one of ivm's.
bool is_c_function_of_others(Oid function) {
  const Oid language =
      pg::call([&] { return GetSysCacheOid1(PROCOID, Anum_pg_proc_prolang, ObjectIdGetDatum(function)); });
  return language == ClanguageId && pg::call(get_func_namespace, function) != catalog::own_schema();
}

void find_callers(Command& command) {
  command.redefined.merge(catalog::views_naming(command.renamed));
  std::set<Oid> changed;
  for (const auto& [function, before] : command.functions) {
    const std::string after = catalog::meaning_of_function(function);
    if (after.empty() || after == before) continue;
    changed.insert(function);
    for (const FormData_pg_depend& row : pg::dependants(ProcedureRelationId, function)) {
      if (row.classid == CastRelationId) note_cast(command, row.objid);
    }
  }
  command.redefined.merge(catalog::views_calling(changed));
  for (const Oid oid : command.cast_to_json.empty() ? std::vector<Oid>() : catalog::all_views()) {
    const catalog::ViewPtr view = catalog::live_view(oid);
    for (const Oid type : command.cast_to_json) {
      if (view && view->uses.settings && view->uses.types.contains(type)) command.redefined.insert(oid);
    }
  }
}

void find_redefined(Command& command) {
  if (const Oid plain = replaced_view(command.statement);
      plain != InvalidOid && catalog::meaning_of_view(plain) != command.replaced_query)
    command.redefined.merge(catalog::views_using(RelationRelationId, plain));
  find_callers(command);
  find_rebound_names(command);
  const std::vector<AlterTableCmd*> actions = actions_of(command.statement);
  if (std::any_of(actions.begin(), actions.end(), pg::regenerates_column)) {
    for (const Oid relation : command.altered) command.redefined.merge(catalog::views_over(relation));
  }
  const AlterEnumStmt* relabel = IVM_AS(AlterEnumStmt, command.statement);
  const bool renames_label = relabel != nullptr && relabel->oldVal != nullptr;
  if (!renames_label && !changes_columns(command.statement)) return;
  std::set<Oid> candidates, changed_types;
  if (renames_label)
    changed_types.insert(
        pg::call([&] { return typenameTypeId(nullptr, makeTypeNameFromNameList(relabel->typeName)); }));
  for (const Oid relation : command.altered) {
    candidates.merge(catalog::views_that_may_use_row_of(relation));
    if (!IsA(command.statement, RenameStmt)) changed_types.insert(pg::call(get_rel_type_id, relation));
  }
  for (const Oid view : renames_label ? catalog::all_views() : std::vector<Oid>()) candidates.insert(view);
  for (const Oid oid : candidates) {
    for (const Oid type : changed_types) feed::type_changed_for_subscribers(oid, type);
    const catalog::ViewPtr view = catalog::live_view(oid);
    if (!view) continue;
    const auto altered = [&](Oid relation) { return command.altered.contains(relation); };
    const bool may_print_label = view->uses.user_code || (view->uses.settings && !view->uses.types.empty());
    if (renames_label ? may_print_label
                      : std::any_of(view->uses.row_types.begin(), view->uses.row_types.end(), altered))
      command.redefined.insert(oid);
  }
}

bool shares_its_name(Oid function) {
  return pg::call([&] {
    const char* name = get_func_name(function);
    if (name == nullptr) return false;
    CatCList* named = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
    const int count = named->n_members;
    ReleaseSysCacheList(named);
    return count > 1;
  });
}

// At this point the catalog caches still have the function as it was before the command.
void observe_function(Command& command, ObjectAccessType access, Oid function) {
  const Node* statement = command.statement;
  const bool renames = IsA(statement, RenameStmt) || IsA(statement, AlterObjectSchemaStmt);
  if (renames) command.renamed.insert(function);
  // A string body that has called this function by name may now call another one of that name.
  if ((renames || access == OAT_DROP) && shares_its_name(function))
    command.redefined.merge(catalog::views_naming({function}));
  if (!defines_function(statement)) return;
  const std::string& before = command.functions.emplace(function, catalog::meaning_of_function(function)).first->second;
  command.changed_inlined |= !before.empty() && frontend::has_readable_body(function) &&
                             pg::call(func_volatile, function) != PROVOLATILE_IMMUTABLE;
}

// Rebuilds a populated view at commit, or suspends it, after a command that has replaced no plain view.
void rebuild_later(const Command& command, const catalog::View& view) {
  // As for any other function, a new definition that the view cannot use is refused.
  if (view.uses.unplanned && defines_function(command.statement)) catalog::refuse_unmaintainable(view);
  if (catalog::cannot_be_rebuilt(view)) return catalog::suspend_unmaintainable(view);
  if (!view.uses.inlined.empty() || command.changed_inlined ||
      (view.layout != view.label.layout && catalog::may_inline(view.oid)))
    follow_bodies(view);
  rebuild_at_commit(view);
}

}  // namespace

void before_redefinition(Command& command) {
  const Oid plain = replaced_view(command.statement);
  if (plain == InvalidOid) return;
  const std::set<Oid> views = catalog::views_using(RelationRelationId, plain);
  if (views.empty()) return;
  // Lock the plain view before reading its query, because another session may be replacing it. The command would take
  // this lock anyway.
  pg::acquire_all([&](std::vector<pg::Lock>& locks) {
    locks.push_back(pg::Lock::on_relation(plain, AccessExclusiveLock));
    add_locks_against_writers_beneath(views, locks);
    for (const Oid view : views) {
      if (catalog::is_populated(view)) add_locks_to_build(view, catalog::is_deferred(view), locks);
    }
  });
  command.replaced_query = catalog::meaning_of_view(replaced_view(command.statement, AccessExclusiveLock));
  for (const Oid view : views) command.tables_to_release.merge(catalog::tables_and_children_named_by(view));
}

void observe_definition(Command& command, ObjectAccessType access, Oid catalog, Oid object) {
  if (catalog == ProcedureRelationId) {
    observe_function(command, access, object);
  } else if (catalog == CastRelationId) {
    note_cast(command, object);
  } else if (catalog == NamespaceRelationId && IsA(command.statement, RenameStmt)) {
    for (const FormData_pg_depend& row : pg::dependants(NamespaceRelationId, object)) {
      if (row.classid == ProcedureRelationId) command.renamed.insert(row.objid);
    }
  } else if (IsA(command.statement, AlterTSDictionaryStmt)) {
    command.redefined.merge(catalog::views_using_dictionary(object));
  } else if (IsA(command.statement, AlterTSConfigurationStmt)) {
    command.redefined.merge(catalog::views_using(TSConfigRelationId, object));
  }
}

void pass_functions_to(Command& outer, Command& command) {
  outer.changed_inlined |= command.changed_inlined;
  for (auto& [function, before] : std::exchange(command.functions, {})) {
    std::string& earliest = outer.functions.emplace(function, std::move(before)).first->second;
    // Count a C function as changed, because the extension may now have another library, in which the same symbol does
    // something else. This is not needed for ivm's own functions, whose behaviour a view's fingerprint covers.
    if (is_c_function_of_others(function)) earliest.clear();
  }
}

void rebuild_redefined(Command& command) {
  find_redefined(command);
  std::erase_if(command.redefined, [](Oid oid) { return !catalog::is_incremental(oid); });
  if (!command.redefined.empty()) catalog::resolve_calls_afresh();
  for (const Oid oid : command.redefined) pg::call(CacheInvalidateRelcacheByRelid, oid);
  pg::call(CommandCounterIncrement);
  for (const Oid oid : command.redefined) {
    if (!catalog::is_populated(oid) && !catalog::is_suspended(oid)) continue;
    const catalog::ViewPtr view = catalog::load_view(oid);
    // A replaced plain view can bring in other tables. Those that a function brings in are left to follow_bodies.
    const bool same_tables = replaced_view(command.statement) == InvalidOid;
    if (!catalog::is_populated(oid)) {
      for (const Oid source : same_tables ? std::vector<Oid>() : catalog::tables_scanned_by(*view)) {
        if (!view->why_unmaintainable && !command.tables_to_release.contains(source)) catalog::ensure_triggers(source);
      }
      resume(oid);
    } else if (same_tables) {
      rebuild_later(command, *view);
    } else {
      populate(oid, Contents::kStale, Capture::kStarting);
    }
  }
}

}  // namespace ivm::ddl
