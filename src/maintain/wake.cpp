#include "maintain/wake.hpp"

#include "catalog/label.hpp"
#include "catalog/outdating.hpp"
#include "catalog/registry.hpp"
#include "log/log_table.hpp"
#include "monitor/counters.hpp"
#include "pg/locks.hpp"

extern "C" {
#include "postmaster/bgworker.h"
}

namespace ivm::maintain {
namespace {

constexpr int64 kLaunchInterval = 500 * kMillisecond;

bool wake_at_commit = false;

bool time_to_check(TimestampTz& next) {
  const TimestampTz now = GetCurrentTimestamp();
  // If `next` is further ahead than that, the system clock has stepped back.
  const bool early = now < next && next - now <= kWorkerCheckInterval;
  if (early || RecoveryInProgress() || !IsUnderPostmaster || IsInParallelMode() || IsBinaryUpgrade) return false;
  next = now + kWorkerCheckInterval;
  return true;
}

void launch() {
  if (!monitor::claim_launch(kLaunchInterval)) return;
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
    pg::notify(
        LOG,
        "could not start the ivm worker, which keeps deferred views within their lag, and moves the clocks of views",
        "Raise max_worker_processes. Until then, call ivm.refresh() to bring a view up to date.");
  }
}

}  // namespace

std::vector<log::Position> served_positions() {
  if (!log::has_log_tables()) return {};
  std::vector<log::Position> positions = log::positions_of(InvalidOid);
  std::erase_if(positions, [](const log::Position& position) {
    if (position.is_subscription()) return position.is_lost();
    if (!catalog::is_incremental(position.view) || !catalog::is_populated(position.view)) return true;
    return catalog::is_deferred(position.view) ? !catalog::Label::read(position.view).lag
                                               : !catalog::follows_clock(position.view);
  });
  return positions;
}

void wake_worker() {
  static TimestampTz next = 0;
  if (time_to_check(next) && pg::is_free(pg::worker_lock(), ShareLock)) launch();
}

void wake_worker_at_commit() { wake_at_commit = true; }

void wake_worker_if_asked() {
  if (std::exchange(wake_at_commit, false)) wake_worker_if_needed();
}

void wake_worker_if_needed() {
  static TimestampTz next = 0;
  if (ActiveSnapshotSet() && time_to_check(next) && pg::is_free(pg::worker_lock(), ShareLock) &&
      !served_positions().empty())
    launch();
}

}  // namespace ivm::maintain
