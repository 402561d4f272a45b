#include "maintain/commit.hpp"

#include "capture/routes.hpp"
#include "catalog/outdating.hpp"
#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"
#include "maintain/commit_locks.hpp"
#include "maintain/deferred.hpp"
#include "maintain/errors.hpp"
#include "operators/key_locks.hpp"
#include "pg/subtransaction.hpp"
#include "store/damage.hpp"
#include "store/storage.hpp"

namespace ivm::maintain {
namespace {

constexpr const char* kDamageHint = "A function that is declared IMMUTABLE but is not can cause this.";

// Runs `work` as the owner. It receives a consumer of the view's changes, which passes them on to the views above.
void run(catalog::View& view, pg::Callback<void(operators::Program&, rows::Consumer)> work) {
  const TimestampTz start = GetCurrentTimestamp();
  const std::shared_ptr<capture::Routes> above = capture::Routes::of(view.oid);
  operators::Program& program = operators::Program::of(view);
  program.tally = {};
  store::take_damage();  // An error may have left the mark.
  const AsOwner owner(view);
  work(program, [&](rows::Row row, int64 weight) {
    program.tally[monitor::kRowsOut] += std::abs(weight);
    above->record(row, weight);
  });
  program.tally[monitor::kRuns] = 1;
  program.tally[monitor::kMicroseconds] = GetCurrentTimestamp() - start;
  monitor::add_to_counters(view.oid, program.tally);
}

// A rebuild needs the view to itself. Other commits may be waiting for this one's gates by now, so it cannot wait for
// them. Instead it leaves the rebuild to the next commit, and until then reads run the view's query.
void heal(const catalog::View& view) {
  const bool now =
      pg::LockSet().try_acquire(catalog::source_locks(view, view.uses.tables).value()) && try_exclude_commits(view);
  warn_of_damage(view, now);
  if (now) return build(view.oid, false);
  if (!try_lock_label(view.oid)) return;
  catalog::Label label = catalog::Label::read(view.oid);
  label.damaged = true;
  label.write(view.oid);
}

void maintain(catalog::ViewPtr view) {
  const Oid oid = view->oid;
  // This commit may have suspended or rebuilt a view beneath it.
  if (view->generation > 0) view = catalog::live_view(oid);
  if (!view) return;
  if (view->why_unmaintainable) return catalog::suspend(oid, *view->why_unmaintainable, catalog::Occasion::kCommit);
  std::optional<std::vector<rows::Delta>> deltas =
      needs_rebuild(*view) ? std::nullopt : operators::Program::of(*view).captured();
  if (!deltas) {
    exclude_commits(*view);
    build(oid, false);
  } else if (operators::Program::of(*view).cheaper_to_rebuild(*deltas) && try_exclude_commits(*view) &&
             try_lock_backing_tables(*view)) {
    build(oid, false);
  } else if (!apply(*view, std::move(*deltas))) {
    heal(*view);
  }
  if (capture::ignored_snapshots(view->upstream)) catalog::outdate(oid);
}

// With `early` more changes may follow, so each view notes how far it has come.
void maintain_in_order(const Views& views, bool early) {
  const pg::LatestSnapshot snapshot;
  operators::reset_lock_budget();
  for (const auto& entry : views) {
    const catalog::ViewPtr& view = entry.second;
    if (early) check_not_being_written(*view);
    with_view_named_in_errors(*view, [&] { maintain(view); });
    if (early) capture::note_built(view->oid);
  }
}

// Returns false, with nothing done, if a delta query would have had to wait for a partition or an index.
bool maintain_in_haste(const Views& views, bool early) {
  capture::seal();
  query::failed_in_haste = false;
  ErrorData* error = pg::in_subtransaction(pg::Outcome::kKeep, [&] {
    const pg::Override<bool> haste(query::in_haste, true);
    maintain_in_order(views, early);
  });
  // A wait for a gate or a group ends by the user's own lock_timeout.
  if (error != nullptr && (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE || !query::failed_in_haste))
    throw pg::Error{error};
  return error == nullptr;
}

// Most changes read few of a table's partitions, so upkeep is tried even if one of those is busy.
void maintain_immediate(bool early) {
  // The busy lock may be on something that a function reads.
  constexpr int kMostVainAttempts = 5;
  for (int vain_attempts = 0;;) {
    CommitLocks locks;
    if (locks.try_lock_sources() || vain_attempts == kMostVainAttempts) return maintain_in_order(locks.views(), early);
    if (maintain_in_haste(locks.views(), early)) return;
    if (!locks.give_way()) ++vain_attempts;
  }
}

// Returns the view with empty backing tables, and with a label that fits them.
catalog::ViewPtr emptied(Oid oid) {
  catalog::ViewPtr view = catalog::load_view(oid);
  if (!view->stores || try_lock_backing_tables(*view)) {
    catalog::reset_stores(*view);
  } else {
    // Waiting could deadlock with REINDEX CONCURRENTLY.
    for (const auto& [step, part] : view->stores->backing_tables)
      pg::call(LockRelationOid, part.table, RowExclusiveLock);
    view = catalog::load_view(oid);
    pg::LatestSnapshot::advance();
    for (const auto& [step, part] : view->stores.value().backing_tables) store::delete_all_rows(part);
  }
  const catalog::Label old = catalog::Label::read(oid);
  catalog::Label label = old;
  label.layout = view->layout;
  label.suspended = label.damaged = false;
  if (label != old) label.write(oid);
  pg::call(CacheInvalidateRelcacheByRelid, oid);
  pg::call(CommandCounterIncrement);
  return catalog::load_view(oid);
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

bool apply(catalog::View& view, std::vector<rows::Delta> deltas) {
  if (std::all_of(deltas.begin(), deltas.end(), [](const rows::Delta& delta) { return !delta; })) return true;
  run(view, [&](operators::Program& program, rows::Consumer observe) { program.apply(std::move(deltas), observe); });
  return !store::take_damage();
}

void warn_of_damage(const catalog::View& view, bool rebuilt) {
  pg::notify(WARNING,
             "incremental view " + pg::relation_label(view.oid) + (rebuilt ? " is" : " will be") +
                 " rebuilt, because its stored rows do not match its tables",
             kDamageHint);
}

void build(Oid oid, bool is_empty) {
  if (catalog::is_deferred(oid) && !pg::LatestSnapshot::Fixed::active())
    return at_one_moment(oid, [&] { build(oid, is_empty); });
  const pg::LatestSnapshot snapshot;
  const catalog::ViewPtr view = emptied(oid);
  capture::note_built(oid);
  if (view->deferred) save_position(*view);
  pg::LatestSnapshot::advance();
  run(*view, [&](operators::Program& program, rows::Consumer observe) {
    program.validate();
    program.build(is_empty, observe);
    program.tally[monitor::kRebuilds] = is_empty ? 0 : 1;
  });
  if (store::take_damage())
    pg::raise(ERRCODE_DATA_CORRUPTED, "its query gives other rows each time that it runs", kDamageHint);
  pg::call(CommandCounterIncrement);
}

void build_for_command(const catalog::View& view, bool is_empty) {
  with_redacted_errors(view, "maintain", [&] { build(view.oid, is_empty); });
}

void maintain_immediate_views() { maintain_immediate(true); }

void maintain_before_commit() {
  trim_after_drops();
  if (!capture::pending() && !has_postponed()) return;
  const pg::Use transaction(TopTransactionContext);
  // Loading a view may run its functions.
  const pg::LatestSnapshot snapshot;
  finish_postponed();
  forget_postponed(InvalidSubTransactionId);
  maintain_immediate(false);
  log_changes();
  capture::end_transaction(false);
}

}  // namespace ivm::maintain
