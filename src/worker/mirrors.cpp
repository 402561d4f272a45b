#include "worker/mirrors.hpp"

#include "maintain/pool.hpp"
#include "pg/catalog.hpp"
#include "pg/locks.hpp"
#include "pg/session.hpp"

namespace ivm::worker {
namespace {

// A busy lock is no failure unless it stays busy for this many attempts.
constexpr int kQuietLockTimeouts = 4;

// CREATE OR REPLACE TRIGGER can take a mirror's record away without dropping it.
void erase_if_orphaned(const log::Position& position) {
  if (!log::try_lock_position(position.view, position.name)) return;
  pg::LatestSnapshot::advance();
  const Oid table = mirror::table_of(position);
  if (!mirror::record_of(table)) mirror::erase_positions(table);
}

}  // namespace

bool MirrorKeeper::tend(std::span<const log::Position> positions, const std::function<void()>& before_batch) {
  std::map<std::string, Schedule> schedules;
  bool has_work = false;
  for (const log::Position& position : positions) {
    if (position.is_mirror())
      has_work |= tend(position, schedules[position.name] = schedules_[position.name], before_batch);
  }
  schedules_ = std::move(schedules);
  return has_work;
}

// Like a deferred view, a mirror is due once its oldest change has waited for half of the lag. A resync is due at once.
bool MirrorKeeper::tend(const log::Position& position, Schedule& schedule, const std::function<void()>& before_batch) {
  const TimestampTz now = GetCurrentTimestamp();
  // Another worker may be at it.
  if (now < schedule.check_at || !pg::is_free(log::position_lock(position.view, position.name), ShareLock))
    return false;
  const Oid table = mirror::table_of(position);
  mirror::Status status;
  int64 lag = 0;
  std::string label;
  in_transaction([&] {
    const std::optional<mirror::Record> record = mirror::record_of(table);
    if (!record) return erase_if_orphaned(position);
    lag = record->options.lag;
    label = pg::relation_label(table);
    status = mirror::status_of(position);
  });
  schedule.check_at = now + std::min(lag / 10, maintain::kSecond);
  // An error may have been stored although the batch had committed. An empty batch clears it.
  if (!status.has_work() && position.error.empty()) return false;
  if (status.must_restart) {
    change_position(position.view, position.name, mirror::restart);
    // The request may come from the command that has removed the cause of a failure.
    if (schedule.failures > 0) schedule.work_at = std::min(schedule.work_at, now + maintain::kSecond);
  }
  const TimestampTz since = status.behind_since.value_or(now - lag);
  const bool due = status.needs_resync || now >= since + lag / 2 || now + lag < since;
  if (!due || status.waits_for_view || now < schedule.work_at) return true;

  const std::optional<Failure> failure = for_position(position.view, position.name, [&] {
    before_batch();
    const std::string activity = "updating mirror " + pg::relation_sql(table);
    pg::call(pgstat_report_activity, STATE_RUNNING, activity.c_str());
    mirror::advance(position.view, table);
  });
  pg::call(pgstat_report_activity, STATE_IDLE, nullptr);
  if (!failure) {
    schedule.failures = 0;
    // Someone who keeps writing the table must not get all of the worker's time.
    const TimestampTz end = GetCurrentTimestamp();
    if (status.needs_resync) schedule.work_at = end + std::min(lag / 2, end - now);
  } else if (failure->sqlstate == mirror::kDiverged && !status.needs_resync) {
    change_position(position.view, position.name, mirror::restart);
  } else {
    note_failure(position, label, *failure, schedule);
  }
  return true;
}

void MirrorKeeper::note_failure(const log::Position& position, const std::string& label, const Failure& failure,
                                Schedule& schedule) {
  const bool busy = failure.sqlstate == ERRCODE_LOCK_NOT_AVAILABLE;
  const int64 delay = back_off(busy ? std::min(schedule.failures, 2) : schedule.failures);
  schedule.work_at = GetCurrentTimestamp() + delay;
  ++schedule.failures;
  // A lock that stays busy is reported once.
  if (busy && (schedule.failures <= kQuietLockTimeouts || failure.message == position.error)) return;
  pg::notify(LOG, failure.text_for_log(),
             "The ivm worker tries again in " + std::to_string(delay / maintain::kMillisecond) +
                 " ms to update mirror " + label + ". Correct the cause, or stop the attempts with ivm.unmirror.");
  change_position(position.view, position.name, [&](log::Position& latest) {
    latest.error = failure.message;
    // A resync that keeps failing must not make the log grow.
    if (latest.state == log::Position::State::kNew) mirror::restart(latest);
  });
}

}  // namespace ivm::worker
