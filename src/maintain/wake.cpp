#include "maintain/wake.hpp"

#include "catalog/label.hpp"
#include "catalog/outdating.hpp"
#include "catalog/registry.hpp"
#include "log/log_table.hpp"
#include "pg/locks.hpp"

namespace ivm::maintain {
namespace {

bool wake_at_commit = false;

bool time_to_check(TimestampTz& next) {
  const TimestampTz now = GetCurrentTimestamp();
  // If `next` is further ahead than that, the system clock has stepped back.
  const bool early = now < next && next - now <= kWorkerCheckInterval;
  if (early || RecoveryInProgress() || !IsUnderPostmaster || IsInParallelMode() || IsBinaryUpgrade) return false;
  next = now + kWorkerCheckInterval;
  return true;
}

}  // namespace

std::vector<log::Position> served_positions() {
  if (!log::has_log_tables()) return {};
  std::vector<log::Position> positions = log::positions_of(InvalidOid);
  std::erase_if(positions, [](const log::Position& position) {
    if (position.is_subscription()) return position.is_lost() && !position.is_mirror();
    if (!catalog::is_incremental(position.view) || !catalog::is_populated(position.view)) return true;
    return catalog::is_deferred(position.view) ? !catalog::Label::read(position.view).lag
                                               : !catalog::follows_clock(position.view);
  });
  return positions;
}

void wake_worker() {
  static TimestampTz next = 0;
  if (time_to_check(next) && pg::is_free(pg::worker_lock(), ShareLock)) launch_first_worker();
}

void wake_worker_at_commit() { wake_at_commit = true; }

void wake_worker_if_asked() {
  if (std::exchange(wake_at_commit, false)) wake_worker_if_needed();
}

void wake_worker_if_needed() {
  static TimestampTz next = 0;
  if (ActiveSnapshotSet() && time_to_check(next) && pg::is_free(pg::worker_lock(), ShareLock) &&
      !served_positions().empty())
    launch_first_worker();
}

}  // namespace ivm::maintain
