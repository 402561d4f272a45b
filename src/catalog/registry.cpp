#include "catalog/registry.hpp"

namespace ivm::catalog {
namespace {

bool is_method(Oid access_method, const char* name) {
  return access_method >= FirstNormalObjectId && access_method == pg::call(get_am_oid, name, true);
}

struct Traits {
  bool incremental = false, deferred = false, backing_table = false, populated = false;
};

uint64 class_changes = 0;

// Remembers its last answer, because planning and starting a read ask about the same relation many times.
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
    traits.backing_table = !traits.incremental && is_backing_table_method(row->relam);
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
bool is_backing_table(Oid relation) { return relation >= FirstNormalObjectId && traits_of(relation).backing_table; }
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
