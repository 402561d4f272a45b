// The background worker: one for each database that needs it, started by the sessions that write or read.
// It keeps deferred views within their lag, tells subscribers of changes, and enforces the cap on the log.
#include "catalog/registry.hpp"
#include "log/log.hpp"
#include "log/log_table.hpp"
#include "log/positions.hpp"
#include "maintain/commit.hpp"
#include "maintain/deferred.hpp"
#include "maintain/wake.hpp"
#include "monitor/counters.hpp"
#include "pg/config.hpp"
#include "worker/lock.hpp"
#include "worker/session.hpp"

extern "C" {
#include "commands/async.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
PGDLLEXPORT void ivm_worker_main(Datum database);
}

namespace ivm::worker {

namespace {

constexpr int64 kTick = 50 * maintain::kMillisecond;
constexpr int64 kSweepEvery = 2 * maintain::kSecond, kFirstBackOff = maintain::kSecond / 4,
                kLongestBackOff = 30 * maintain::kSecond;
// The worker gives its slot back when it has had no work for this long, or nothing to look after for that long.
constexpr int64 kIdleLife = 60 * maintain::kSecond, kUnneededLife = 3 * maintain::kSecond;

std::optional<TimestampTz> behind_since(Oid oid) {
  const catalog::ViewPtr view = catalog::live_view(oid);
  return view && view->deferred ? maintain::behind_since(*view) : std::nullopt;
}

class Worker {
 public:
  void run() {
    while (!database_is_wanted()) {
      const TimestampTz now = GetCurrentTimestamp();
      std::vector<log::Position> positions;
      in_transaction([&] { positions = list(); });
      for (const log::Position& position : positions)
        position.is_subscription() ? announce(position) : serve(position.view);
      if (now >= next_sweep_) sweep();
      if ((now - needed_at_ > kUnneededLife || now - worked_at_ > kIdleLife) && retire()) return;
      pause(kTick);
    }
  }

 private:
  struct Schedule {
    int64 lag = 0;
    TimestampTz look_at = 0;
    int failures = 0;
  };

  static void pause(int64 microseconds) {
    for (const TimestampTz end = GetCurrentTimestamp() + microseconds; GetCurrentTimestamp() < end;) {
      pg::call([] {
        pgstat_report_stat(false);
        WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, kTick / maintain::kMillisecond,
                  PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
        if (std::exchange(ConfigReloadPending, 0) != 0) ProcessConfigFile(PGC_SIGHUP);
      });
    }
  }

  // A writer that has just seen this worker relies on it. So give up the post, wait until no such sighting is still
  // trusted, and come back if any writer has yet to commit or has left work behind.
  bool retire() {
    release_worker_lock();
    pause(2 * maintain::kLookAgain);
    bool wanted = true;
    in_transaction([&] {
      if (log::log_tables_have_writers()) return;
      pg::LatestSnapshot::advance();
      const std::vector<log::Position> all = maintain::clients();
      wanted = std::any_of(all.begin(), all.end(), [&](const log::Position& position) {
        return position.is_subscription() ? has_news(position) : behind_since(position.view).has_value();
      });
    });
    needed_at_ = worked_at_ = GetCurrentTimestamp();
    return !wanted || !try_worker_lock();
  }

  // The subscriptions, and the views that are due.
  std::vector<log::Position> list() {
    std::vector<log::Position> due;
    std::map<Oid, Schedule> schedules;
    std::map<std::string, log::Cursor> told;
    const TimestampTz now = GetCurrentTimestamp();
    for (log::Position& position : maintain::clients()) {
      needed_at_ = now;
      if (position.is_subscription()) {
        told[position.name] = told_[position.name];
      } else {
        Schedule& schedule = schedules[position.view] = schedules_[position.view];
        schedule.lag = catalog::Label::read(position.view).lag.value_or(0);
        if (now < schedule.look_at) continue;
      }
      due.push_back(std::move(position));
    }
    schedules_ = std::move(schedules);
    told_ = std::move(told);
    // A view that has ended the last worker may end this one too, so the others go first.
    std::stable_partition(due.begin(), due.end(), [](const log::Position& position) { return position.error.empty(); });
    return due;
  }

