#include "maintain/worker_post.hpp"

#include "catalog/label.hpp"
#include "catalog/registry.hpp"
#include "log/ledger.hpp"
#include "maintain/counters.hpp"
#include "maintain/worker.hpp"
#include "pg/locks.hpp"

extern "C" {
#include "catalog/pg_database.h"
#include "postmaster/bgworker.h"
}

namespace ivm::maintain {
namespace {

constexpr int64 kLaunchAgain = 500 * kMillisecond;

bool try_session_lock(const LOCKTAG& tag, LOCKMODE mode) {
  return pg::call(LockAcquire, &tag, mode, true, true) != LOCKACQUIRE_NOT_AVAIL;
}

bool is_free(const LOCKTAG& tag, LOCKMODE mode) {
  return try_session_lock(tag, mode) && pg::call(LockRelease, &tag, mode, true);
}

LOCKTAG worker_lock() { return pg::own_lock(InvalidOid, 0, pg::kWorkerLock); }

bool time_to_look(TimestampTz& next) {
  const TimestampTz now = GetCurrentTimestamp();
  if (now < next || RecoveryInProgress() || !IsUnderPostmaster || IsInParallelMode() || IsBinaryUpgrade) return false;
  next = now + kLookAgain;
  return true;
}

void launch() {
  if (!claim_launch(kLaunchAgain)) return;
  BackgroundWorker worker{};
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
  worker.bgw_restart_time = BGW_NEVER_RESTART;
  worker.bgw_main_arg = ObjectIdGetDatum(MyDatabaseId);
  strlcpy(worker.bgw_name, "ivm worker", sizeof worker.bgw_name);
  strlcpy(worker.bgw_type, "ivm worker", sizeof worker.bgw_type);
  strlcpy(worker.bgw_library_name, "ivm", sizeof worker.bgw_library_name);
  strlcpy(worker.bgw_function_name, "ivm_worker_main", sizeof worker.bgw_function_name);
  if (!pg::call(RegisterDynamicBackgroundWorker, &worker, nullptr)) {
    pg::notify(LOG, "could not start the ivm worker", "Raise max_worker_processes.");
  }
}

}  // namespace

// Sessions hold the lock for an instant when they look for a worker.
bool become_the_worker() {
  for (int attempts = 0; attempts < 20; ++attempts, pg_usleep(kMillisecond)) {
    if (try_session_lock(worker_lock(), ExclusiveLock)) return true;
  }
  return false;
}

void leave_the_post() {
  const LOCKTAG tag = worker_lock();
  pg::call(LockRelease, &tag, ExclusiveLock, true);
}

bool database_is_wanted() {
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
  return !is_free(tag, RowExclusiveLock);
}

std::vector<log::Position> clients() {
  if (!log::has_ledgers()) return {};
  std::vector<log::Position> positions = log::positions_of(InvalidOid);
  std::erase_if(positions, [](const log::Position& position) {
    if (position.is_subscription()) return position.is_lost();
    return !catalog::is_deferred(position.view) || !catalog::is_populated(position.view) ||
           !catalog::Label::read(position.view).lag;
  });
  return positions;
}

void wake_worker() {
  static TimestampTz next = 0;
  if (time_to_look(next) && is_free(worker_lock(), ShareLock)) launch();
}

void wake_worker_if_needed() {
  static TimestampTz next = 0;
  if (ActiveSnapshotSet() && time_to_look(next) && is_free(worker_lock(), ShareLock) && !clients().empty()) launch();
}

}  // namespace ivm::maintain
