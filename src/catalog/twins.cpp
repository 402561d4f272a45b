#include "catalog/twins.hpp"

#include "catalog/dependencies.hpp"
#include "catalog/placement.hpp"
#include "catalog/registry.hpp"
#include "pg/locks.hpp"

namespace ivm::catalog {
namespace {

constexpr std::string_view kTwinSuffix = "twin";

}  // namespace

std::string twin_name(Oid view) { return stem_of(view).append(kTwinSuffix); }

bool is_twin_name(std::string_view name) { return name.ends_with(kTwinSuffix) && is_backing_table_name(name); }

bool is_twin(Oid relation) {
  const std::optional<pg::ClassRow> row = is_incremental(relation) ? pg::class_row(relation) : std::nullopt;
  return row && is_twin_name(NameStr(row->relname)) && row->relnamespace == own_schema();
}

Oid view_of_twin(Oid relation) {
  Oid view = InvalidOid;
  if (!is_twin(relation)) return view;
  pg::scan_catalog(DependRelationId, DependDependerIndexId,
                   {{Anum_pg_depend_classid, RelationRelationId}, {Anum_pg_depend_objid, relation}},
                   [&](HeapTuple tuple, TupleDesc) {
                     const auto& row = pg::form<FormData_pg_depend>(tuple);
                     if (row.refclassid == RelationRelationId && row.deptype == DEPENDENCY_AUTO) view = row.refobjid;
                   });
  return view;
}

Oid twin_of(Oid view) {
  for (const FormData_pg_depend& row : pg::dependants(RelationRelationId, view)) {
    if (row.classid == RelationRelationId && row.deptype == DEPENDENCY_AUTO && is_twin(row.objid)) return row.objid;
  }
  return InvalidOid;
}

std::vector<Oid> all_twins() {
  std::vector<Oid> views = all_views();
  std::erase_if(views, [](Oid view) { return !is_twin(view); });
  return views;
}

std::map<Oid, Oid> twins_read_by(Oid twin) {
  std::map<Oid, Oid> twins;
  for (const Oid relation : relations_in_rule_of(twin)) {
    if (const Oid view = relation != twin ? view_of_twin(relation) : InvalidOid) twins[view] = relation;
  }
  return twins;
}

LOCKTAG build_lock(Oid view) { return pg::own_lock(view, 0, pg::kBuildLock); }

}  // namespace ivm::catalog
