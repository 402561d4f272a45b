#include "catalog/rights.hpp"

#include "catalog/registry.hpp"
#include "pg/compat.hpp"

extern "C" {
#include "utils/regproc.h"
}

namespace ivm::catalog {
namespace {

bool owner_has(const View& view, Oid relation, AclMode privilege) {
  return pg::call(pg_class_aclcheck, relation, view.owner, privilege) == ACLCHECK_OK;
}

bool may_select(const View& view, Oid relation) {
  if (owner_has(view, relation, ACL_SELECT)) return true;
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

// The schemas on which the owner needs USAGE. Delta queries are SQL text, and the names in them are looked up as the
// owner.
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

// A privilege on an object, in two spellings.
struct Privilege {
  std::string label;  // for a message: TRIGGER on "sale"
  std::string sql;    // for GRANT: TRIGGER ON public.sale
};

Privilege relation_privilege(const std::string& kind, Oid relation) {
  return {kind + " on " + pg::relation_label(relation), kind + " ON " + pg::relation_sql(relation)};
}

Privilege schema_privilege(const std::string& kind, Oid schema) {
  const char* name = pg::call(get_namespace_name, schema);
  return {kind + " on schema " + quoted(name), kind + " ON SCHEMA " + pg::quote(name)};
}

Privilege execute_privilege(Oid function) {
  return {"EXECUTE on function " + quoted(pg::call(get_func_name, function)),
          std::string("EXECUTE ON FUNCTION ") + pg::call(format_procedure_qualified, function)};
}

std::optional<Privilege> missing_privilege(const View& view) {
  if (pg::call(superuser_arg, view.owner)) return std::nullopt;
  for (const Oid table : view.uses.tables) {
    // A view can make a table's writers wait or fail, as a trigger can.
    if (!owner_has(view, table, ACL_TRIGGER)) return relation_privilege("TRIGGER", table);
    if (!may_select(view, table)) return relation_privilege("SELECT", table);
  }
  for (const Oid named : relations_in_rule_of(view.oid)) {
    if (pg::call(get_rel_relkind, named) == RELKIND_VIEW && !may_select(view, named))
      return relation_privilege("SELECT", named);
  }
  if (!owner_has(view, view.oid, ACL_SELECT)) return relation_privilege("SELECT", view.oid);
  for (const Oid function : view.uses.functions) {
    if (!pg::call(pg::may_execute, function, view.owner)) return execute_privilege(function);
  }
  for (const Oid schema : named_schemas(view)) {
    if (!pg::call(pg::has_schema_privilege, schema, view.owner, ACL_USAGE)) return schema_privilege("USAGE", schema);
  }
  if (!view.stores && !pg::call(pg::has_schema_privilege, view.schema, view.owner, ACL_CREATE))
    return schema_privilege("CREATE", view.schema);
  return std::nullopt;
}

std::string grant_hint(const View& view, const Privilege& privilege) {
  return "Run GRANT " + privilege.sql + " TO " + pg::quote(pg::call(GetUserNameFromId, view.owner, false)) + ".";
}

std::string row_security_hint(const View& view) {
  // FORCE ROW LEVEL SECURITY makes the policies apply to the table's owner too.
  const std::optional<pg::ClassRow> table = pg::class_row(view.uses.secured);
  const bool forced = table && table->relforcerowsecurity;
  return std::string("Make ") + (forced ? "a role with BYPASSRLS" : "the table's owner, or a role with BYPASSRLS,") +
         " the owner of " + pg::relation_label(view.oid) + ".";
}

}  // namespace

std::optional<Obstacle> find_missing_right(const View& view) {
  if (view.uses.secured != InvalidOid) {
    return Obstacle{"the row security of " + pg::relation_label(view.uses.secured) + " applies to its owner",
                    row_security_hint(view)};
  }
  if (view.uses.refusal)
    return Obstacle{std::string("its query uses ") + view.uses.refusal->what(), view.uses.refusal->hint};
  if (const auto privilege = missing_privilege(view))
    return Obstacle{"its owner lacks " + privilege->label, grant_hint(view, *privilege)};
  return std::nullopt;
}

void refuse_unmaintainable(const View& view) {
  if (view.uses.refusal) throw algebra::Unsupported(*view.uses.refusal);
  if (view.uses.secured == InvalidOid) return;
  algebra::Unsupported refusal(
      "the table " + pg::relation_label(view.uses.secured) + ", whose row security applies to the view's owner",
      row_security_hint(view));
  refusal.view = pg::relation_label(view.oid);
  throw algebra::Unsupported(refusal);
}

void check_privileges_of_owner(const View& view) {
  const auto privilege = missing_privilege(view);
  if (!privilege) return;
  pg::raise(
      ERRCODE_INSUFFICIENT_PRIVILEGE,
      "permission denied: the owner of incremental view " + pg::relation_label(view.oid) + " needs " + privilege->label,
      grant_hint(view, *privilege));
}

}  // namespace ivm::catalog
