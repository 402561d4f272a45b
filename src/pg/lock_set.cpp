#include "pg/lock_set.hpp"

#include "pg/compat.hpp"

namespace ivm::pg {
namespace {

// Two transactions could give way to each other for ever. After this many rounds the server's detector decides.
constexpr int kMostRounds = 200;

bool is_on_relation(const Lock& lock) { return lock.tag.locktag_type == LOCKTAG_RELATION; }

// The functions for relations also read the invalidations that the last holder has sent.
bool take_if_free(const Lock& lock) {
  if (is_on_relation(lock)) return call(ConditionalLockRelationOid, lock.tag.locktag_field2, lock.mode);
  if (call(LockAcquire, &lock.tag, lock.mode, false, true) == LOCKACQUIRE_NOT_AVAIL) return false;
  call(AcceptInvalidationMessages);
  return true;
}

void take(const Lock& lock) {
  if (is_on_relation(lock)) return call(LockRelationOid, lock.tag.locktag_field2, lock.mode);
  call(LockAcquire, &lock.tag, lock.mode, false, false);
  call(AcceptInvalidationMessages);
}

void let_go(const Lock& lock) { call(LockRelease, &lock.tag, lock.mode, false); }

// Under a stream of writers a strong lock is free only for moments.
bool take_soon(const Lock& lock) {
  constexpr int kPolls = 20, kPollMicroseconds = 500;
  for (int polls = lock.mode > RowExclusiveLock ? kPolls : 0; !take_if_free(lock); --polls) {
    if (polls == 0) return false;
    pg_usleep(kPollMicroseconds);
  }
  return true;
}

// Whoever queues for a relation that we have read waits for us anyway. Only a request that may wait passes it.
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

void LockSet::acquire(std::span<const Lock> locks) {
  size_t next = held_.size();
  held_.insert(held_.end(), locks.begin(), locks.end());
  for (int round = 0; next < held_.size(); ++next) {
    if (take_soon(held_[next])) continue;
    const auto busy = held_.begin() + static_cast<ptrdiff_t>(next);
    if (++round < kMostRounds && !can_pass_queue(*busy)) {
      next = 0;
      std::for_each(held_.begin(), busy, let_go);
      std::rotate(held_.begin(), busy, busy + 1);
      check_interrupts();
    }
    take(held_[next]);
  }
}

bool LockSet::try_acquire(std::span<const Lock> locks) {
  const size_t first = held_.size();
  for (const Lock& lock : locks) {
    if (!take_soon(lock)) return release_from(first), false;
    held_.push_back(lock);
  }
  return true;
}

void LockSet::release_from(size_t first) {
  for (; held_.size() > first; held_.pop_back()) let_go(held_.back());
}

bool wait_until_free(std::span<const Lock> locks) {
  bool waited = false;
  for (const Lock& lock : locks) {
    if (!take_if_free(lock)) {
      take(lock);
      waited = true;
    }
    let_go(lock);
  }
  return waited;
}

}  // namespace ivm::pg
