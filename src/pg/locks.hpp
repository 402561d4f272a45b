// The extension's locks are advisory ones, told apart by the last field of the tag. SQL's own use 1 and 2 there.
#pragma once

#include "pg/server.hpp"

namespace ivm::pg {

inline constexpr uint16 kCommitLock = 5, kWorkerLock = 6, kPositionLock = 7, kCreationLock = 8, kFirstSideLock = 9,
                        kSecondSideLock = 10, kFirstBucketLock = 16;

inline LOCKTAG own_lock(Oid relation, uint32 number, uint16 kind) {
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, relation, number, kind);
  return tag;
}

}  // namespace ivm::pg
