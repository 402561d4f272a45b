#include "ddl/drop.hpp"

#include "catalog/dependencies.hpp"
#include "catalog/registry.hpp"
#include "ddl/ddl.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"

extern "C" {
#include "catalog/pg_authid.h"
#include "catalog/pg_shdepend.h"
}

namespace ivm::ddl {
namespace {

using Objects = std::vector<ObjectAddress>;

bool names_relations(ObjectType type) {
  return type == OBJECT_TABLE || type == OBJECT_VIEW || type == OBJECT_MATVIEW || type == OBJECT_FOREIGN_TABLE ||
         type == OBJECT_INDEX || type == OBJECT_SEQUENCE;
}

bool owns_schema_of(const ObjectAddress& object) {
  Oid owner = InvalidOid;
  if (const Oid schema = pg::call(get_object_namespace, &object)) {
    pg::scan_catalog(NamespaceRelationId, NamespaceOidIndexId, {{Anum_pg_namespace_oid, schema}},
                     [&](HeapTuple row, TupleDesc) { owner = pg::form<FormData_pg_namespace>(row).nspowner; });
  }
  return owner != InvalidOid && pg::call(has_privs_of_role, GetUserId(), owner);
}

void add_named(const DropStmt& drop, Objects& objects) {
  for (Node* name : pg::items<Node>(drop.objects)) {
    if (names_relations(drop.removeType)) {
      const Oid oid = lock_if_owned(pg::call(makeRangeVarFromNameList, castNode(List, name)), NoLock);
      if (oid != InvalidOid) objects.push_back({RelationRelationId, oid, 0});
    } else if (drop.behavior == DROP_CASCADE) {
      const pg::TransientLocks transient;
      Relation table = nullptr;
      const ObjectAddress object = pg::call(get_object_address, drop.removeType, name, &table, AccessShareLock, true);
      if (object.objectId == InvalidOid) continue;
      if (!owns_schema_of(object)) pg::call(check_object_ownership, GetUserId(), drop.removeType, object, name, table);
      if (table != nullptr) pg::call(relation_close, table, NoLock);
      objects.push_back(object);
    }
  }
}

void add_owned(const DropOwnedStmt& drop, Objects& objects) {
  for (const RoleSpec* name : pg::items<RoleSpec>(drop.roles)) {
    const Oid role = pg::call(get_rolespec_oid, name, false);
    if (!pg::call(has_privs_of_role, GetUserId(), role)) return objects.clear();
    const auto add = [&](HeapTuple tuple, TupleDesc) {
      const auto& row = pg::form<FormData_pg_shdepend>(tuple);
      if (row.dbid == MyDatabaseId && row.deptype == SHARED_DEPENDENCY_OWNER)
        objects.push_back({row.classid, row.objid, 0});
    };
    pg::scan_catalog(SharedDependRelationId, SharedDependReferenceIndexId,
                     {{Anum_pg_shdepend_refclassid, AuthIdRelationId}, {Anum_pg_shdepend_refobjid, role}}, add);
  }
}

void add_dropped_by_alter(Node* statement, Objects& objects) {
  for (const AlterTableCmd* action : actions_of(statement)) {
    const bool column = action->subtype == AT_DropColumn;
    if ((!column && action->subtype != AT_DropConstraint) || action->behavior != DROP_CASCADE) continue;
    const Oid table = lock_if_owned(castNode(AlterTableStmt, statement)->relation, NoLock);
    if (table == InvalidOid) return;
    if (!column) {
      if (const Oid constraint = pg::call(get_relation_constraint_oid, table, action->name, true))
        objects.push_back({ConstraintRelationId, constraint, 0});
    } else if (const AttrNumber number = pg::call(get_attnum, table, action->name)) {
      objects.push_back({RelationRelationId, table, number});
    }
  }
}

// Adds everything that CASCADE would drop with the objects. Where that is the rule of a view, it adds the view.
void add_dependants(Objects& objects) {
  std::set<std::tuple<Oid, Oid, int>> seen;
  const auto add = [&](Oid catalog, Oid object, int column) {
    if (seen.emplace(catalog, object, column).second) objects.push_back({catalog, object, column});
  };
  for (size_t i = 0; i < objects.size(); ++i) {
    pg::check_interrupts();
    const ObjectAddress used = objects[i];
    for (const FormData_pg_depend& row : pg::dependants(used.classId, used.objectId)) {
      if (used.objectSubId != 0 && row.refobjsubid != used.objectSubId) continue;
      if (row.classid != RewriteRelationId) {
        add(row.classid, row.objid, row.objsubid);
      } else if (const Oid view = catalog::relation_of_rule(row.objid)) {
        add(RelationRelationId, view, 0);
      }
    }
  }
}

}  // namespace

std::set<Oid> views_dropped_by(Node* statement) {
  Objects objects;
  DropBehavior behavior = DROP_CASCADE;
  if (const DropStmt* drop = IVM_AS(DropStmt, statement)) {
    behavior = drop->behavior;
    add_named(*drop, objects);
  } else if (const DropOwnedStmt* owned = IVM_AS(DropOwnedStmt, statement)) {
    behavior = owned->behavior;
    add_owned(*owned, objects);
  } else {
    add_dropped_by_alter(statement, objects);
  }
  if (behavior == DROP_CASCADE) add_dependants(objects);
  std::set<Oid> views;
  for (const ObjectAddress& object : objects) {
    if (object.classId == RelationRelationId && catalog::is_incremental(object.objectId)) views.insert(object.objectId);
  }
  return views;
}

}  // namespace ivm::ddl
