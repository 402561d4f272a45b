#include "maintain/commit_locks.hpp"

#include "capture/changes.hpp"
#include "maintain/deposits.hpp"
#include "maintain/ticks.hpp"
#include "pg/locks.hpp"
#include "plan/reads.hpp"

extern "C" {
#include "storage/procarray.h"
}

namespace ivm::maintain {
namespace {

// An advisory lock on a view that reads other views or partitions. Ordinary commits share it. A commit takes it
// exclusively to rebuild the view, to maintain it out of order, or to change its partitions. A strong lock on the view
// itself would serve too, but would deadlock with CREATE INDEX CONCURRENTLY. Commits on other views skip this lock, so
// that they need no entry in the server's shared lock table.
pg::Lock commit_lock(Oid view, LOCKMODE mode) { return {pg::own_lock(view, 0, pg::kCommitLock), mode}; }

pg::Lock label_lock(Oid view) { return commit_lock(view, ShareUpdateExclusiveLock); }

bool shares_commit_lock(const catalog::View& view) {
  return view.depth > 0 || (view.upstream.size() > view.uses.tables.size() + 1 && plan::reads_inputs(view.plan));
}

// The lock that keeps other commits away from a view. Every commit locks all of the view's tables, so an
// AccessExclusiveLock that this transaction already holds on one of them, as after TRUNCATE, is enough.
pg::Lock exclusion(const catalog::View& view) {
  for (const Oid table : view.uses.tables) {
    if (const pg::Lock lock = pg::Lock::on_relation(table, AccessExclusiveLock); lock.is_held()) return lock;
  }
  return view.depth > 0 ? commit_lock(view.oid, ExclusiveLock) : pg::Lock::on_relation(view.oid, ExclusiveLock);
}

bool reads_any(const catalog::View& view, const std::set<Oid>& relations) {
  return std::any_of(relations.begin(), relations.end(), [&](Oid other) { return view.upstream.contains(other); });
}

}  // namespace

CommitLocks::CommitLocks(const std::set<Oid>& catching_up) {
  // Taking a lock can invalidate the cached views, and so change which locks are needed. Repeat until the views have
  // been looked up with all their locks already held, or nothing was invalidated. Loading a view again may wait for a
  // table further down, so the first rounds release their locks before they repeat.
  constexpr int kMostReleases = 8;
  for (int round = 0;; ++round) {
    const bool afresh = round <= kMostReleases;
    if (afresh) locks_.release();
    const uint64 generation = catalog::cache_generation();
    find_views(catching_up);
    std::vector<pg::Lock> needed = locks_needed(catching_up);
    if (!afresh) std::erase_if(needed, std::mem_fn(&pg::Lock::is_held));
    if (!afresh && needed.empty()) return;
    locks_.acquire(needed);
    pg::call(AcceptInvalidationMessages);
    if (generation == catalog::cache_generation()) return;
  }
}

void CommitLocks::find_views(const std::set<Oid>& catching_up) {
  views_.clear();
  twins_.clear();
  changed_ = capture::changed_relations();
  changed_.insert(catching_up.begin(), catching_up.end());
  const std::set<Oid> ticking = views_to_tick();
  std::set<Oid> requested = ticking;
  for (const auto& [oid, settle] : requested_settling()) requested.insert(oid);
  for (const Oid oid : requested) {
    const catalog::ViewPtr view = catalog::live_view_without_locks(oid);
    if (!view || view->deferred) continue;
    views_.emplace(std::pair(view->depth, oid), view);
    changed_.insert(oid);
  }
  for (std::vector<Oid> pending(changed_.begin(), changed_.end()); !pending.empty();) {
    const Oid relation = pending.back();
    pending.pop_back();
    for (const catalog::ViewPtr& view : catalog::readers_of(relation)) {
      if (view->twin_of != InvalidOid) twins_.insert(view->oid);
      if (view->deferred) continue;
      views_.emplace(std::pair(view->depth, view->oid), view);
      if (changed_.insert(view->oid).second) pending.push_back(view->oid);
    }
  }
  if (!ticking.empty()) changed_.insert(plan::kClockTable);
}

std::vector<pg::Lock> CommitLocks::locks_needed(const std::set<Oid>& catching_up) const {
  std::vector<pg::Lock> locks;
  locks.reserve(8 * views_.size());
  // A commit must log its changes before a twin's last catch-up, or else maintain the view that has replaced it.
  pg::add_locks_on(twins_, AccessShareLock, locks);
  std::set<Oid> suspended;
  for (const auto& [order, view] : views_) {
    const Oid oid = view->oid;
    if (view->why_unmaintainable || reads_any(*view, suspended)) {
      suspended.insert(oid);
      locks.push_back(pg::Lock::on_relation(oid, ExclusiveLock));
      continue;
    }
    // A new layout replaces an index on the view.
    if (view->label.layout != view->layout) locks.push_back(pg::Lock::on_relation(oid, AccessExclusiveLock));
    if (!view->stores) locks.push_back(pg::Lock::on_relation(oid, ExclusiveLock));
    if (needs_rebuild(*view)) locks.push_back(exclusion(*view));
    if (reads_any(*view, catching_up) || capture::ignored_snapshots(view->upstream))
      locks.push_back(commit_lock(oid, ExclusiveLock));
    add_locks_to_maintain(*view, locks);
    // A commit that catches up cannot release its locks and retry, so it waits for the partitions now.
    if (catching_up.empty()) continue;
    pg::add_locks_on(view->upstream, AccessShareLock, locks);
  }
  std::erase_if(locks, [&](const pg::Lock& lock) { return is_covered_by_write(lock); });
  return locks;
}

// The lock that a write has taken on its table serves for reading the table too.
bool CommitLocks::is_covered_by_write(const pg::Lock& lock) const {
  return lock.mode == AccessShareLock && changed_.contains(lock.tag.locktag_field2) &&
         pg::Lock{lock.tag, RowExclusiveLock}.is_held();
}

std::set<Oid> CommitLocks::tables_read_by(const catalog::View& view) const {
  return needs_rebuild(view) ? view.uses.tables : plan::tables_read(view.plan, changed_);
}

bool CommitLocks::try_lock_sources() {
  const auto try_lock = [&](const catalog::SourceLocks& locks) { return locks && locks_.try_acquire(*locks); };
  return std::all_of(views_.begin(), views_.end(), [&](const auto& entry) {
    catalog::View& view = *entry.second;
    if (view.why_unmaintainable) return true;
    return needs_rebuild(view) ? try_lock(catalog::source_locks(view, view.uses.tables, catalog::Sources::kMostLocks))
                               : try_lock(operators::Program::of(view).sources.locks(view, changed_));
  });
}

bool CommitLocks::release_and_wait() {
  locks_.release();
  bool waited = false;
  for (const auto& [order, view] : views_)
    waited |= pg::wait_until_free(catalog::source_locks(*view, tables_read_by(*view)).value());
  return waited;
}

void add_locks_to_maintain(const catalog::View& view, std::vector<pg::Lock>& locks) {
  if (!view.deferred && shares_commit_lock(view)) locks.push_back(commit_lock(view.oid, RowExclusiveLock));
  pg::add_locks_on(view.uses.tables, AccessShareLock, locks);
  locks.push_back(pg::Lock::on_relation(view.oid, RowExclusiveLock));
  if (!view.stores) return;
  for (const auto& [step, backing] : view.stores->backing_tables)
    locks.push_back(pg::Lock::on_relation(backing.table, RowExclusiveLock));
}

void exclude_commits(const catalog::View& view) { pg::LockSet().acquire(std::array{exclusion(view)}); }

bool try_exclude_commits(const catalog::View& view) { return pg::LockSet().try_acquire(std::array{exclusion(view)}); }

bool is_being_altered(Oid relation) {
  bool altered = false;
  pg::scan_catalog(RelationRelationId, ClassOidIndexId, {{Anum_pg_class_oid, relation}}, [&](HeapTuple row, TupleDesc) {
    const TransactionId writer = HeapTupleHeaderGetUpdateXid(row->t_data);
    altered = TransactionIdIsValid(writer) && !TransactionIdIsCurrentTransactionId(writer) &&
              pg::call(TransactionIdIsInProgress, writer);
  });
  return altered;
}

bool try_lock_backing_tables(const catalog::View& view) {
  std::vector<pg::Lock> locks;
  for (const auto& [step, backing] : view.stores.value().backing_tables) {
    if (is_being_altered(backing.table)) return false;
    locks.push_back(pg::Lock::on_relation(backing.table, AccessExclusiveLock));
  }
  return pg::LockSet().try_acquire(locks);
}

bool try_lock_label(Oid view) { return pg::LockSet().try_acquire(std::array{label_lock(view)}); }

}  // namespace ivm::maintain
