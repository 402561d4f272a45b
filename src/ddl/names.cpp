#include "ddl/names.hpp"

#include "catalog/bodies.hpp"
#include "catalog/callers.hpp"
#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "catalog/pg_cast.h"
#include "catalog/pg_ts_dict.h"
}

namespace ivm::ddl {
namespace {

// The name by which a body could refer to the object. It is empty if the catalog caches have no such object.
std::string name_in_body(const frontend::Object& object) {
  const char* name = pg::call([&]() -> const char* {
    if (object.column != 0) return get_attname(object.oid, static_cast<AttrNumber>(object.column), true);
    if (object.catalog == RelationRelationId) return get_rel_name(object.oid);
    const int cache = get_object_catcache_oid(object.catalog);
    HeapTuple row = SearchSysCacheCopy1(cache, ObjectIdGetDatum(object.oid));
    if (row == nullptr) return nullptr;
    bool null = false;
    return NameStr(*DatumGetName(SysCacheGetAttr(cache, row, get_object_attnum_name(object.catalog), &null)));
  });
  return name != nullptr ? name : "";
}

// Whether the command may matter to a body that does not spell the name of what it changes.
bool may_affect_any_body(const Command& command) {
  const GrantStmt* grant = IVM_AS(GrantStmt, command.statement);
  if (command.lookup_changed || (grant != nullptr && grant->objtype == OBJECT_SCHEMA)) return true;
  // A function that returns the row type of a relation must fit its columns. The array type is always one dependant.
  return has_action(command.statement, {AT_AddColumn, AT_DropColumn, AT_AlterColumnType}) &&
         std::ranges::any_of(command.altered, [](Oid relation) {
           return pg::dependants(TypeRelationId, pg::call(get_rel_type_id, relation)).size() > 1;
         });
}

// Whether a PL/pgSQL body, in lower case, may declare a variable with %TYPE. Nothing records which column that means,
// and a view's fingerprint does not show every change of its type.
bool copies_a_type(std::string_view text) {
  for (size_t at = text.find('%'); at != std::string_view::npos; at = text.find('%', at + 1)) {
    const std::string_view rest = text.substr(std::min(text.find_first_not_of(" \t\r\n\f", at + 1), text.size()));
    if (rest.starts_with("type") || rest.starts_with("--") || rest.starts_with("/*")) return true;
  }
  return false;
}

// Whether the command may change the type of the column that a name means.
bool may_retype_name(Node* statement) {
  return IsA(statement, RenameStmt) || IsA(statement, AlterObjectSchemaStmt) || IsA(statement, CreateStmt) ||
         IsA(statement, CreateTableAsStmt) || IsA(statement, ViewStmt) || IsA(statement, CompositeTypeStmt) ||
         IsA(statement, DropStmt) || has_action(statement, {AT_AddColumn, AT_DropColumn, AT_AlterColumnType});
}

bool inlines_functions(Oid oid) {
  const pg::TransientLocks locks;
  const catalog::ViewPtr view = catalog::live_view(oid);
  return view && !view->uses.inlined.empty();
}

// Loads the view again, and tells whether it differs from what is stored and recorded.
bool is_rebound(Oid oid) {
  const pg::TransientLocks locks;
  catalog::forget_view(oid);
  const catalog::ViewPtr view = catalog::live_view(oid);
  if (!view) return false;
  return view->uses.unplanned || !catalog::bodies_are_recorded(*view) ||
         (!view->uses.inlined.empty() && view->layout != view->label.layout);
}

}  // namespace

void observe_name(Command& command, Oid catalog, Oid object, int column) {
  switch (catalog) {
    case NamespaceRelationId:
      // A new schema is empty, and a session's first temporary table creates one.
      command.lookup_changed |= IsA(command.statement, RenameStmt) || IsA(command.statement, AlterOwnerStmt);
      break;
    case CastRelationId:
      command.lookup_changed = true;
      break;
    case RelationRelationId:
    case ProcedureRelationId:
    case OperatorRelationId:
    case TypeRelationId:
    case CollationRelationId:
    case TSConfigRelationId:
    case TSDictionaryRelationId:
      // At this point the catalog caches still have the object as it was before the command.
      command.names.emplace(frontend::Object{catalog, object, column}, name_in_body({catalog, object, column}));
      break;
    default:
      break;
  }
}

void find_rebound_names(Command& command) {
  const bool any_body = may_affect_any_body(command);
  if ((command.names.empty() && !any_body) || may_be_restoring()) return;
  std::map<Oid, std::string> bodies;  // by view
  for (const Oid view : catalog::all_views()) {
    if (view == command.view || (!catalog::is_populated(view) && !catalog::is_suspended(view))) continue;
    for (const Oid function : catalog::readable_functions_of(view)) bodies[view] += catalog::source_of(function) + " ";
  }
  if (bodies.empty()) return;

  std::set<Oid> candidates;
  const bool renames = IsA(command.statement, RenameStmt) || IsA(command.statement, AlterObjectSchemaStmt);
  for (const auto& [object, before] : command.names) {
    const std::string after = name_in_body(object);
    const std::set<Oid> users = catalog::views_using(object.catalog, object.oid);
    for (const auto& [view, text] : bodies) {
      const bool mentioned = catalog::mentions(text, before) || catalog::mentions(text, after);
      // After a rename, the same objects may all be named still, but in other places.
      if (renames && mentioned && users.contains(view)) command.redefined.insert(view);
      if (mentioned && object.catalog == RelationRelationId && may_retype_name(command.statement) &&
          copies_a_type(text) && inlines_functions(view))
        command.redefined.insert(view);
      if (mentioned || users.contains(view)) candidates.insert(view);
    }
  }
  for (const auto& [view, text] : bodies) {
    if (!any_body && !candidates.contains(view)) continue;
    if (catalog::is_suspended(view) || is_rebound(view)) command.redefined.insert(view);
  }
}

}  // namespace ivm::ddl
