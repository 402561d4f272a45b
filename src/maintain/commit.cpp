#include "maintain/commit.hpp"

#include "capture/changes.hpp"
#include "catalog/outdating.hpp"
#include "catalog/suspension.hpp"
#include "maintain/commit_locks.hpp"
#include "maintain/deferred.hpp"
#include "maintain/errors.hpp"
#include "monitor/report.hpp"
#include "pg/subtransaction.hpp"

namespace ivm::maintain {
namespace {

enum class Pass {
  kLast,
  kMoreToFollow,  // the transaction may write or maintain again afterwards
  kRehearsal,     // the last pass of a dry run, which appends to the log too
};

// Rebuilds a damaged view. That needs exclusive use of the view, but this commit cannot wait for other commits, which
// may already be waiting for its key locks. So if the locks are not free, it marks the view as damaged and leaves the
// rebuild to the next commit. Until then, reads run the view's query.
void repair(Driver& driver, const catalog::View& view) {
  const bool now =
      pg::LockSet().try_acquire(catalog::source_locks(view, view.uses.tables).value()) && try_exclude_commits(view);
  warn_of_damage(view, now ? Repair::kNow : Repair::kLater);
  if (now) return rebuild(driver, view.oid);
  if (!try_lock_label(view.oid)) return;
  catalog::Label label = catalog::Label::read(view.oid);
  label.damaged = true;
  label.write(view.oid);
}

void maintain_view(Driver& driver, catalog::ViewPtr view) {
  const Oid oid = view->oid;
  // This commit may have suspended or rebuilt a view beneath it.
  if (view->generation > 0) view = catalog::live_view(oid);
  if (!view) return;
  Work work = captured_work(*view);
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
  const pg::LatestSnapshot snapshot;
  const Activity activity = pass == Pass::kLast ? Activity::kCommit : Activity::kBeforeCommit;
  for (const auto& entry : views) {
    const catalog::ViewPtr& view = entry.second;
    if (pass != Pass::kLast) check_not_being_written(*view);
    with_view_named_in_errors(*view, activity, [&] { maintain_view(driver, view); });
    // The next pass must not apply the same changes again.
    if (pass == Pass::kMoreToFollow) capture::note_built(view->oid);
  }
  if (pass == Pass::kRehearsal) log_changes();
}

// Returns false, with nothing done, if a delta query would have had to wait for a partition or an index.
bool maintain_without_waiting(const Views& views, Pass pass) {
  capture::seal();
  Driver driver(query::LockWaits::kGiveUp);
  std::vector<monitor::Report> reports;
  // Once a subtransaction has committed, whoever waits for one of its rows goes on to wait for the whole transaction,
  // and would not notice the dry run's rollback.
  const pg::Outcome outcome = pass == Pass::kRehearsal ? pg::Outcome::kRollBack : pg::Outcome::kKeep;
  ErrorData* error = pg::in_subtransaction(outcome, [&] {
    const monitor::Collector collector(reports);
    maintain_in_order(driver, views, pass);
  });
  if (error != nullptr && driver.gave_up(*error)) return false;
  if (error != nullptr) throw pg::Error{error};
  for (const monitor::Report& report : reports) monitor::publish(report);
  return true;
}

// Most changes read few of a table's partitions. So if one is busy, maintenance is tried anyway, and only if it does
// need that partition does the commit release its locks, wait, and start again.
void maintain_immediate(Pass pass) {
  // A retry is blind if release_and_wait() found nothing to wait for, as when the busy lock is on a table that only a
  // function reads. After this many, the delta queries are allowed to wait.
  constexpr int kMostBlindRetries = 5;
  for (int blind_retries = 0;;) {
    CommitLocks locks;
    if (locks.try_lock_sources() || blind_retries == kMostBlindRetries) {
      Driver driver;
      return maintain_in_order(driver, locks.views(), pass);
    }
    if (maintain_without_waiting(locks.views(), pass)) return;
    if (!locks.release_and_wait()) ++blind_retries;
  }
}

bool has_work() { return capture::pending() || has_postponed(); }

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
  log_changes();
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
