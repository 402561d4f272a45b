#include "maintain/commit.hpp"

#include "capture/changes.hpp"
#include "catalog/outdating.hpp"
#include "catalog/suspension.hpp"
#include "maintain/commit_locks.hpp"
#include "maintain/deferred.hpp"
#include "maintain/deposits.hpp"
#include "maintain/errors.hpp"
#include "maintain/ticks.hpp"
#include "maintain/wake.hpp"
#include "monitor/report.hpp"
#include "pg/subtransaction.hpp"

namespace ivm::maintain {
namespace {

enum class Pass {
  kLast,
  kMoreToFollow,  // the transaction may write or maintain again afterwards
  kRehearsal,     // the last pass of a dry run, which appends to the log too
};

bool try_lock_whole(const catalog::View& view) { return try_lock_all_sources(view) && try_exclude_commits(view); }

// Rebuilds a damaged view. That needs exclusive use of the view, but this commit cannot wait for other commits, which
// may already be waiting for its key locks. So if the locks are not free, it marks the view as damaged and leaves the
// rebuild to the next commit. Until then, reads run the view's query.
void repair(Driver& driver, const catalog::View& view) {
  const bool now = try_lock_whole(view);
  warn_of_damage(view, now ? Repair::kNow : Repair::kLater);
  if (now) return rebuild(driver, view.oid);
  if (!try_lock_label(view.oid)) return;
  catalog::Label label = catalog::Label::read(view.oid);
  label.damaged = true;
  label.write(view.oid);
}

void maintain_view(Driver& driver, catalog::ViewPtr view, Pass pass) {
  const Oid oid = view->oid;
  // This commit may have suspended or rebuilt a view beneath it.
  if (view->is_stale()) view = catalog::live_view(oid);
  if (!view) return;
  Work work = captured_work(*view);
  work.try_lock_whole = [&] { return try_lock_whole(*view); };
  work.escrow.may_deposit = pass != Pass::kMoreToFollow && may_deposit(*view);
  if (const auto request = requested_settling().find(oid); request != requested_settling().end())
    work.escrow.settle = request->second;
  if (has_clock(*view)) {
    work.tick = requested_tick(oid);
    wake_worker();
  }
  switch (work.readiness) {
    case Readiness::kUnmaintainable:
      return catalog::suspend_unmaintainable(*view, catalog::Occasion::kCommit);
    case Readiness::kNeedsRebuild:
      exclude_commits(*view);
      rebuild(driver, oid);
      break;
    case Readiness::kReady:
      if (cheaper_to_rebuild(*view, work) && try_exclude_commits(*view) && try_lock_backing_tables(*view)) {
        rebuild(driver, oid);
      } else if (driver.apply(*view, std::move(work)) == Outcome::kDamaged) {
        repair(driver, *view);
      }
      break;
  }
  if (capture::ignored_snapshots(view->upstream)) catalog::outdate(oid);
}

void maintain_in_order(Driver& driver, const Views& views, Pass pass) {
  const catalog::LoadsWithoutWaiting without_waiting;
  const pg::LatestSnapshot snapshot;
  const Activity activity = pass == Pass::kLast ? Activity::kCommit : Activity::kBeforeCommit;
  for (const auto& entry : views) {
    const catalog::ViewPtr& view = entry.second;
    if (pass != Pass::kLast) check_not_being_written(*view);
    with_view_named_in_errors(*view, activity, [&] { maintain_view(driver, view, pass); });
    // The next pass must not apply the same changes again.
    if (pass == Pass::kMoreToFollow) capture::note_built(view->oid);
  }
  if (pass == Pass::kRehearsal) log_changes();
}

// Maintains the views in a subtransaction. Returns the error that rolled it back, if there was one.
ErrorData* try_to_maintain(Driver& driver, const Views& views, Pass pass) {
  capture::seal();
  std::vector<monitor::Report> reports;
  // Once a subtransaction has committed, whoever waits for one of its rows goes on to wait for the whole transaction,
  // and would not notice the dry run's rollback.
  const pg::Outcome outcome = pass == Pass::kRehearsal ? pg::Outcome::kRollBack : pg::Outcome::kKeep;
  ErrorData* error = pg::in_subtransaction(outcome, [&] {
    const monitor::Collector collector(reports);
    maintain_in_order(driver, views, pass);
  });
  for (size_t i = 0; error == nullptr && i < reports.size(); ++i) monitor::publish(reports[i]);
  return error;
}

// The stored clocks under which this transaction's changes might raise an error that they do not at the present.
std::set<Oid> clocks_that_may_fail(const Views& views) {
  std::set<Oid> clocks;
  for (const auto& [order, view] : views) {
    if (view->may_fail_under_old_clock) clocks.insert(view->clocks.begin(), view->clocks.end());
  }
  std::erase_if(clocks, [](Oid view) {
    const std::optional<Tick> tick = requested_tick(view);
    return tick && tick->pervasive == Tick::Pervasive::kMove;
  });
  return clocks;
}

// Maintenance starts again in two cases. Most changes read few of a table's partitions, so if one is busy it is tried
// anyway, and only if it does need that partition does the commit release its locks and wait. And a change is applied
// under the stored clock, so if that raises an error, it is applied again together with a tick.
void maintain_immediate(Pass pass) {
  // A retry is blind if release_and_wait() found nothing to wait for, as when the busy lock is on a table that only a
  // function reads. After this many, the delta queries are allowed to wait.
  constexpr int kMostBlindRetries = 5;
  for (int blind_retries = 0;;) {
    CommitLocks locks;
    const bool may_wait = locks.try_lock_sources() || blind_retries == kMostBlindRetries;
    const std::set<Oid> old_clocks = clocks_that_may_fail(locks.views());
    Driver driver(may_wait ? query::LockWaits::kWait : query::LockWaits::kGiveUp);
    if (may_wait && old_clocks.empty()) {
      maintain_in_order(driver, locks.views(), pass);
      break;
    }
    ErrorData* error = try_to_maintain(driver, locks.views(), pass);
    if (error == nullptr) break;
    if (driver.gave_up(*error)) {
      if (!locks.release_and_wait()) ++blind_retries;
      continue;
    }
    if (old_clocks.empty() || !pg::is_caused_by_data(*error)) throw pg::Error{error};
    locks.release();
    for (const Oid view : old_clocks) request_tick(view);
  }
  if (pass == Pass::kRehearsal) return;
  forget_ticks(InvalidSubTransactionId);
  forget_settling();
}

bool has_work() {
  return capture::pending() || has_postponed() || !views_to_tick().empty() || !requested_settling().empty();
}

}  // namespace

void maintain_before_commit() {
  trim_after_drops();
  if (!has_work()) return;
  const pg::Use transaction(TopTransactionContext);
  // Loading a view may run its functions, which need a snapshot.
  const pg::LatestSnapshot snapshot;
  finish_postponed();
  forget_postponed(InvalidSubTransactionId);
  maintain_immediate(Pass::kLast);
  const catalog::LoadsWithoutWaiting without_waiting;
  log_changes();
  wake_worker_if_asked();
  capture::clear();
}

void rehearse_commit() {
  if (!has_work()) return;
  const pg::LatestSnapshot snapshot;
  capture::seal();
  finish_postponed();
  maintain_immediate(Pass::kRehearsal);
}

void maintain_immediate_views() { maintain_immediate(Pass::kMoreToFollow); }

void check_not_being_written(const catalog::View& view) {
  for (const Oid table : view.upstream) {
    if (!pg::is_being_written(table)) continue;
    pg::raise(ERRCODE_OBJECT_IN_USE,
              "cannot bring " + pg::relation_label(view.oid) + " up to date while a statement is writing " +
                  pg::relation_label(table),
              "Do that in a statement of its own, after the write, and with no cursor open on the table.");
  }
}

}  // namespace ivm::maintain
