#include "online/switch.hpp"

#include "catalog/bodies.hpp"
#include "catalog/indexes.hpp"
#include "catalog/placement.hpp"
#include "catalog/registry.hpp"
#include "maintain/commit_locks.hpp"
#include "maintain/deposits.hpp"
#include "maintain/ticks.hpp"
#include "maintain/twins.hpp"
#include "online/above.hpp"
#include "pg/matviews.hpp"
#include "pg/stamps.hpp"

namespace ivm::online {
namespace {

// The view as it will be loaded after the switch, as far as its label and its locator depend on that.
catalog::View future_of(const Twin& twin) {
  catalog::View view = *catalog::load_view(twin.oid);
  view.oid = twin.view;
  view.schema = pg::call(get_rel_namespace, twin.view);
  view.deferred = twin.mode == ddl::Mode::kDeferred;
  view.label.lag = catalog::Label::read(twin.view).lag;
  view.label.escrow = maintain::wanted_escrow(view);
  return view;
}

void take_storage_of(const Twin& twin, const catalog::View& view) {
  if (const auto sql = catalog::locator_sql(view, view.oid, *view.plan.root)) {
    const pg::WithSettings settings(pg::Settings{{"default_tablespace", ""}});
    pg::define_unbuilt_index(view.oid, *sql);
    pg::swap_storage(catalog::describe_store(view.oid, 0).locator, view.stores.value().rows.locator);
    pg::drop_relation(view.stores.value().rows.locator);
  }
  for (const auto& [index, copy] : twin.copies) pg::swap_storage(index, copy);
  pg::swap_storage(view.oid, twin.oid);
  for (const auto& [step, store] : view.stores.value().backing_tables)
    catalog::hand_over_backing_table(store.table, view.oid);
}

void take_position_of(const Twin& twin, const catalog::View& view) {
  const pg::LatestSnapshot snapshot;
  if (const std::optional<log::Position> old = log::find_position(view.oid, "")) old->erase();
  pg::LatestSnapshot::advance();
  if (view.deferred) {
    log::Position position = log::find_position(twin.oid, "").value();
    position.view = view.oid;
    position.save();
  } else if (maintain::has_clock(view)) {
    maintain::enlist_for_ticks(view);
  }
}

void take_place_of(const Twin& twin, const catalog::View& view) {
  {
    const pg::AsRole owner(view.owner);
    catalog::drop_stores(view.oid);
    ddl::write_definition(view.oid, {pg::definition_of(twin.oid), twin.mode, view.label});
    take_storage_of(twin, view);
  }
  catalog::record_bodies(view.oid, view.uses.inlined);
  catalog::set_populated(view.oid, true);
  take_position_of(twin, view);
  pg::rename_toast_table(twin.oid, "_old");
  pg::rename_toast_table(view.oid);
  pg::Stamp::of_commits(view.oid).set();
  for (const Oid source : catalog::tables_scanned_by(view)) pg::call(CacheInvalidateRelcacheByRelid, source);
  pg::call(CommandCounterIncrement);
  if (!catalog::load_view(view.oid)->stores) throw std::logic_error("a view does not fit the stores of its twin");
}

}  // namespace

std::vector<pg::Lock> locks_to_switch(const Twins& twins) {
  const pg::TransientLocks transient;
  std::vector<pg::Lock> locks;
  for (const Twin& twin : twins) {
    maintain::add_locks_on_stores(twin.view, locks);
    maintain::add_locks_on_stores(twin.oid, locks);
  }
  // The commit must not wait for the immediate views above while it holds the view.
  for (const auto& [order, above] : immediate_views_above(twins.front().view))
    maintain::add_locks_to_maintain(*above, locks);
  return locks;
}

void switch_to(const Twins& twins) {
  const Oid bottom = twins.front().view;
  const size_t width = ddl::column_names(bottom).size();
  // A twin must be loaded while those that it reads still have their stores.
  std::vector<std::pair<const Twin*, catalog::View>> futures;
  for (const Twin& twin : twins) futures.emplace_back(&twin, future_of(twin));
  for (const auto& [twin, view] : futures) take_place_of(*twin, view);
  ddl::update_views_above(bottom, width);
}

}  // namespace ivm::online
