#include "catalog/privileges.hpp"

#include "pg/compat.hpp"

extern "C" {
#include "utils/regproc.h"
}

namespace ivm::catalog {
namespace {

class PrivilegeCheck {
 public:
  explicit PrivilegeCheck(const View& view) : view_(view) {}

  std::vector<MissingPrivilege> run(const std::set<Oid>& named) {
    for (const Oid table : view_.uses.tables) {
      // A view can make a table's writers wait or fail, as a trigger can.
      if (!has(table, ACL_TRIGGER)) lacks_on_relation("TRIGGER", table);
      if (!may_read(table)) lacks_on_relation("SELECT", table);
    }
    for (const Oid relation : named) {
      if (pg::call(get_rel_relkind, relation) == RELKIND_VIEW && !may_read(relation))
        lacks_on_relation("SELECT", relation);
    }
    const bool exists = view_.oid != InvalidOid;
    if (exists && !has(view_.oid, ACL_SELECT)) lacks_on_relation("SELECT", view_.oid);
    for (const Oid function : view_.uses.functions) {
      if (pg::call(pg::may_execute, function, view_.owner)) continue;
      lacks({ProcedureRelationId, function, 0},
            std::string("EXECUTE on function \"") + pg::call(get_func_name, function) + "\"",
            std::string("EXECUTE ON FUNCTION ") + pg::call(format_procedure_qualified, function));
    }
    for (const Oid schema : schemas()) check_schema("USAGE", ACL_USAGE, schema);
    if (exists && !view_.stores) check_schema("CREATE", ACL_CREATE, view_.schema);
    return std::move(missing_);
  }

 private:
  bool has(Oid relation, AclMode privilege) const {
    return pg::call(pg_class_aclcheck, relation, view_.owner, privilege) == ACLCHECK_OK;
  }

  bool may_read(Oid relation) const {
    if (has(relation, ACL_SELECT)) return true;
    for (const plan::Step& step : view_.plan.steps) {
      const auto* scan = step.rel->as<algebra::Scan>();
      if (!scan || scan->table->oid != relation) continue;
      for (const algebra::Scan::Attribute& attribute : scan->attributes) {
        const auto number = static_cast<AttrNumber>(attribute.number);
        if (pg::call(pg_attribute_aclcheck, relation, number, view_.owner, ACL_SELECT) != ACLCHECK_OK) return false;
      }
    }
    return pg::call(pg_attribute_aclcheck_all, relation, view_.owner, ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
  }

  // The schemas on which the owner needs USAGE. Delta queries are SQL text, and the names in them are looked up as the
  // owner.
  std::set<Oid> schemas() const {
    std::set<Oid> result;
    if (view_.oid != InvalidOid) result.insert(view_.schema);
    for (const Oid table : view_.uses.tables) result.insert(pg::call(get_rel_namespace, table));
    if (view_.stores && !view_.stores->backing_tables.empty())
      result.insert(pg::call(get_rel_namespace, view_.stores->backing_tables.begin()->second.table));
    for (const Oid function : view_.uses.functions) result.insert(pg::call(get_func_namespace, function));
    for (const plan::Step& step : view_.plan.steps) {
      for (const algebra::Col col : step.rel->cols) {
        const Oid type = view_.plan.columns.type(col)->oid;
        if (!view_.uses.types.contains(type)) continue;
        const ObjectAddress address{TypeRelationId, type, 0};
        result.insert(pg::call(get_object_namespace, &address));
      }
    }
    return result;
  }

  void check_schema(const std::string& kind, AclMode privilege, Oid schema) {
    if (pg::call(pg::has_schema_privilege, schema, view_.owner, privilege)) return;
    const std::string name = pg::call(get_namespace_name, schema);
    lacks({NamespaceRelationId, schema, 0}, kind + " on schema \"" + name + "\"",
          kind + " ON SCHEMA " + pg::quote(name));
  }

  void lacks_on_relation(const std::string& kind, Oid relation) {
    lacks({RelationRelationId, relation, 0}, kind + " on " + pg::relation_label(relation),
          kind + " ON " + pg::relation_sql(relation));
  }

  void lacks(ObjectAddress object, const std::string& label, const std::string& sql) {
    const std::string owner = pg::quote(pg::call(GetUserNameFromId, view_.owner, false));
    missing_.push_back({object, label, "Run GRANT " + sql + " TO " + owner + "."});
  }

  const View& view_;
  std::vector<MissingPrivilege> missing_;
};

}  // namespace

std::vector<MissingPrivilege> missing_privileges(const View& view, const std::set<Oid>& named) {
  return pg::call(superuser_arg, view.owner) ? std::vector<MissingPrivilege>() : PrivilegeCheck(view).run(named);
}

}  // namespace ivm::catalog
