// The tags of the extension's own locks. They are advisory locks, and the last field of the tag says which kind.
// pg_advisory_lock() and its relatives put 1 or 2 there, so a user's locks never conflict with these.
#pragma once

#include "pg/error.hpp"

namespace ivm::pg {

inline constexpr uint16 kBuildLock = 4;     // on a view that is being built online; see catalog/twins.hpp
inline constexpr uint16 kCommitLock = 5;    // on a view; see maintain/commit_locks.cpp
inline constexpr uint16 kWorkerLock = 6;    // see worker_lock()
inline constexpr uint16 kPositionLock = 7;  // on a consumer's position in the log
inline constexpr uint16 kCreationLock = 8;  // on a range of hashes, while a group's row is created
// Key locks: one for each side of a conflict as a whole, and one for each bucket, numbered from kFirstBucketLock.
inline constexpr uint16 kFirstSideLock = 9, kSecondSideLock = 10, kFirstBucketLock = 16;

inline LOCKTAG own_lock(Oid relation, uint32 number, uint16 kind) {
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, relation, number, kind);
  return tag;
}

// The lock that allows one first worker per database. That worker holds it exclusively.
inline LOCKTAG worker_lock() { return own_lock(InvalidOid, 0, kWorkerLock); }
// The same for the extra worker of one rank, in the whole cluster.
inline LOCKTAG extra_worker_lock(int rank) {
  LOCKTAG tag = own_lock(InvalidOid, rank, kWorkerLock);
  tag.locktag_field1 = InvalidOid;
  return tag;
}

// Takes a lock that outlasts the transaction, if that needs no waiting.
inline bool try_session_lock(const LOCKTAG& tag, LOCKMODE mode) {
  return call(LockAcquire, &tag, mode, true, true) != LOCKACQUIRE_NOT_AVAIL;
}

// Whether the lock could be taken at this moment. It is not kept.
inline bool is_free(const LOCKTAG& tag, LOCKMODE mode) {
  return try_session_lock(tag, mode) && call(LockRelease, &tag, mode, true);
}

}  // namespace ivm::pg
