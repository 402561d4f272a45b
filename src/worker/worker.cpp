// The background workers. Each database that needs one has a first worker, started by a session that writes or reads.
// It keeps deferred views and mirrors within their lag, moves the clocks of views, notifies subscribers, settles
// deposits, and enforces ivm.max_backlog. An extra worker (maintain/pool.hpp) stands in for it during a long batch.
#include "catalog/registry.hpp"
#include "log/log.hpp"
#include "log/log_table.hpp"
#include "log/positions.hpp"
#include "maintain/commit.hpp"
#include "maintain/deferred.hpp"
#include "maintain/ticks.hpp"
#include "maintain/wake.hpp"
#include "pg/config.hpp"
#include "pg/locks.hpp"
#include "worker/escrows.hpp"
#include "worker/lock.hpp"
#include "worker/log_cleanup.hpp"
#include "worker/mirrors.hpp"
#include "worker/session.hpp"
#include "worker/ticks.hpp"

extern "C" {
#include "commands/async.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
PGDLLEXPORT void ivm_worker_main(Datum database);
PGDLLEXPORT void ivm_extra_worker_main(Datum database);
}

namespace ivm::worker {

namespace {

constexpr int64 kPollEvery = 50 * maintain::kMillisecond;
// The shortest time between two looks at an immediate view's clock.
constexpr int64 kTickEvery = 100 * maintain::kMillisecond;
constexpr int64 kCleanupEvery = 2 * maintain::kSecond;
// The worker exits, which frees its slot, after kIdleLife without any work, or after kUnneededLife without any
// subscription or view with a lag.
constexpr int64 kIdleLife = 60 * maintain::kSecond, kUnneededLife = 3 * maintain::kSecond;

std::optional<TimestampTz> behind_since(Oid oid) {
  const catalog::ViewPtr view = catalog::live_view(oid);
  return view && view->deferred ? maintain::behind_since(*view) : std::nullopt;
}

// The views whose clocks the worker moves when it maintains this one: itself, and the deferred views that a deferred
// one takes along.
std::vector<catalog::ViewPtr> clocks_to_move(Oid oid) {
  std::vector<catalog::ViewPtr> result;
  std::set<Oid> seen{oid};
  for (std::vector pending{oid}; !pending.empty();) {
    const catalog::ViewPtr view = catalog::live_view(pending.back());
    pending.pop_back();
    if (!view || (view->oid != oid && !view->deferred)) continue;
    if (maintain::has_clock(*view)) result.push_back(view);
    for (const Oid table : view->uses.tables) {
      if (view->deferred && seen.insert(table).second) pending.push_back(table);
    }
  }
  return result;
}

class Worker {
 public:
  explicit Worker(int rank) : rank_(rank) {}

  void run_as_first() {
    while (!must_leave_database()) {
      const TimestampTz now = serve_due();
      if (now >= next_cleanup_) {
        const TimestampTz start = GetCurrentTimestamp();
        clean_up_log();
        const TimestampTz end = GetCurrentTimestamp();
        next_cleanup_ = end + std::max(kCleanupEvery, 50 * (end - start));
      }
      maintain::launch_waiting_workers();
      if ((now - needed_at_ > kUnneededLife || now - worked_at_ > kIdleLife) && try_to_exit()) return;
      pause(kPollEvery);
    }
  }

  // It works only while every worker of a lower rank is busy. It stays while it is the one spare that a batch may need.
  void run_as_extra() {
    for (TimestampTz useful_at = GetCurrentTimestamp();
         !must_leave_database() && rank_ <= pg::config().max_extra_workers && !maintain::is_process_wanted();
         pause(kPollEvery)) {
      const std::vector<int> others = maintain::free_workers_besides(rank_);
      const auto lower = std::ranges::count_if(others, [&](int other) { return other < rank_; });
      const bool has_first = !pg::is_free(pg::worker_lock(), ShareLock);
      if (lower == 0 && has_first) serve_due();
      const TimestampTz now = GetCurrentTimestamp();
      if (has_first && (lower == 0 || (lower == 1 && maintain::was_spare_wanted_within(2 * kPollEvery))))
        useful_at = now;
      if (std::abs(now - useful_at) < kUnneededLife) continue;
      // A worker may have counted on this one just before its heartbeat was withdrawn.
      maintain::beat(rank_, false);
      if (lower > 1 || !maintain::was_spare_wanted_within(2 * kPollEvery)) return;
    }
    maintain::beat(rank_, false);
  }

 private:
  struct Schedule {
    int64 lag = 0;
    TimestampTz check_at = 0;
    TimestampTz check_clock_at = 0;
    int64 clock_rest = 0;  // the last result of TickThrottle::rest
    TickPatience patience;
    int failures = 0;
  };

