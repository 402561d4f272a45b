// Lists the relations that a view's maintenance may open besides the tables that its query names: their partitions, and
// the indexes of both. A commit locks them before it maintains anything.
#pragma once

#include "catalog/view.hpp"
#include "pg/lock_set.hpp"

namespace ivm::catalog {

using SourceLocks = std::optional<std::vector<pg::Lock>>;
// The locks on the partitions and indexes of the given tables of the view. Returns nothing if there are more than
// `most`.
SourceLocks source_locks(const catalog::View& view, const std::set<Oid>& tables, size_t most = SIZE_MAX);

// Caches source_locks for one view, by the set of its tables that have changed.
class Sources {
 public:
  // Above this many locks, it is cheaper not to take them in advance, and to run maintenance in a subtransaction that
  // can be rolled back if it meets a lock.
  static constexpr size_t kMostLocks = 128;

  // The locks for the tables that maintenance reads when the `changed` tables have changed.
  const SourceLocks& locks(const catalog::View& view, const std::set<Oid>& changed);

 private:
  std::map<std::vector<Oid>, SourceLocks> known_;
  std::vector<Oid> key_;
};

}  // namespace ivm::catalog
