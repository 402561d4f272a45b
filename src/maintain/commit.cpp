#include "maintain/commit.hpp"

#include "capture/routes.hpp"
#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"
#include "maintain/blame.hpp"
#include "maintain/deferred.hpp"
#include "maintain/gates.hpp"

namespace ivm::maintain {
namespace {

// Runs `work` as the owner. It receives a consumer of the view's changes, which passes them on to the views above.
void run(catalog::View& view, pg::Callback<void(Program&, pg::Consumer)> work) {
  const TimestampTz start = GetCurrentTimestamp();
  const std::shared_ptr<capture::Routes> above = capture::Routes::of(view.oid);
  Program& program = Program::of(view);
  program.tally = {};
  const AsOwner owner(view);
  work(program, [&](pg::Row row, int64 weight) {
    program.tally[kRowsOut] += std::abs(weight);
    above->record(row, weight);
  });
  program.tally[kRuns] = 1;
  program.tally[kMicroseconds] = GetCurrentTimestamp() - start;
  add_to_counters(view.oid, program.tally);
}

void maintain(catalog::ViewPtr view) {
  const Oid oid = view->oid;
  if (view->denial) return catalog::suspend(oid, *view->denial, catalog::Occasion::kCommit);
  // No value means a rebuild. That decides the lock, and waiting for the lock may outdate the view.
  const auto changes = [&]() -> std::optional<std::vector<Delta>> {
    if (!view->stores || capture::replaced_since_built(oid, view->uses.tables)) return std::nullopt;
    return Program::of(*view).captured();
  };
  std::optional<std::vector<Delta>> deltas = changes();
  bool rebuild = !deltas || Program::of(*view).cheaper_to_rebuild(*deltas);
  // TRUNCATE and ATTACH show at once in every snapshot. Writing the view's row in pg_class sends the older ones to its
  // query.
  const bool outdates = capture::ignored_snapshots(view->upstream);
  pg::call(LockRelationOid, oid, rebuild || outdates ? ExclusiveLock : RowExclusiveLock);
  if (view->generation > 0) {
    view = catalog::live_view(oid);
    if (!view || view->deferred) return;
    deltas = changes();
    // Another transaction may have repaired it.
    rebuild = rebuild && (!deltas || Program::of(*view).cheaper_to_rebuild(*deltas));
  }
  if (!rebuild && deltas) {
    apply(*view, std::move(*deltas));
  } else {
    pg::call(LockRelationOid, oid, ExclusiveLock);
    build(oid, false);
  }
  if (outdates) catalog::set_populated(oid, true);
}

// With `early` the transaction goes on, so each view notes how far it has come.
void maintain_immediate(bool early) {
  std::map<std::pair<int, Oid>, catalog::ViewPtr> views;
  std::vector<Oid> changed;
  const auto add_readers = [&](Oid relation) {
    for (const catalog::ViewPtr& view : catalog::readers_of(relation)) {
      if (view->deferred || !views.emplace(std::pair(view->depth, view->oid), view).second) continue;
      // Wait for schema changes now, while holding nothing that their own commits could wait for.
      for (const Oid table : view->uses.tables) pg::call(LockRelationOid, table, AccessShareLock);
      changed.push_back(view->oid);
    }
  };
  for (const Oid relation : capture::changed_relations()) add_readers(relation);
  for (size_t i = 0; i < changed.size(); ++i) add_readers(changed[i]);
  reset_lock_budget();
  for (const auto& entry : views) {
    const catalog::ViewPtr& view = entry.second;
    if (early) check_not_being_written(*view);
    attribute_errors(*view, [&] { maintain(view); });
    if (early) capture::note_built(view->oid);
    // A view may have been stacked on this one while we waited for its lock.
    if (view->generation > 0) add_readers(view->oid);
  }
}

}  // namespace

// The rows of a statement that is still running are in the table, but have not been captured yet.
void check_not_being_written(const catalog::View& view) {
  for (const Oid table : view.upstream) {
    if (!pg::is_being_written(table)) continue;
    pg::raise(ERRCODE_OBJECT_IN_USE, "cannot bring " + pg::relation_label(view.oid) +
                                         " up to date while a statement is writing " + pg::relation_label(table));
  }
}

void apply(catalog::View& view, std::vector<Delta> deltas) {
  if (std::all_of(deltas.begin(), deltas.end(), [](const Delta& delta) { return !delta; })) return;
  run(view, [&](Program& program, pg::Consumer observe) { program.apply(std::move(deltas), observe); });
}

void build(Oid oid, bool is_empty) {
  if (catalog::is_deferred(oid) && !pg::LatestSnapshot::Fixed::active())
    return at_one_moment(oid, [&] { build(oid, is_empty); });
  const pg::LatestSnapshot snapshot;
  catalog::ViewPtr view = catalog::load_view(oid);
  catalog::reset_stores(*view);
  catalog::Label label = view->label;
  label.layout = view->layout;
  label.suspended = false;
  label.write(oid);
  view = catalog::load_view(oid);
  capture::note_built(oid);
  if (view->deferred) save_position(*view);
  pg::LatestSnapshot::advance();
  run(*view, [&](Program& program, pg::Consumer observe) {
    program.validate();
    program.build(is_empty, observe);
    program.tally[kRebuilds] = is_empty ? 0 : 1;
  });
  pg::call(CommandCounterIncrement);
}

void build_for_command(const catalog::View& view, bool is_empty) {
  discreetly(view, "maintain", [&] { build(view.oid, is_empty); });
}

void maintain_immediate_views() {
  const pg::LatestSnapshot snapshot;
  maintain_immediate(true);
}

void maintain_before_commit() {
  trim_after_drops();
  if (!capture::pending()) return;
  const pg::Use transaction(TopTransactionContext);
  const pg::LatestSnapshot snapshot;
  maintain_immediate(false);
  log_changes();
  capture::end_transaction(false);
}

}  // namespace ivm::maintain
