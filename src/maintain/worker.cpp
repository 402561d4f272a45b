#include "maintain/worker.hpp"

#include "catalog/registry.hpp"
#include "log/ledger.hpp"
#include "log/log.hpp"
#include "log/positions.hpp"
#include "maintain/counters.hpp"
#include "maintain/deferred.hpp"
#include "pg/locks.hpp"

extern "C" {
#include "catalog/pg_database.h"
#include "commands/async.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
PGDLLEXPORT void ivm_worker_main(Datum database);
}

namespace ivm::maintain {

int max_backlog = 0;

namespace {

constexpr int64 kMillisecond = 1000, kSecond = 1000 * kMillisecond;
constexpr int64 kTick = 50 * kMillisecond, kLookAgain = 100 * kMillisecond, kLaunchAgain = 500 * kMillisecond;
constexpr int64 kSweepEvery = 2 * kSecond, kLongestBackOff = 30 * kSecond;
// The worker gives its slot back when it has had no work for this long, or nothing to look after for that long.
constexpr int64 kIdleLife = 60 * kSecond, kUnneededLife = 3 * kSecond;

bool try_session_lock(const LOCKTAG& tag, LOCKMODE mode) {
  return pg::call(LockAcquire, &tag, mode, true, true) != LOCKACQUIRE_NOT_AVAIL;
}

bool is_free(const LOCKTAG& tag, LOCKMODE mode) {
  return try_session_lock(tag, mode) && pg::call(LockRelease, &tag, mode, true);
}

LOCKTAG worker_lock() { return pg::own_lock(InvalidOid, 0, pg::kWorkerLock); }

bool time_to_look() {
  static TimestampTz next = 0;
  const TimestampTz now = GetCurrentTimestamp();
  if (now < next || RecoveryInProgress() || !IsUnderPostmaster || IsInParallelMode() || IsBinaryUpgrade) return false;
  next = now + kLookAgain;
  return true;
}

void launch() {
  if (!is_free(worker_lock(), ShareLock) || !claim_launch(kLaunchAgain)) return;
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

struct Failure {
  int sqlstate;
  std::string message;
};

std::optional<Failure> in_transaction(const std::function<void()>& work) {
  std::optional<Failure> failure;
  try {
    pg::call(SetCurrentStatementStartTimestamp);
    pg::call(StartTransactionCommand);
    {
      const pg::LatestSnapshot snapshot;
      work();
    }
    pg::call(CommitTransactionCommand);
  } catch (...) {
    const ErrorData* error = pg::detail::current_error();
    failure = {error->sqlerrcode, error->message};
  }
  if (failure) pg::call(AbortOutOfAnyTransaction);
  return failure;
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
      if (now - needed_at_ > kUnneededLife || now - worked_at_ > kIdleLife) return;
      pg::call([] {
        pgstat_report_stat(false);
        WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, kTick / kMillisecond, PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
        if (std::exchange(ConfigReloadPending, 0) != 0) ProcessConfigFile(PGC_SIGHUP);
      });
    }
  }

 private:
  struct Schedule {
    std::optional<int64> lag;
    TimestampTz look_at = 0;
    int failures = 0;
  };

  // DROP DATABASE, and copying it as a template, wait only a few seconds for its sessions to leave.
  static bool database_is_wanted() {
    LOCKTAG tag;
    SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
    return !is_free(tag, RowExclusiveLock);
  }

  // The subscriptions that have a position, and the views that are due.
  std::vector<log::Position> list() {
    std::vector<log::Position> positions =
        log::has_ledgers() ? log::positions_of(InvalidOid) : std::vector<log::Position>();
    const TimestampTz now = GetCurrentTimestamp();
    std::erase_if(positions, [&](const log::Position& position) {
      if (position.is_subscription()) {
        if (position.cursor) needed_at_ = now;
        return !position.cursor;
      }
      if (!catalog::is_deferred(position.view) || !catalog::is_populated(position.view)) return true;
      Schedule& schedule = schedules_[position.view];
      schedule.lag = catalog::Label::read(position.view).lag;
      if (schedule.lag) needed_at_ = now;
      return !schedule.lag || now < schedule.look_at;
    });
    return positions;
  }

