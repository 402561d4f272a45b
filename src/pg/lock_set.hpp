// Takes several locks without holding one while waiting for another, so that the order of others does not matter.
#pragma once

#include "pg/error.hpp"

namespace ivm::pg {

struct Lock {
  LOCKTAG tag;
  LOCKMODE mode;

  static Lock on_relation(Oid relation, LOCKMODE mode);
  // Whether this transaction has the lock, in this mode or a stronger one.
  bool is_held() const;
};

// The locks last until the transaction ends, unless they are released.
class LockSet {
 public:
  // Takes the locks. If one is busy, it lets go of the others, those of earlier calls too, and waits for that one.
  void acquire(std::span<const Lock> locks);
  // Takes all of the locks or none. It waits only for a strong lock, and only for as long as a small commit takes.
  bool try_acquire(std::span<const Lock> locks);
  void release() { release_from(0); }

 private:
  void release_from(size_t first);

  std::vector<Lock> held_;
};

// Waits until each of the locks has been free, and keeps none. Returns whether one of them was busy.
bool wait_until_free(std::span<const Lock> locks);

}  // namespace ivm::pg
