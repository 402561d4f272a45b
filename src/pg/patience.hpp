// Takes strong locks on busy relations without making their other users queue for long.
//
// A request that waits in a lock's queue holds up every later request that conflicts with it, however long its own wait
// is. So the caller first waits outside the queue for the present holders, and then joins it for a short time only.
#pragma once

#include "pg/lock_set.hpp"

namespace ivm::pg {

// Waits for the transactions that now hold a lock which conflicts with one of these. It holds up no reader or writer,
// but it ends an autovacuum of the relations.
void outwait_holders(std::span<const Lock> locks);
// The same for a transaction that others may be waiting for. It gives up, and returns false, before the server would
// look for a deadlock.
bool outwait_holders_briefly(std::span<const Lock> locks);

class Patience {
 public:
  // Takes all of the locks or none. It gives them up again unless `accept`, which runs under them, returns true. Each
  // failure allows the next attempt more time, so that transactions which always overlap cannot keep it out for ever.
  bool try_acquire(std::span<const Lock> locks, Callback<bool()> accept);
  bool try_acquire(std::span<const Lock> locks) {
    return try_acquire(locks, [] { return true; });
  }

 private:
  static constexpr int kFirstMilliseconds = 25;

  int milliseconds_ = kFirstMilliseconds;
};

// Like acquire_all, but with the two steps above.
void acquire_patiently(Callback<void(std::vector<Lock>&)> list);

}  // namespace ivm::pg