  // A change may wait for half the lag, which leaves the other half for the work.
  void serve(Oid oid) {
    Schedule& schedule = schedules_[oid];
    const TimestampTz now = GetCurrentTimestamp();
    const int64 lag = schedule.lag.value_or(0);
    schedule.look_at = now + std::min(lag / 10, kSecond);
    const std::optional<Failure> failure = in_transaction([&] {
      const catalog::ViewPtr view = catalog::live_view(oid);
      const std::optional<TimestampTz> since = view && view->deferred ? behind_since(*view) : std::nullopt;
      if (since) worked_at_ = now;
      if (!since || now < *since + lag / 2) return;
      pg::call(pgstat_report_activity, STATE_RUNNING, ("ivm.refresh(" + pg::relation_sql(oid) + ")").c_str());
      catch_up(oid);
    });
    pg::call(pgstat_report_activity, STATE_IDLE, nullptr);
    if (!failure) schedule.failures = 0;
    if (!failure || failure->sqlstate == ERRCODE_LOCK_NOT_AVAILABLE) return;
    worked_at_ = GetCurrentTimestamp();
    schedule.look_at = worked_at_ + std::min(kLongestBackOff, (kSecond / 4) << std::min(schedule.failures++, 10));
    pg::notify(LOG, failure->message);
    change_position(oid, "", [&](log::Position& position) { position.error = failure->message; });
  }

  static void change_position(Oid view, const std::string& name, const std::function<void(log::Position&)>& change) {
    in_transaction([&] {
      pg::call(LockRelationOid, view, AccessShareLock);
      if (!log::lock_position(view, name, false)) return;
      pg::LatestSnapshot::advance();
      std::optional<log::Position> position = log::find_position(view, name);
      if (!position) return;
      change(*position);
      position->save();
    });
  }

  // One notification for each batch of changes that the subscriber has not been told of.
  void announce(const log::Position& position) {
    in_transaction([&] {
      const auto told = told_.find(position.name);
      if (!log::first_unread(position.view, *position.cursor)) return;
      if (told != told_.end() && !log::first_unread(position.view, told->second)) return;
      told_.insert_or_assign(position.name, log::Cursor::now());
      worked_at_ = GetCurrentTimestamp();
      pg::call(Async_Notify, kFeedChannel, position.name.c_str());
    });
  }

  // Gives up on the consumers that are further behind than the cap, so that the log can move on.
  void sweep() {
    const TimestampTz start = GetCurrentTimestamp();
    const int64 cap = int64{max_backlog} * 1024;
    std::vector<log::Position> behind;
    bool large = false;
    in_transaction([&] {
      large = log::has_ledgers() && log::size_on_disk() > cap;
      for (log::Position& position : large ? log::positions_of(InvalidOid) : std::vector<log::Position>()) {
        if (backlog_of(position).bytes > cap) behind.push_back(std::move(position));
      }
    });
    for (const log::Position& old : behind) {
      change_position(old.view, old.name, [&](log::Position& position) {
        if (backlog_of(position).bytes <= cap) return;
        position.cursor.reset();
        position.lost = true;
      });
    }
    if (large) {
      in_transaction([] {
        for (const Oid relation : log::logged_relations()) trim_log(relation);
      });
    }
    const TimestampTz end = GetCurrentTimestamp();
    next_sweep_ = end + std::max(kSweepEvery, 20 * (end - start));
  }

  std::map<Oid, Schedule> schedules_;
  std::map<std::string, log::Cursor> told_;
  TimestampTz needed_at_ = GetCurrentTimestamp(), worked_at_ = needed_at_, next_sweep_ = 0;
};

void prepare_session() {
  in_transaction([] {
    // So that the database's owner may use DROP DATABASE ... WITH (FORCE).
    HeapTuple database = pg::call(SearchSysCache1, DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
    MyProc->roleId = pg::form<FormData_pg_database>(database).datdba;
    pg::call(ReleaseSysCache, database);
    // A crash loses a batch whole, position included. A view that is locked must not hold up the others.
    for (const auto& [name, value] : pg::Settings{{"synchronous_commit", "off"},
                                                  {"lock_timeout", "100ms"},
                                                  {"default_transaction_read_only", "off"},
                                                  {"default_transaction_isolation", "read committed"}}) {
      pg::call(SetConfigOption, name.c_str(), value.c_str(), PGC_SUSET, PGC_S_OVERRIDE);
    }
  });
}

}  // namespace

void wake_worker() {
  if (time_to_look()) launch();
}

void wake_worker_for(Oid view) {
  if (time_to_look() && catalog::Label::read(view).lag) launch();
}

}  // namespace ivm::maintain

void ivm_worker_main(Datum database) {
  using namespace ivm;
  pqsignal(SIGTERM, die);
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  BackgroundWorkerUnblockSignals();
  BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid, 0);
  pg::entry([] {
    // Sessions hold the lock for an instant when they look for a worker.
    for (int attempts = 0; !maintain::try_session_lock(maintain::worker_lock(), ExclusiveLock);
         pg_usleep(maintain::kMillisecond)) {
      if (++attempts == 20) return;
    }
    maintain::prepare_session();
    maintain::Worker().run();
  });
}
