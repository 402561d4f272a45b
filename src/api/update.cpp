// The part of ALTER EXTENSION ivm UPDATE that SQL cannot do: it converts what release 0.1 has stored.
#include "api/lifecycle.hpp"
#include "catalog/placement.hpp"
#include "catalog/registry.hpp"
#include "log/ledger.hpp"

namespace ivm::api {
namespace {

// As View::depth, but without loading a view, which this release may refuse.
int depth_of(Oid view, std::map<Oid, int>& known) {
  if (const auto found = known.find(view); found != known.end()) return found->second;
  int depth = known[view] = 0;
  for (const Oid source : tables_named_by(view)) {
    if (catalog::is_incremental(source)) depth = std::max(depth, depth_of(source, known) + 1);
  }
  return known[view] = depth;
}

// Returns every view, locked, in the order in which commits and catch-ups take them.
std::vector<Oid> lock_views() {
  std::vector<Oid> views = catalog::all_views();
  exclude_writers({views.begin(), views.end()});
  std::map<Oid, int> depths;
  std::ranges::sort(views, {}, [&](Oid view) { return std::pair(depth_of(view, depths), view); });
  for (const Oid view : views) pg::call(LockRelationOid, view, ExclusiveLock);
  return views;
}

}  // namespace
}  // namespace ivm::api

IVM_FUNCTION(ivm_update_storage) {
  using namespace ivm;
  for (const Oid view : api::lock_views()) {
    for (const Oid part : catalog::parts_of(view)) catalog::place_part(part);
  }
  log::populate_ledgers();
  return 0;
}