  // Does all that is due. Returns when it started.
  TimestampTz serve_due() {
    const TimestampTz now = GetCurrentTimestamp();
    // Every schedule is void if the system clock has stepped back.
    if (now < std::exchange(polled_at_, now)) {
      schedules_.clear();
      mirrors_.forget_schedules();
      needed_at_ = worked_at_ = next_cleanup_ = now;
    }
    maintain::beat(rank_);
    std::vector<log::Position> positions;
    in_transaction([&] { positions = due_positions(); });
    for (const log::Position& position : positions)
      position.is_subscription() ? notify_subscriber(position) : maintain_view(position.view);
    if (mirrors_.tend(positions, [&] { ensure_spare(); })) worked_at_ = now;
    if (escrows_.tend()) needed_at_ = worked_at_ = now;
    return now;
  }

  // Called before a batch, which would hold up any other view or subscription.
  void ensure_spare() const {
    if (schedules_.size() + notified_.size() > 1) maintain::ensure_spare_worker(rank_);
  }

  void pause(int64 microseconds) const {
    const TimestampTz start = GetCurrentTimestamp();
    for (TimestampTz now = start; now >= start && now < start + microseconds; now = GetCurrentTimestamp()) {
      maintain::beat(rank_);
      pg::call([] {
        pgstat_report_stat(false);
        WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, kPollEvery / maintain::kMillisecond,
                  PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
        if (std::exchange(ConfigReloadPending, 0) != 0) ProcessConfigFile(PGC_SIGHUP);
      });
    }
  }

  // Returns whether the worker may exit. A writer that has seen the worker running assumes for a short time that it
  // still is, and starts no other. So this releases the worker lock and waits until that time has passed. If a writer
  // has yet to commit, or has left work behind, it takes the lock again and stays.
  bool try_to_exit() {
    release_worker_lock();
    pause(2 * maintain::kWorkerCheckInterval);
    bool needed = true;
    in_transaction([&] {
      if (log::log_tables_have_writers()) return;
      pg::LatestSnapshot::advance();
      const std::vector<log::Position> all = maintain::served_positions();
      needed = std::any_of(all.begin(), all.end(), [&](const log::Position& position) {
        if (position.is_mirror()) return mirror::status_of(position).has_work();
        if (position.is_subscription()) return needs_notification(position);
        return behind_since(position.view) || !clocks_to_move(position.view).empty();
      });
    });
    needed_at_ = worked_at_ = GetCurrentTimestamp();
    return !needed || !try_worker_lock();
  }

  // Returns the subscriptions, and the views that are due to be checked. It also forgets the state of those that are
  // gone.
  std::vector<log::Position> due_positions() {
    std::vector<log::Position> due;
    std::map<Oid, Schedule> schedules;
    std::map<std::string, log::Cursor> notified;
    const TimestampTz now = GetCurrentTimestamp();
    for (log::Position& position : maintain::served_positions()) {
      needed_at_ = now;
      if (position.is_subscription()) {
        notified[position.name] = notified_[position.name];
      } else {
        Schedule& schedule = schedules[position.view] = schedules_[position.view];
        const int64 lag = catalog::Label::read(position.view).lag.value_or(0);
        if (std::exchange(schedule.lag, lag) != lag) schedule.check_clock_at = 0;
        if (now < schedule.check_at) continue;
      }
      due.push_back(std::move(position));
    }
    schedules_ = std::move(schedules);
    notified_ = std::move(notified);
    // A view whose maintenance killed the last worker may kill this one too, so views without an error go first.
    std::stable_partition(due.begin(), due.end(), [](const log::Position& position) { return position.error.empty(); });
    return due;
  }

  // No value if the view has no clock to move.
  std::optional<TickPlan> plan_ticks(Oid oid) {
    std::optional<TickPlan> all;
    for (const catalog::ViewPtr& view : clocks_to_move(oid)) {
      const pg::AsRole owner(view->owner);
      const TickPlan own = plan_tick(*view);
      all = {own.due || (all && all->due), own.crossing_rows + (all ? all->crossing_rows : 0)};
      worked_at_ = GetCurrentTimestamp();
    }
    return all;
  }

  // One slow tick, such as the first, which plans its queries, says little about the next. So the rest that it earns is
  // cut short, unless the tick before was slow too. A lag that the owner has chosen is kept at any cost.
  static void schedule_next_tick(Schedule& schedule, bool deferred, int64 rest) {
    const int64 earned = std::min(rest, std::exchange(schedule.clock_rest, rest) + maintain::kSecond / 2);
    const bool chosen = deferred && schedule.lag != catalog::Label().lag;
    const int64 least = deferred ? schedule.lag / 2 : kTickEvery;
    schedule.check_clock_at = GetCurrentTimestamp() + (chosen ? least : std::max(least, earned));
    if (!deferred) schedule.check_at = schedule.check_clock_at;
  }

