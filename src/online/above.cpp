#include "online/above.hpp"

#include "catalog/registry.hpp"
#include "ddl/locks.hpp"
#include "pg/config.hpp"

namespace ivm::online {
namespace {

// A row that changes counts twice, as a delete and an insert.
constexpr double kWholeChange = 2;

double rows_with_children(Oid table) {
  double rows = 0;
  for (const Oid own : pg::with_descendants(table)) rows += pg::estimated_rows(own).value_or(0);
  return std::max(rows, 1.0);
}

// A view that only filters and adds up its inputs processes the changed rows alone. Any other is taken to process the
// same share of all its inputs, as when some rows of a small table have changed that a large one is joined to.
double rows_processed_by(const catalog::View& view, const std::map<Oid, double>& changed) {
  double changed_rows = 0, share = 0, all_rows = 0;
  for (const Oid table : view.uses.tables) {
    const double rows = rows_with_children(table);
    all_rows += rows;
    if (!changed.contains(table)) continue;
    changed_rows += changed.at(table);
    share += std::min(changed.at(table) / rows, kWholeChange);
  }
  return plan::reads_inputs(view.plan) ? std::max(changed_rows, share * all_rows) : changed_rows;
}

}  // namespace

maintain::Views immediate_views_above(Oid view) {
  const auto is_immediate = [](Oid above) { return catalog::is_populated(above) && !catalog::is_deferred(above); };
  maintain::Views views;
  for (const Oid oid : catalog::views_above({view}, is_immediate)) {
    if (const catalog::ViewPtr above = catalog::live_view_without_locks(oid))
      views.emplace(std::pair(above->depth, oid), above);
  }
  return views;
}

bool is_too_large_for_switch(Oid view, int64 difference) {
  if (difference == 0) return false;
  const pg::TransientLocks transient;
  std::map<Oid, double> changed{{view, difference}};
  double total = 0;
  for (const auto& [order, above] : immediate_views_above(view)) {
    const double rows = rows_processed_by(*above, changed);
    total += rows;
    changed[above->oid] = std::min(rows, kWholeChange * rows_with_children(above->oid));
  }
  return total > pg::config().max_switch_rows;
}

bool is_unchanged(const std::set<Oid>& above, const Twins& twins) {
  lock_for_reading(twins);
  const auto is_usable = [&](const Twin& twin) {
    if (!twin.is_intact() || !catalog::is_populated(twin.oid)) return false;
    // A plain view or a function that was replaced may lead it to a view whose twin it does not know.
    const catalog::ViewPtr loaded = catalog::load_view(twin.oid);
    return std::ranges::none_of(twins, [&](const Twin& other) { return loaded->uses.tables.contains(other.view); });
  };
  const maintain::Views views = immediate_views_above(twins.front().view);
  return views.size() == above.size() &&
         std::ranges::all_of(views, [&](const auto& entry) { return above.contains(entry.second->oid); }) &&
         std::ranges::all_of(twins, is_usable);
}

bool add_twin_above(Oid oid, Twins& twins, Names& names) {
  const Twin& bottom = twins.front();
  std::vector<pg::Lock> locks{pg::Lock::on_relation(oid, AccessShareLock)};
  ddl::add_locks_to_build(oid, /*deferred=*/false, locks);
  for (const Twin& twin : twins) twin.add_locks(locks);
  pg::LockSet().acquire(locks);
  const catalog::ViewPtr view = catalog::live_view(oid);
  if (!view) return false;
  // The row type gains its columns only at the switch.
  if (view->uses.row_types.contains(bottom.view) &&
      ddl::column_names(bottom.oid).size() > ddl::column_names(bottom.view).size()) {
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED, pg::relation_label(oid) + " uses the whole row of " +
                                                 pg::relation_label(bottom.view) + ", which gains a column");
  }
  note_names(oid, names);
  twins.emplace_back(oid, ddl::present_definition(oid), twins, names);
  return true;
}

}  // namespace ivm::online
