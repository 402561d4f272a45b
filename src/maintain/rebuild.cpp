#include "maintain/rebuild.hpp"

#include "capture/changes.hpp"
#include "catalog/registry.hpp"
#include "maintain/commit_locks.hpp"
#include "maintain/deferred.hpp"
#include "maintain/deposits.hpp"
#include "maintain/errors.hpp"
#include "maintain/partials.hpp"
#include "maintain/ticks.hpp"
#include "maintain/wake.hpp"
#include "pg/compat.hpp"
#include "store/storage.hpp"

namespace ivm::maintain {
namespace {

constexpr const char* kDamageHint =
    "A function in its query may be declared IMMUTABLE although its result can change. Correct that function.";

bool is_new_twin(const catalog::View& view) {
  return view.twin_of != InvalidOid && view.stores &&
         std::ranges::all_of(view.stores->backing_tables, [](const auto& entry) {
           return pg::blocks_of(entry.second.table, RowExclusiveLock) == 0;
         });
}

// Returns the view, which it may have loaded again.
catalog::ViewPtr remove_state(catalog::ViewPtr view) {
  // A lock for truncating would keep pg_dump waiting until the twin is computed, and it might then find the twin gone.
  if (is_new_twin(*view)) return view;
  if (!view->stores || try_lock_backing_tables(*view)) return catalog::reset_stores(*view), view;
  // Waiting for the lock to truncate could deadlock with REINDEX CONCURRENTLY, so delete the rows instead.
  for (const auto& [step, backing] : view->stores->backing_tables)
    pg::call(LockRelationOid, backing.table, RowExclusiveLock);
  view = catalog::load_view(view->oid);
  pg::LatestSnapshot::advance();
  for (const auto& [step, backing] : view->stores.value().backing_tables) store::delete_all_rows(backing);
  return view;
}

// Empties the view's backing tables, updates its label to match, and returns the reloaded view.
catalog::ViewPtr empty_backing_tables(Oid oid) {
  const catalog::ViewPtr view = remove_state(catalog::load_view(oid));
  const catalog::Label old = catalog::Label::read(oid);
  catalog::Label label = old;
  label.layout = view->layout;
  label.escrow = wanted_escrow(*view);
  label.suspended = label.damaged = false;
  if (label != old) label.write(oid);
  pg::call(CacheInvalidateRelcacheByRelid, oid);
  pg::call(CommandCounterIncrement);
  return catalog::load_view(oid);
}

}  // namespace

void rebuild(Driver& driver, Oid oid, Contents contents) {
  if (catalog::is_deferred(oid) && !pg::LatestSnapshot::Fixed::active())
    return with_sources_caught_up(oid, [&] { rebuild(driver, oid, contents); });
  const pg::LatestSnapshot snapshot;
  const catalog::ViewPtr view = empty_backing_tables(oid);
  capture::note_built(oid);
  if (view->deferred) save_position(*view);
  if (!view->deferred && has_clock(*view)) enlist_for_ticks(*view);
  if (has_clock(*view)) wake_worker_at_commit();
  pg::LatestSnapshot::advance();
  // Rows that were committed since this transaction began may be too new for its own now().
  const Tick::To to = contents == Contents::kStale && !view->deferred ? Tick::To::kPresent : Tick::To::kReader;
  if (driver.build(*view, contents, {to}) == Outcome::kDamaged) {
    pg::raise(ERRCODE_DATA_CORRUPTED, "its query returns different rows each time it runs", kDamageHint);
  }
  pg::call(CommandCounterIncrement);
}

void renew_plan(const catalog::View& view) {
  // Another plan has other backing tables.
  if (view.stores && !pg::call(pg::has_schema_privilege, view.schema, view.owner, AclMode{ACL_CREATE})) return;
  catalog::Label label = catalog::Label::read(view.oid);
  // The view keeps release 0.1's plan for as long as its label has that fingerprint.
  if (view.plan.shaping == algebra::Shaping::kLiteral) {
    label.layout.clear();
    label.write(view.oid);
  }
  const catalog::ViewPtr current = catalog::load_view(view.oid);
  optimize::ChosenCuts cuts;
  with_build_errors(*current, [&] { cuts = choose_partial_aggregates(*current); });
  if (cuts == label.cuts) return;
  label.cuts = std::move(cuts);
  label.layout.clear();
  label.write(view.oid);
}

void build_for_command(const catalog::View& view, Contents contents) {
  Driver driver;
  with_build_errors(view, [&] { rebuild(driver, view.oid, contents); });
}

// Maintaining and rebuilding cost about the same for each row that they read, so this compares the number of changed
// rows with the number of all rows. An update counts as two changed rows, but the tables' sizes also include the row
// versions that it has just replaced. So updating every row gives a ratio of 1.
bool cheaper_to_rebuild(const catalog::View& view, const Work& work) {
  constexpr double kFixedCost = 15'000;  // of a rebuild and its lock, in rows
  const double threshold = pg::config().rebuild_threshold, least = threshold * kFixedCost;
  double changed = 0, all = 0;
  for (const rows::Delta& delta : work.deltas) changed += delta ? static_cast<double>(delta->size()) : 0;
  // Filtering and adding up a change costs far less than reading a table does.
  if (changed >= least && !plan::reads_inputs(view.plan)) changed /= 4;
  if (threshold == 0 || changed < least) return false;
  for (const plan::Step& step : view.plan.steps) {
    const auto* scan = step.rel->as<algebra::Scan>();
    if (scan == nullptr) continue;
    const Oid relation = scan->table->oid;
    for (const Oid table : scan->table->only ? std::vector{relation} : pg::with_descendants(relation)) {
      const std::optional<double> own = pg::estimated_rows(table);
      if (!own) return false;
      all += *own;
      if (changed < threshold * all) return false;
    }
  }
  return try_lock_all_sources(view);
}

bool try_lock_all_sources(const catalog::View& view) {
  return pg::LockSet().try_acquire(catalog::source_locks(view, view.uses.tables).value());
}

void warn_of_damage(const catalog::View& view, Repair repair) {
  pg::notify(WARNING,
             "incremental view " + pg::relation_label(view.oid) + (repair == Repair::kNow ? " is" : " will be") +
                 " rebuilt, because its stored rows do not match its tables",
             kDamageHint);
}

}  // namespace ivm::maintain
