#include "pg/lock_set.hpp"

#include "pg/compat.hpp"

namespace ivm::pg {
namespace {

// Two transactions could back off for each other for ever. After this many rounds we wait while holding our locks, and
// leave any deadlock to the server's detector.
constexpr int kMostRounds = 200;

bool is_on_relation(const Lock& lock) { return lock.tag.locktag_type == LOCKTAG_RELATION; }

// After taking a lock we must process the cache invalidations that its last holder sent. The server's functions for
// relation locks do that themselves.
bool take_if_free(const Lock& lock) {
  if (is_on_relation(lock)) return call(ConditionalLockRelationOid, lock.tag.locktag_field2, lock.mode);
  if (call(LockAcquire, &lock.tag, lock.mode, false, true) == LOCKACQUIRE_NOT_AVAIL) return false;
  call(AcceptInvalidationMessages);
  return true;
}

void release_lock(const Lock& lock) { call(LockRelease, &lock.tag, lock.mode, false); }

// Tries to take a lock without joining its queue. A mode that conflicts with writers is polled for 10 ms, because on a
// busy table it is free only for moments.
bool take_by_polling(const Lock& lock) {
  constexpr int kPolls = 20, kPollMicroseconds = 500;
  for (int polls = lock.mode > RowExclusiveLock ? kPolls : 0; !take_if_free(lock); --polls) {
    if (polls == 0) return false;
    pg_usleep(kPollMicroseconds);
  }
  return true;
}

// Whether the lock is busy only because of its queue, on an object that we have locked already. The transactions in the
// queue wait for us anyway, so backing off would not help. The server lets us go ahead of them, but only if our request
// is one that may wait.
bool can_pass_queue(const Lock& lock) {
  if (!holds_lock(&lock.tag, AccessShareLock)) return false;
  int holders = 0;
  call(GetLockConflicts, &lock.tag, lock.mode, &holders);
  return holders == 0;
}

}  // namespace

Lock Lock::on_relation(Oid relation, LOCKMODE mode) {
  Lock lock{{}, mode};
  SET_LOCKTAG_RELATION(lock.tag, MyDatabaseId, relation);
  return lock;
}

bool Lock::is_held() const { return holds_lock(&tag, mode); }

void Lock::take() const {
  if (is_on_relation(*this)) return call(LockRelationOid, tag.locktag_field2, mode);
  call(LockAcquire, &tag, mode, false, false);
  call(AcceptInvalidationMessages);
}

void LockSet::acquire(std::span<const Lock> locks) {
  size_t next = held_.size();
  held_.insert(held_.end(), locks.begin(), locks.end());
  for (int round = 0; next < held_.size(); ++next) {
    if (take_by_polling(held_[next])) continue;
    const auto busy = held_.begin() + static_cast<ptrdiff_t>(next);
    if (++round < kMostRounds && !can_pass_queue(*busy)) {
      next = 0;
      std::for_each(held_.begin(), busy, release_lock);
      std::rotate(held_.begin(), busy, busy + 1);
      check_interrupts();
    }
    held_[next].take();
  }
}

bool LockSet::try_acquire(std::span<const Lock> locks) {
  const size_t first = held_.size();
  for (const Lock& lock : locks) {
    if (!take_by_polling(lock)) return release_from(first), false;
    held_.push_back(lock);
  }
  return true;
}

void LockSet::release_from(size_t first) {
  for (; held_.size() > first; held_.pop_back()) release_lock(held_.back());
}

void acquire_all(Callback<void(std::vector<Lock>&)> list) {
  for (LockSet held;;) {
    std::vector<Lock> locks;
    list(locks);
    std::erase_if(locks, std::mem_fn(&Lock::is_held));
    if (locks.empty()) return;
    held.acquire(locks);
  }
}

bool wait_until_free(std::span<const Lock> locks) {
  bool waited = false;
  for (const Lock& lock : locks) {
    if (!take_if_free(lock)) {
      lock.take();
      waited = true;
    }
    release_lock(lock);
  }
  return waited;
}

}  // namespace ivm::pg
