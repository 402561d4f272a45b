#include "worker/lock.hpp"

#include "maintain/wake.hpp"
#include "pg/config.hpp"
#include "pg/locks.hpp"

extern "C" {
#include "catalog/pg_database.h"
}

namespace ivm::worker {

// It tries several times, because a session holds the lock for an instant when it checks whether a worker is running.
bool try_worker_lock() {
  for (int attempts = 0; attempts < 20; ++attempts, pg_usleep(maintain::kMillisecond)) {
    if (pg::try_session_lock(pg::worker_lock(), ExclusiveLock)) return true;
  }
  return false;
}

std::optional<int> take_extra_rank() {
  for (int attempts = 0; attempts < 3; ++attempts, pg_usleep(maintain::kMillisecond)) {
    for (int rank = 1; rank <= pg::config().max_extra_workers; ++rank) {
      if (pg::try_session_lock(pg::extra_worker_lock(rank), ExclusiveLock)) return rank;
    }
  }
  return std::nullopt;
}

void release_worker_lock() {
  const LOCKTAG tag = pg::worker_lock();
  pg::call(LockRelease, &tag, ExclusiveLock, true);
}

bool must_leave_database() {
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
  return !pg::is_free(tag, RowExclusiveLock);
}

}  // namespace ivm::worker
