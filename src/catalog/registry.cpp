#include "catalog/registry.hpp"

namespace ivm::catalog {
namespace {

bool is_method(Oid access_method, const char* name) {
  return access_method >= FirstNormalObjectId && access_method == pg::call(get_am_oid, name, true);
}

struct Traits {
  bool incremental = false, deferred = false, part = false, populated = false;
};

uint64 class_changes = 0;

// Planning and starting a read ask about the same relation many times over.
Traits traits_of(Oid relation) {
  static std::pair<Oid, uint64> known{InvalidOid, 0};
  static Traits last;
  const std::pair wanted{relation, class_changes};
  if (known == wanted) return last;
  Traits traits;
  const auto row = pg::class_row(relation);
  traits.populated = row && row->relispopulated;
  if (row && row->relkind == RELKIND_MATVIEW) {
    traits.incremental = is_view_method(row->relam);
    traits.deferred = is_method(row->relam, kDeferredMethod);
    traits.part = !traits.incremental && is_backing_table_method(row->relam);
  }
  known = wanted;
  return last = traits;
}

}  // namespace

bool is_view_method(Oid access_method) {
  return is_method(access_method, kViewMethod) || is_method(access_method, kDeferredMethod);
}
bool is_backing_table_method(Oid access_method) { return is_method(access_method, kBackingTableMethod); }
bool is_incremental(Oid relation) { return relation >= FirstNormalObjectId && traits_of(relation).incremental; }
bool is_deferred(Oid relation) { return relation >= FirstNormalObjectId && traits_of(relation).deferred; }
bool is_backing_table(Oid relation) { return relation >= FirstNormalObjectId && traits_of(relation).part; }
bool is_populated(Oid relation) { return traits_of(relation).populated; }

void follow_class_changes() {
  CacheRegisterSyscacheCallback(
      RELOID, [](Datum, int, uint32) { ++class_changes; }, 0);
}

void set_populated(Oid view, bool populated) {
  pg::call(SetMatViewPopulatedState, static_cast<Relation>(pg::Table(view, NoLock)), populated);
}

Oid own_schema() { return pg::call(get_namespace_oid, "ivm", true); }

Oid own_type(const char* name) {
  const Oid schema = own_schema();
  return pg::call(
      [&] { return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name), ObjectIdGetDatum(schema)); });
}

Oid own_function(const char* name) {
  const Oid schema = own_schema();
  return pg::call([&] {
    Oid result = InvalidOid;
    CatCList* named = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
    for (int i = 0; i < named->n_members; ++i) {
      const auto& row = pg::form<FormData_pg_proc>(&named->members[i]->tuple);
      if (row.pronamespace == schema) result = row.oid;
    }
    ReleaseSysCacheList(named);
    return result;
  });
}

Oid relation_of_rule(Oid rule) {
  Oid result = InvalidOid;
  pg::scan_catalog(RewriteRelationId, RewriteOidIndexId, {{Anum_pg_rewrite_oid, rule}},
                   [&](HeapTuple tuple, TupleDesc) {
                     const auto& row = pg::form<FormData_pg_rewrite>(tuple);
                     if (row.ev_type == '0' + CMD_SELECT) result = row.ev_class;
                   });
  return result;
}

std::set<Oid> views_using(Oid catalog, Oid object) {
  std::set<Oid> result;
  std::set<std::pair<Oid, Oid>> seen{{catalog, object}};
  for (std::vector<std::pair<Oid, Oid>> pending{{catalog, object}}; !pending.empty();) {
    const auto [used_catalog, used] = pending.back();
    pending.pop_back();
    for (const FormData_pg_depend& row : pg::dependants(used_catalog, used)) {
      std::pair<Oid, Oid> user{row.classid, row.objid};
      if (row.deptype != DEPENDENCY_NORMAL) continue;
      if (row.classid == RewriteRelationId) {
        user = {RelationRelationId, relation_of_rule(row.objid)};
        if (user.second != object && is_incremental(user.second)) result.insert(user.second);
        if (pg::call(get_rel_relkind, user.second) != RELKIND_VIEW) continue;
      } else if (row.classid != ProcedureRelationId && row.classid != OperatorRelationId) {
        continue;
      }
      if (seen.insert(user).second) pending.push_back(user);
    }
  }
  return result;
}

std::set<Oid> relations_in_rule_of(Oid view) {
  std::set<Oid> result;
  const auto add_dependency = [&](HeapTuple tuple, TupleDesc) {
    const auto& row = pg::form<FormData_pg_depend>(tuple);
    if (row.refclassid == RelationRelationId) result.insert(row.refobjid);
  };
  pg::scan_catalog(RewriteRelationId, RewriteRelRulenameIndexId, {{Anum_pg_rewrite_ev_class, view}},
                   [&](HeapTuple rule, TupleDesc) {
                     pg::scan_catalog(DependRelationId, DependDependerIndexId,
                                      {{Anum_pg_depend_classid, RewriteRelationId},
                                       {Anum_pg_depend_objid, pg::form<FormData_pg_rewrite>(rule).oid}},
                                      add_dependency);
                   });
  return result;
}

bool has_several_parents(Oid table) {
  int parents = 0;
  pg::scan_catalog(InheritsRelationId, InheritsRelidSeqnoIndexId, {{Anum_pg_inherits_inhrelid, table}},
                   [&](HeapTuple, TupleDesc) { ++parents; });
  return parents > 1;
}

std::vector<Oid> all_views() {
  std::vector<Oid> result;
  for (const char* method : {kViewMethod, kDeferredMethod}) {
    for (const FormData_pg_depend& row : pg::dependants(AccessMethodRelationId, pg::call(get_am_oid, method, true))) {
      if (row.classid == RelationRelationId && is_incremental(row.objid)) result.push_back(row.objid);
    }
  }
  return result;
}

}  // namespace ivm::catalog
