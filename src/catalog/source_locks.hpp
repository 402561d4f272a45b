// What a view's upkeep may open besides the tables that its query names: their partitions, and the indexes of both.
#pragma once

#include "catalog/view.hpp"
#include "pg/lock_set.hpp"

namespace ivm::catalog {

using SourceLocks = std::optional<std::vector<pg::Lock>>;
// The locks on the partitions and indexes of some tables of the view. No value if there are more than `most`.
SourceLocks source_locks(const catalog::View& view, const std::set<Oid>& tables, size_t most = SIZE_MAX);

// Remembers the answers of those two functions for one view.
class Sources {
 public:
  // Beyond this many locks it costs less to run upkeep in a subtransaction that can give way.
  static constexpr size_t kMostLocks = 128;

  const SourceLocks& locks(const catalog::View& view, const std::set<Oid>& changed);

 private:
  std::map<std::vector<Oid>, SourceLocks> known_;
  std::vector<Oid> key_;
};

}  // namespace ivm::catalog
