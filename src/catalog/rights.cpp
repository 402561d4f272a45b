#include "catalog/rights.hpp"

#include "catalog/registry.hpp"
#include "pg/compat.hpp"

namespace ivm::catalog {
namespace {

bool has(const View& view, Oid relation, AclMode privilege) {
  return pg::call(pg_class_aclcheck, relation, view.owner, privilege) == ACLCHECK_OK;
}

bool may_select(const View& view, Oid relation) {
  if (has(view, relation, ACL_SELECT)) return true;
  for (const plan::Step& step : view.plan.steps) {
    const auto* scan = step.rel->as<algebra::Scan>();
    if (!scan || scan->table->oid != relation) continue;
    for (const algebra::Scan::Attribute& attribute : scan->attributes) {
      const auto number = static_cast<AttrNumber>(attribute.number);
      if (pg::call(pg_attribute_aclcheck, relation, number, view.owner, ACL_SELECT) != ACLCHECK_OK) return false;
    }
  }
  return pg::call(pg_attribute_aclcheck_all, relation, view.owner, ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
}

// Delta queries are SQL text, so their names are looked up as the owner.
std::set<Oid> named_schemas(const View& view) {
  std::set<Oid> schemas{view.schema};
  for (const Oid table : view.uses.tables) schemas.insert(pg::call(get_rel_namespace, table));
  if (view.stores && !view.stores->backing_tables.empty())
    schemas.insert(pg::call(get_rel_namespace, view.stores->backing_tables.begin()->second.table));
  for (const Oid function : view.uses.functions) schemas.insert(pg::call(get_func_namespace, function));
  for (const plan::Step& step : view.plan.steps) {
    for (const algebra::Col col : step.rel->cols) {
      const Oid type = view.plan.columns.type(col)->oid;
      if (!view.uses.types.contains(type)) continue;
      const ObjectAddress address{TypeRelationId, type, 0};
      schemas.insert(pg::call(get_object_namespace, &address));
    }
  }
  return schemas;
}

std::string quoted(const char* name) { return std::string("\"") + name + "\""; }

}  // namespace

std::optional<std::string> missing_privilege(const View& view) {
  if (pg::call(superuser_arg, view.owner)) return std::nullopt;
  for (const Oid table : view.uses.tables) {
    // A view can make a table's writers wait or fail, as a trigger can.
    if (!has(view, table, ACL_TRIGGER)) return "TRIGGER on " + pg::relation_label(table);
    if (!may_select(view, table)) return "SELECT on " + pg::relation_label(table);
  }
  for (const Oid named : relations_in_rule_of(view.oid)) {
    if (pg::call(get_rel_relkind, named) == RELKIND_VIEW && !may_select(view, named))
      return "SELECT on " + pg::relation_label(named);
  }
  if (!has(view, view.oid, ACL_SELECT)) return "SELECT on " + pg::relation_label(view.oid);
  for (const Oid function : view.uses.functions) {
    if (!pg::call(pg::may_execute, function, view.owner))
      return "EXECUTE on function " + quoted(pg::call(get_func_name, function));
  }
  for (const Oid schema : named_schemas(view)) {
    if (!pg::call(pg::has_schema_privilege, schema, view.owner, ACL_USAGE))
      return "USAGE on schema " + quoted(pg::call(get_namespace_name, schema));
  }
  if (!view.stores && !pg::call(pg::has_schema_privilege, view.schema, view.owner, ACL_CREATE))
    return "CREATE on schema " + quoted(pg::call(get_namespace_name, view.schema));
  return std::nullopt;
}

std::optional<std::string> find_missing_right(const View& view) {
  if (view.uses.secured != InvalidOid)
    return "the row security of " + pg::relation_label(view.uses.secured) + " applies to its owner";
  if (view.uses.refusal) return std::string("its query uses ") + view.uses.refusal->what();
  const auto privilege = missing_privilege(view);
  return privilege ? std::optional("its owner lacks " + *privilege) : std::nullopt;
}

void refuse_unmaintainable(const View& view) {
  if (view.uses.refusal) throw algebra::Unsupported(*view.uses.refusal);
  if (view.uses.secured == InvalidOid) return;
  throw algebra::Unsupported(
      "the table " + pg::relation_label(view.uses.secured) + ", whose row security applies to the view's owner",
      "Give the view " + pg::relation_label(view.oid) + " to the table's owner, or to a role with BYPASSRLS.");
}

}  // namespace ivm::catalog