  // Catches a deferred view up once its oldest change has waited for half of the lag, which leaves the other half for
  // the work. It also ticks a view that is due. After a failure it backs off exponentially.
  void maintain_view(Oid oid) {
    Schedule& schedule = schedules_[oid];
    const TimestampTz now = GetCurrentTimestamp();
    schedule.check_at = now + std::min(schedule.lag / 10, maintain::kSecond);
    // Another worker, or ivm.refresh, is catching it up.
    if (!pg::is_free(log::position_lock(oid, ""), ShareLock)) return;
    std::string label = "the view";
    const TickThrottle throttle;
    std::optional<TickPlan> tick;
    bool deferred = true;
    const std::optional<Failure> failure = for_position(oid, "", [&] {
      if (const char* name = pg::call(get_rel_name, oid)) label = std::string("\"") + name + "\"";
      deferred = catalog::is_deferred(oid);
      const std::optional<TimestampTz> since = behind_since(oid);
      if (since) worked_at_ = now;
      const bool behind = since && (now >= *since + schedule.lag / 2 || now + schedule.lag < *since);
      if (!behind && now >= schedule.check_clock_at) tick = plan_ticks(oid);
      if (!behind && !(tick && tick->due)) return;
      ensure_spare();
      const std::string activity = "ivm.refresh(" + pg::relation_sql(oid) + ")";
      pg::call(pgstat_report_activity, STATE_RUNNING, activity.c_str());
      if (!deferred) schedule.patience.apply();
      // Run as the owner, who can read the stored error. An error from a view beneath or above then hides what this
      // owner may not see.
      const catalog::ViewPtr view = catalog::load_view(oid);
      const pg::AsRole owner(view->owner);
      std::optional<maintain::OnlyLoggedChanges> no_ticks;
      if (behind && last_ticks_.explain_backlog_of(*view)) no_ticks.emplace();
      deferred ? maintain::catch_up(oid) : request_tick(*view);
      maintain::maintain_before_commit();
      if (!no_ticks) last_ticks_.note(*view);
    });
    if (tick)
      schedule_next_tick(schedule, deferred, throttle.rest(tick->crossing_rows, deferred ? 0 : maintain::kSecond));
    pg::call(pgstat_report_activity, STATE_IDLE, nullptr);
    if (!failure) {
      schedule.failures = 0;
      if (tick && tick->due) schedule.patience.note_success();
      return;
    }
    worked_at_ = GetCurrentTimestamp();
    const int64 delay = back_off(schedule.failures);
    schedule.check_at = worked_at_ + delay;
    if (failure->sqlstate == ERRCODE_LOCK_NOT_AVAILABLE) {
      if (!deferred) schedule.check_at = schedule.check_clock_at = worked_at_ + schedule.patience.note_timeout();
      return;
    }
    ++schedule.failures;
    pg::notify(LOG, failure->text_for_log(),
               "The ivm worker tries again in " + std::to_string(delay / maintain::kMillisecond) + " ms to maintain " +
                   label + ". Correct the cause" +
                   (deferred ? ", or stop the attempts by passing NULL to ivm.set_lag." : "."));
    if (deferred) change_position(oid, "", [&](log::Position& position) { position.error = failure->message; });
  }

  // Whether there is a change that the subscriber has neither read nor been notified of.
  bool needs_notification(const log::Position& position) {
    return !position.is_internal() && log::first_unread(position.view, position.cursor) &&
           log::first_unread(position.view, notified_[position.name]);
  }

  void notify_subscriber(const log::Position& position) {
    if (position.is_internal()) return;
    std::optional<log::Cursor> notified;
    const std::optional<Failure> failure = in_transaction([&] {
      if (!needs_notification(position)) return;
      notified = log::Cursor::now();
      pg::call(Async_Notify, log::kFeedChannel, position.name.c_str());
    });
    if (failure || !notified) return;
    notified_[position.name] = std::move(*notified);
    worked_at_ = GetCurrentTimestamp();
  }

  const int rank_;
  std::map<Oid, Schedule> schedules_;
  LastTicks last_ticks_;
  EscrowKeeper escrows_;
  MirrorKeeper mirrors_;
  std::map<std::string, log::Cursor> notified_;  // how far each subscriber has been notified
  TimestampTz needed_at_ = GetCurrentTimestamp(), worked_at_ = needed_at_, polled_at_ = needed_at_, next_cleanup_ = 0;
};

void connect_to(Datum database) {
  pqsignal(SIGTERM, die);
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  ConfigReloadPending = 1;  // the signal was ignored until now
  BackgroundWorkerUnblockSignals();
  pg::entry(override_settings);
  BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid, 0);
}

}  // namespace

}  // namespace ivm::worker

void ivm_worker_main(Datum database) {
  using namespace ivm;
  worker::connect_to(database);
  pg::entry([] {
    if (!worker::try_worker_lock()) return;
    worker::prepare_session();
    worker::Worker(maintain::kFirstWorker).run_as_first();
  });
}

void ivm_extra_worker_main(Datum database) {
  using namespace ivm;
  worker::connect_to(database);
  pg::entry([] {
    const std::optional<int> rank = worker::take_extra_rank();
    if (!rank) return;
    worker::prepare_session();
    worker::Worker(*rank).run_as_extra();
  });
}
