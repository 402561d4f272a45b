// ivm.status, which supplies the first columns of ivm.views. It waits for no lock, so that monitoring goes on during a
// long build.
#include "catalog/access.hpp"
#include "catalog/dependencies.hpp"
#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"
#include "catalog/twins.hpp"
#include "explain/explain.hpp"
#include "maintain/wake.hpp"
#include "rows/results.hpp"
#include "rows/value.hpp"

extern "C" {
#include "utils/fmgrprotos.h"
}

namespace ivm::api {
namespace {

enum Column : size_t { kMode, kState, kReason, kStrategy, kBases, kSize, kColumns };

// For a scope, locks every relation that loading a view opens, so that no DDL can change them. It converts to false if
// one of them was busy or is gone. Each relation is locked before its dependencies are read, which is why this is not
// one of the walks in catalog/dependencies.hpp.
class LocksIfFree {
 public:
  explicit LocksIfFree(Oid view) : granted_(lock(view)) {}
  LocksIfFree(const LocksIfFree&) = delete;
  ~LocksIfFree() noexcept(false) {
    if (unwinding_) return;
    for (const Oid relation : held_) pg::call(UnlockRelationOid, relation, AccessShareLock);
  }
  explicit operator bool() const { return granted_; }

 private:
  bool lock(Oid relation) {
    if (held_.contains(relation)) return true;
    if (!pg::call(ConditionalLockRelationOid, relation, AccessShareLock)) return false;
    held_.insert(relation);
    if (!pg::class_row(relation)) return false;
    std::set<Oid> beneath = catalog::relations_in_rule_of(relation);
    for (const Oid table : catalog::backing_tables_of(relation)) beneath.insert(table);
    return std::all_of(beneath.begin(), beneath.end(), [&](Oid other) { return lock(other); });
  }

  std::set<Oid> held_;
  pg::Unwinding unwinding_;
  bool granted_;
};

Datum bases_of(Oid view) {
  std::vector<Datum> bases;
  for (const Oid table : catalog::tables_named_by(view)) bases.push_back(ObjectIdGetDatum(table));
  return PointerGetDatum(pg::call(construct_array, bases.data(), static_cast<int>(bases.size()), Oid{REGCLASSOID},
                                  static_cast<int>(sizeof(Oid)), true, TYPALIGN_INT));
}

Datum size_of(Oid view) {
  std::vector<Oid> relations = catalog::backing_tables_of(view);
  relations.push_back(view);
  int64 bytes = 0;
  for (const Oid relation : relations) {
    bytes += DatumGetInt64(
        pg::call(DirectFunctionCall1Coll, pg_total_relation_size, InvalidOid, ObjectIdGetDatum(relation)));
  }
  return Int64GetDatum(bytes);
}

std::map<Column, Datum> status_of(Oid oid) {
  const LocksIfFree locks(oid);
  if (!catalog::is_incremental(oid)) return {};
  // A twin is not listed. If its build has died, the worker drops it.
  if (catalog::is_twin(oid)) return maintain::wake_worker(), std::map<Column, Datum>();
  const bool populated = catalog::is_populated(oid), suspended = catalog::is_suspended(oid);
  std::map<Column, Datum> status{{kMode, rows::make_bytes(catalog::is_deferred(oid) ? "deferred" : "immediate")},
                                 {kState, rows::make_bytes(populated   ? "current"
                                                           : suspended ? "suspended"
                                                                       : "unpopulated")},
                                 {kBases, bases_of(oid)}};
  if (!locks) return status;
  status[kSize] = size_of(oid);
  // Do not load an unpopulated view. DDL is not checked against it, so loading it might raise an error.
  if (!populated && !suspended) return status;
  const catalog::ViewPtr view = catalog::load_view(oid);
  status[kStrategy] = rows::make_bytes(explain::strategies(view->plan));
  if (const auto reason = suspended ? catalog::obstacle(*view) : view->why_unmaintainable)
    status[kReason] = rows::make_bytes(*reason);
  return status;
}

}  // namespace
}  // namespace ivm::api

IVM_FUNCTION(ivm_status) {
  using namespace ivm;
  std::array<Datum, api::kColumns> values{};
  std::array<bool, api::kColumns> nulls{};
  nulls.fill(true);
  for (const auto& [column, value] : api::status_of(PG_GETARG_OID(0))) {
    values[column] = value;
    nulls[column] = false;
  }
  return rows::make_result(fcinfo, {values.data(), nulls.data()});
}
