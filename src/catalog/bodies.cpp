#include "catalog/bodies.hpp"

#include "catalog/planning.hpp"
#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"
#include "catalog/twins.hpp"
#include "frontend/inline_body.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "rewrite/rewriteSupport.h"
}

namespace ivm::catalog {
namespace {

using Objects = std::set<frontend::Object>;

Oid rule_of_view(Oid view) { return pg::call(get_rewrite_oid, view, ViewSelectRuleName, /*missing_ok=*/true); }

Objects recorded_for(Oid view) {
  Objects objects;
  pg::scan_catalog(DependRelationId, DependDependerIndexId,
                   {{Anum_pg_depend_classid, RewriteRelationId}, {Anum_pg_depend_objid, rule_of_view(view)}},
                   [&](HeapTuple tuple, TupleDesc) {
                     const auto& row = pg::form<FormData_pg_depend>(tuple);
                     if (row.deptype == DEPENDENCY_NORMAL)
                       objects.insert({row.refclassid, row.refobjid, row.refobjsubid});
                   });
  return objects;
}

// The function, or the function of the operator. InvalidOid for any other object.
Oid function_behind(const frontend::Object& object) {
  if (object.catalog == OperatorRelationId) return pg::call(get_opcode, object.oid);
  return object.catalog == ProcedureRelationId ? object.oid : InvalidOid;
}

// A caller that holds no lock may find a function that has just been dropped.
bool function_exists(Oid function) {
  return pg::call([&] { return SearchSysCacheExists1(PROCOID, ObjectIdGetDatum(function)); });
}

bool has_defaults(Oid function) {
  return pg::call([&] {
    bool null = false;
    SysCacheGetAttr(PROCOID, SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function)), Anum_pg_proc_proargdefaults,
                    &null);
    return !null;
  });
}

}  // namespace

bool bodies_are_recorded(const View& view) {
  if (view.uses.inlined.empty()) return true;
  const Objects recorded = recorded_for(view.oid);
  return std::includes(recorded.begin(), recorded.end(), view.uses.inlined.begin(), view.uses.inlined.end());
}

// Nothing tells these rows from the server's own, so all of the rule's rows are written anew.
bool record_bodies(Oid view, Objects objects) {
  const Objects before = recorded_for(view);
  for (const auto& [beneath, twin] : twins_read_by(view)) objects.insert({RelationRelationId, twin});
  const ObjectAddress rule{RewriteRelationId, rule_of_view(view), 0}, relation{RelationRelationId, view, 0};
  Query* query = pg::stored_query(pg::Table(view, AccessShareLock));
  pg::call([&] {
    deleteDependencyRecordsFor(RewriteRelationId, rule.objectId, /*skipExtensionDeps=*/true);
    recordDependencyOn(&rule, &relation, DEPENDENCY_INTERNAL);
    recordDependencyOnExpr(&rule, pg::node(lappend(NIL, query)), NIL, DEPENDENCY_NORMAL);
    CommandCounterIncrement();
  });
  const Objects own = recorded_for(view);
  for (const frontend::Object& object : objects) {
    const ObjectAddress address{object.catalog, object.oid, object.column};
    if (!own.contains(object)) pg::call(recordDependencyOn, &rule, &address, DEPENDENCY_NORMAL);
  }
  pg::call(CommandCounterIncrement);
  if (recorded_for(view) == before) return false;
  pg::call(CacheInvalidateRelcacheByRelid, view);
  pg::call(CommandCounterIncrement);
  return true;
}

void record_all_bodies() {
  pg::call(CommandCounterIncrement);
  for (const Oid view : all_views()) {
    if (!may_inline(view) || (!is_populated(view) && !is_suspended(view))) continue;
    record_bodies(view, inlined_by(view));
  }
}

std::set<Oid> readable_functions_of(Oid view) {
  std::set<Oid> functions;
  for (const frontend::Object& object : recorded_for(view)) {
    const Oid function = function_behind(object);
    if (function != InvalidOid && function_exists(function) && frontend::has_readable_body(function))
      functions.insert(function);
  }
  return functions;
}

bool may_inline(Oid view) {
  std::set<Oid> seen{view};
  for (std::vector<Oid> pending{view}; !pending.empty();) {
    const Oid current = pending.back();
    pending.pop_back();
    for (const frontend::Object& object : recorded_for(current)) {
      const Oid function = function_behind(object);
      if (function != InvalidOid && function_exists(function) &&
          (frontend::has_readable_body(function) || has_defaults(function)))
        return true;
      if (object.catalog == RelationRelationId && pg::call(get_rel_relkind, object.oid) == RELKIND_VIEW &&
          seen.insert(object.oid).second)
        pending.push_back(object.oid);
    }
  }
  return false;
}

}  // namespace ivm::catalog
