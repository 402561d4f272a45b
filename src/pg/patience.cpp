#include "pg/patience.hpp"

#include "pg/session.hpp"
#include "pg/subtransaction.hpp"

namespace ivm::pg {
namespace {

// Returns false, with `work` undone, if it has failed for want of a lock.
bool without_timeout(Callback<void()> work) {
  ErrorData* error = in_subtransaction(Outcome::kKeep, work);
  if (error == nullptr) return true;
  if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE) throw Error{error};
  call(FreeErrorData, error);
  return false;
}

}  // namespace

// A catalog snapshot would hold back vacuum, and make CREATE INDEX CONCURRENTLY wait for this transaction in turn.
void outwait_holders(std::span<const Lock> locks) {
  // Autovacuum gives way only to a request in the queue. A request for its own mode holds up no reader or writer.
  for (const Lock& lock : locks) {
    if (lock.tag.locktag_type != LOCKTAG_RELATION || !DoLockModesConflict(lock.mode, ShareUpdateExclusiveLock))
      continue;
    call(InvalidateCatalogSnapshot);
    wait_until_free(std::array{Lock{lock.tag, ShareUpdateExclusiveLock}});
  }
  call(InvalidateCatalogSnapshot);
  for (const Lock& lock : locks) call(WaitForLockers, lock.tag, lock.mode, false);
  call(AcceptInvalidationMessages);
}

bool outwait_holders_briefly(std::span<const Lock> locks) {
  return without_timeout([&] {
    const Override<int> timeout(LockTimeout, std::max(DeadlockTimeout / 4, 1));
    outwait_holders(locks);
    check_interrupts();
  });
}

bool Patience::try_acquire(std::span<const Lock> locks, Callback<bool()> accept) {
  const TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds_);
  bool locked = false;
  const bool kept = without_timeout([&] {
    for (const Lock& lock : locks) {
      const auto left = static_cast<int>(TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline));
      const Override<int> timeout(LockTimeout, std::max(left, 1));
      lock.take();
      // The timeout may have fired just as the lock was granted.
      check_interrupts();
    }
    locked = true;
    if (!accept()) raise(ERRCODE_LOCK_NOT_AVAILABLE, "the locks are given up");
  });
  if (kept) return true;
  // Those who have just queued get at least as much time to themselves.
  pg_usleep(1000L * milliseconds_);
  check_interrupts();
  // A wait that reached deadlock_timeout could make the server end another transaction for the sake of this one.
  if (!locked) milliseconds_ = std::max(kFirstMilliseconds, std::min(milliseconds_ * 5 / 4, DeadlockTimeout / 2));
  return false;
}

void acquire_patiently(Callback<void(std::vector<Lock>&)> list) {
  const auto needed = [&] {
    const TransientLocks transient;
    std::vector<Lock> locks;
    list(locks);
    return locks;
  };
  const auto are_held = [&] { return std::ranges::all_of(needed(), std::mem_fn(&Lock::is_held)); };
  for (Patience patience; !are_held();) {
    const std::vector<Lock> locks = needed();
    outwait_holders(locks);
    patience.try_acquire(locks, are_held);
  }
}

}  // namespace ivm::pg