  // A change may wait for half the lag, which leaves the other half for the work.
  void serve(Oid oid) {
    Schedule& schedule = schedules_[oid];
    const TimestampTz now = GetCurrentTimestamp();
    schedule.look_at = now + std::min(schedule.lag / 10, maintain::kSecond);
    const std::optional<Failure> failure = for_view(oid, [&] {
      const std::optional<TimestampTz> since = behind_since(oid);
      if (since) worked_at_ = now;
      if (!since || now < *since + schedule.lag / 2) return;
      const std::string activity = "ivm.refresh(" + pg::relation_sql(oid) + ")";
      pg::call(pgstat_report_activity, STATE_RUNNING, activity.c_str());
      // The owner reads the error, so one from a view beneath or above must hide what the owner may not see.
      const pg::AsRole owner(catalog::load_view(oid)->owner);
      maintain::catch_up(oid);
      maintain::maintain_before_commit();
    });
    pg::call(pgstat_report_activity, STATE_IDLE, nullptr);
    if (!failure) {
      schedule.failures = 0;
      return;
    }
    worked_at_ = GetCurrentTimestamp();
    const int64 back_off = std::min(kLongestBackOff, kFirstBackOff << std::min(schedule.failures, 10));
    schedule.look_at = worked_at_ + back_off;
    if (failure->sqlstate == ERRCODE_LOCK_NOT_AVAILABLE) return;
    ++schedule.failures;
    pg::notify(LOG, failure->message + (failure->hidden.empty() ? "" : " (" + failure->hidden + ")"),
               "The ivm worker tries again in " + std::to_string(back_off / maintain::kMillisecond) + " ms.");
    change_position(oid, "", [&](log::Position& position) { position.error = failure->message; });
  }

  // Whether there is a change that the subscriber has neither read nor been told of.
  bool has_news(const log::Position& position) {
    return log::first_unread(position.view, position.cursor) && log::first_unread(position.view, told_[position.name]);
  }

  void announce(const log::Position& position) {
    std::optional<log::Cursor> told;
    const std::optional<Failure> failure = in_transaction([&] {
      if (!has_news(position)) return;
      told = log::Cursor::now();
      pg::call(Async_Notify, log::kFeedChannel, position.name.c_str());
    });
    if (failure || !told) return;
    told_[position.name] = std::move(*told);
    worked_at_ = GetCurrentTimestamp();
  }

  // Ends the subscriptions of roles that no longer exist: DROP ROLE fires no event trigger.
  static void end_orphans() {
    for (const log::Position& position : log::positions_of(InvalidOid)) {
      if (!position.is_subscription() || pg::call(GetUserNameFromId, position.role, true) != nullptr) continue;
      if (!log::lock_position(position.view, position.name, false)) continue;
      pg::LatestSnapshot::advance();
      const std::optional<log::Position> latest = log::find_position(position.view, position.name);
      if (!latest || latest->role != position.role) continue;
      latest->erase();
      pg::call(CacheInvalidateRelcacheByRelid, position.view);
    }
  }

  // Gives up on the consumers that are further behind than the cap, and removes what nobody needs from the log.
  void sweep() {
    const TimestampTz start = GetCurrentTimestamp();
    const int64 cap = int64{pg::config().max_backlog} * 1024;
    std::vector<log::Position> behind;
    in_transaction([&] {
      if (!log::has_log_tables()) return;
      end_orphans();
      for (log::Position& position : log::positions_of(InvalidOid)) {
        if (maintain::backlog_of(position).bytes > cap) behind.push_back(std::move(position));
      }
    });
    for (const log::Position& old : behind) {
      change_position(old.view, old.name, [&](log::Position& position) {
        const log::Backlog backlog = maintain::backlog_of(position);
        if (backlog.bytes <= cap) return;
        if (!position.is_subscription() && !position.is_lost()) position.moved_at = backlog.oldest.value_or(start);
        position.state = log::Position::State::kLost;
        // A view keeps a cursor, which holds back what is logged while it is being rebuilt.
        position.cursor = log::Cursor::now();
        if (position.is_subscription()) pg::call(CacheInvalidateRelcacheByRelid, position.view);
      });
    }
    in_transaction([] {
      if (!log::has_log_tables()) return;
      for (const Oid relation : log::logged_relations()) maintain::trim_log(relation);
    });
    const TimestampTz end = GetCurrentTimestamp();
    next_sweep_ = end + std::max(kSweepEvery, 50 * (end - start));
  }

  std::map<Oid, Schedule> schedules_;
  std::map<std::string, log::Cursor> told_;
  TimestampTz needed_at_ = GetCurrentTimestamp(), worked_at_ = needed_at_, next_sweep_ = 0;
};

}  // namespace

}  // namespace ivm::worker

void ivm_worker_main(Datum database) {
  using namespace ivm;
  pqsignal(SIGTERM, die);
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  ConfigReloadPending = 1;  // the signal was ignored until now
  BackgroundWorkerUnblockSignals();
  pg::entry(worker::override_settings);
  BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid, 0);
  pg::entry([] {
    if (!worker::try_worker_lock()) return;
    worker::prepare_session();
    worker::Worker().run();
  });
}
