// The extension's locks are advisory ones, told apart by the last field of the tag. SQL's own use 1 and 2 there.
#pragma once

#include "pg/error.hpp"

namespace ivm::pg {

inline constexpr uint16 kCommitLock = 5, kWorkerLock = 6, kPositionLock = 7, kCreationLock = 8, kFirstSideLock = 9,
                        kSecondSideLock = 10, kFirstBucketLock = 16;

inline LOCKTAG own_lock(Oid relation, uint32 number, uint16 kind) {
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, relation, number, kind);
  return tag;
}

// The worker of a database holds it exclusively.
inline LOCKTAG worker_lock() { return own_lock(InvalidOid, 0, kWorkerLock); }

inline bool try_session_lock(const LOCKTAG& tag, LOCKMODE mode) {
  return call(LockAcquire, &tag, mode, true, true) != LOCKACQUIRE_NOT_AVAIL;
}

inline bool is_free(const LOCKTAG& tag, LOCKMODE mode) {
  return try_session_lock(tag, mode) && call(LockRelease, &tag, mode, true);
}

}  // namespace ivm::pg
