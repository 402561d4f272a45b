#include "catalog/source_locks.hpp"

#include "pg/outline.hpp"
#include "plan/reads.hpp"

namespace ivm::catalog {

SourceLocks source_locks(const catalog::View& view, const std::set<Oid>& tables, size_t most) {
  std::vector<pg::Lock> locks;
  for (const Oid named : tables) {
    for (const Oid table : view.uses.with_children.contains(named) ? pg::with_descendants(named) : std::vector{named}) {
      if (table != named) locks.push_back(pg::Lock::on_relation(table, AccessShareLock));
      for (const pg::IndexOutline& index : pg::indexes_of(table))
        locks.push_back(pg::Lock::on_relation(index.oid, AccessShareLock));
      if (locks.size() > most) return std::nullopt;
    }
  }
  return locks;
}

const SourceLocks& Sources::locks(const catalog::View& view, const std::set<Oid>& changed) {
  constexpr size_t kMostKnown = 64;
  key_.clear();
  std::set_intersection(changed.begin(), changed.end(), view.uses.tables.begin(), view.uses.tables.end(),
                        std::back_inserter(key_));
  if (changed.contains(plan::kClockTable)) key_.push_back(plan::kClockTable);
  if (const auto known = known_.find(key_); known != known_.end()) return known->second;
  if (known_.size() == kMostKnown) known_.clear();
  SourceLocks fresh = source_locks(view, plan::tables_read(view.plan, changed), kMostLocks);
  return known_[key_] = std::move(fresh);
}

}  // namespace ivm::catalog
