// The part of ALTER EXTENSION ivm UPDATE that SQL cannot do: it converts what release 0.1 has stored.
#include "catalog/bodies.hpp"
#include "catalog/placement.hpp"
#include "catalog/registry.hpp"
#include "catalog/rights.hpp"
#include "catalog/suspension.hpp"
#include "ddl/lifecycle.hpp"
#include "log/log_table.hpp"
#include "maintain/deposits.hpp"
#include "pg/lock_set.hpp"

namespace ivm::ddl {
namespace {

// Whether 0.1 may have computed wrong rows for the view, or should have refused it.
bool is_faulty(const catalog::View& view) {
  return view.label.layout != view.layout || view.uses.refusal || !catalog::bodies_are_recorded(view);
}

// Locks everything that the update changes. Returns all views, each after the views that it reads.
std::vector<Oid> lock_views() {
  std::vector<Oid> views = catalog::all_views();
  std::map<Oid, int> depths;
  std::vector<pg::Lock> locks;
  for (const Oid oid : views) {
    const pg::TransientLocks transient;
    const catalog::ViewPtr view = catalog::live_view(oid);
    depths[oid] = view ? view->depth : 0;
    locks.push_back(pg::Lock::on_relation(oid, view && is_faulty(*view) ? AccessExclusiveLock : ExclusiveLock));
    for (const Oid table : catalog::backing_tables_of(oid))
      locks.push_back(pg::Lock::on_relation(table, AccessExclusiveLock));
  }
  pg::LockSet().acquire(locks);
  std::ranges::sort(views, {}, [&](Oid view) { return std::pair(depths[view], view); });
  return views;
}

// An escrow needs nothing but a line in the label.
void add_escrow(const catalog::View& view) {
  catalog::Label label = catalog::Label::read(view.oid);
  const std::set<int> steps = maintain::wanted_escrow(view);
  if (std::exchange(label.escrow, steps) != steps) label.write(view.oid);
}

// Rebuilds or suspends a faulty view. The next write would do the same, but until then the view would show the rows
// that 0.1 computed.
void update_view(Oid oid) {
  const catalog::ViewPtr view = catalog::live_view(oid);
  if (!view) return;
  if (!is_faulty(*view)) return add_escrow(*view);
  if (catalog::cannot_be_rebuilt(*view)) return catalog::suspend_unmaintainable(*view);
  populate(oid, Contents::kStale, Capture::kRunning);
}

}  // namespace
}  // namespace ivm::ddl

IVM_FUNCTION(ivm_update_storage) {
  using namespace ivm;
  const std::vector<Oid> views = ddl::lock_views();
  for (const Oid view : views) {
    for (const Oid table : catalog::backing_tables_of(view)) catalog::place_backing_table(table);
  }
  log::populate_log_tables();
  for (const Oid view : views) ddl::update_view(view);
  return 0;
}
