// Takes several locks without holding one while it waits for another. That avoids deadlocks, whatever the order in
// which other transactions take the same locks.
#pragma once

#include "pg/callback.hpp"
#include "pg/error.hpp"

namespace ivm::pg {

struct Lock {
  LOCKTAG tag;
  LOCKMODE mode;

  static Lock on_relation(Oid relation, LOCKMODE mode);
  // Whether this transaction has the lock, in this mode or a stronger one.
  bool is_held() const;
  // Waits for it in its queue.
  void take() const;
};

// Adds a lock on each of the relations to a list.
void add_locks_on(const auto& relations, LOCKMODE mode, std::vector<Lock>& locks) {
  for (const Oid relation : relations) locks.push_back(Lock::on_relation(relation, mode));
}

// The locks last until the transaction ends, unless they are released.
class LockSet {
 public:
  // Takes the locks. If one is busy, it releases the others, including those of earlier calls, waits for that one, and
  // then takes the others again.
  void acquire(std::span<const Lock> locks);
  // Takes all of the locks or none. It waits only for a mode stronger than ROW EXCLUSIVE, and only for about as long
  // as a small commit takes.
  bool try_acquire(std::span<const Lock> locks);
  void release() { release_from(0); }

 private:
  void release_from(size_t first);

  std::vector<Lock> held_;
};

// Takes the locks that `list` adds to its argument, as one LockSet. Waiting may let through a change that calls for
// other locks, so it asks again until all are held.
void acquire_all(Callback<void(std::vector<Lock>&)> list);

// Takes and releases each of the locks in turn, waiting if it has to. Returns whether one of them was busy.
bool wait_until_free(std::span<const Lock> locks);

}  // namespace ivm::pg
