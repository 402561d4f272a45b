// The commit locks: the locks on relations that a commit takes before it maintains any view.
//
// Maintenance holds key locks and the rows of groups, which other commits wait for. One of those commits may belong to
// a transaction that has locked a table, so maintenance must never wait for a table. Also, what the session has cached
// about a view can be trusted only once the view and its backing tables are locked.
#pragma once

#include "catalog/view.hpp"
#include "pg/lock_set.hpp"

namespace ivm::maintain {

// Views in the order in which they are maintained: by depth, then OID.
using Views = std::map<std::pair<int, Oid>, catalog::ViewPtr>;

class CommitLocks {
 public:
  // Locks the immediate views that this transaction's changes and ticks reach.
  // `catching_up` holds deferred views that will still change in this commit, perhaps several times. The views above
  // them are then maintained out of the global order, so they are locked against other commits.
  explicit CommitLocks(const std::set<Oid>& catching_up = {});

  const Views& views() const { return views_; }
  // Locks the partitions and indexes that maintenance may read. Returns false if one is busy, or there are too many.
  bool try_lock_sources();
  void release() { locks_.release(); }
  // Releases all locks, and waits until those partitions and indexes are free. Returns whether any was busy.
  bool release_and_wait();

 private:
  void find_views(const std::set<Oid>& catching_up);
  std::vector<pg::Lock> locks_needed(const std::set<Oid>& catching_up) const;
  bool is_covered_by_write(const pg::Lock& lock) const;
  std::set<Oid> tables_read_by(const catalog::View& view) const;

  Views views_;
  std::set<Oid> twins_;    // those that read a changed relation
  std::set<Oid> changed_;  // the changed tables, and the views that may change as a result
  pg::LockSet locks_;
};

// Adds the locks that every run of a view's program needs: on its tables, itself and its backing tables.
void add_locks_to_maintain(const catalog::View& view, std::vector<pg::Lock>& locks);
// Locks a view against other commits, as a rebuild requires.
void exclude_commits(const catalog::View& view);
// The same, but returns false instead of waiting, so it is safe in the middle of maintenance.
bool try_exclude_commits(const catalog::View& view);
// Locks the view's backing tables for truncation. Returns false instead of waiting.
bool try_lock_backing_tables(const catalog::View& view);
// Whether another transaction has changed the relation's row in pg_class. GRANT does so without locking the relation.
bool is_being_altered(Oid relation);
// Takes the lock under which an immediate view's label may be written. Returns false instead of waiting.
bool try_lock_label(Oid view);

}  // namespace ivm::maintain
