// The locks on relations that a commit needs, all taken before it maintains any view.
//
// Upkeep holds gates and groups, which other commits wait for. One of those may be the commit of a transaction that
// has locked a table, so upkeep must never wait for a table. It also can trust what it has cached about a view only
// once it has locked the view and its backing tables.
#pragma once

#include "catalog/view.hpp"
#include "pg/lock_set.hpp"

namespace ivm::maintain {

// Views in the order in which they are maintained: by depth, then OID.
using Views = std::map<std::pair<int, Oid>, catalog::ViewPtr>;

class CommitLocks {
 public:
  // Locks the immediate views that this transaction's changes reach.
  // The deferred views in `catching_up` are yet to change, perhaps several times. The views above them are then
  // maintained out of order, so other commits are kept away from those.
  explicit CommitLocks(const std::set<Oid>& catching_up = {});

  const Views& views() const { return views_; }
  // Locks the partitions and indexes that upkeep may read, unless one of them is busy or there are too many.
  bool try_lock_sources();
  // Releases all locks, and waits for those partitions and indexes. Returns whether one of them was busy.
  bool release_and_wait();

 private:
  void find_views(const std::set<Oid>& catching_up);
  std::vector<pg::Lock> locks_needed(const std::set<Oid>& catching_up) const;
  bool is_covered_by_write(const pg::Lock& lock) const;
  std::set<Oid> tables_read_by(const catalog::View& view) const;

  Views views_;
  std::set<Oid> changed_;  // with the views that may change
  pg::LockSet locks_;
};

// Adds the locks that every run of a view's program needs: on its tables, itself and its backing tables.
void add_locks_to_maintain(const catalog::View& view, std::vector<pg::Lock>& locks);
// Keeps the other commits away from a view, as a rebuild must.
void exclude_commits(const catalog::View& view);
// The same, unless that takes a wait. So it is safe in the middle of upkeep.
bool try_exclude_commits(const catalog::View& view);
// Locks the view's backing tables for truncation, unless that takes a wait.
bool try_lock_backing_tables(const catalog::View& view);
// Locks the label of an immediate view, unless that takes a wait.
bool try_lock_label(Oid view);

}  // namespace ivm::maintain
