#include "maintain/pool.hpp"

#include "monitor/counters.hpp"
#include "pg/config.hpp"
#include "pg/locks.hpp"

extern "C" {
#include "postmaster/bgworker.h"
}

namespace ivm::maintain {
namespace {

constexpr int64 kLaunchInterval = 500 * kMillisecond, kExtraLaunchInterval = 100 * kMillisecond;
// A free worker beats about twice in this time.
constexpr int64 kLongestSilence = 120 * kMillisecond;

// The database's shared words hold these moments. Each of the cluster's holds a database that waits for a process, or
// 0.
enum Moment : size_t { kFirstLaunch, kExtraLaunch, kSpareWanted, kFirstBeat };
static_assert(kFirstBeat + 1 + pg::kMostExtraWorkers <= monitor::kSharedWords);

pg_atomic_uint64* word_of(size_t moment) { return &monitor::words_of_database()[moment]; }

// The system clock may have stepped back.
bool is_within(uint64 moment, int64 microseconds) {
  return std::abs(GetCurrentTimestamp() - static_cast<int64>(moment)) < microseconds;
}

// True for at most one process of the database in each period, so that they do not all start a worker.
bool claim(Moment moment, int64 period) {
  uint64 last = pg_atomic_read_u64(word_of(moment));
  return !is_within(last, period) && pg_atomic_compare_exchange_u64(word_of(moment), &last, GetCurrentTimestamp());
}

bool start_process(Oid database, const char* name, const char* function) {
  BackgroundWorker worker{};
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
  worker.bgw_restart_time = BGW_NEVER_RESTART;
  worker.bgw_main_arg = ObjectIdGetDatum(database);
  strlcpy(worker.bgw_name, name, sizeof worker.bgw_name);
  strlcpy(worker.bgw_type, name, sizeof worker.bgw_type);
  strlcpy(worker.bgw_library_name, "ivm", sizeof worker.bgw_library_name);
  strlcpy(worker.bgw_function_name, function, sizeof worker.bgw_function_name);
  return pg::call(RegisterDynamicBackgroundWorker, &worker, nullptr);
}

bool start_first_worker(Oid database) { return start_process(database, "ivm worker", "ivm_worker_main"); }

// Adds a database to those that wait for a process, if there is room.
void enqueue(Oid database) {
  for (pg_atomic_uint64& word : monitor::words_of_cluster()) {
    if (uint64 held = 0; pg_atomic_compare_exchange_u64(&word, &held, database) || held == database) return;
  }
}

bool has_free_rank() {
  for (int rank = 1; rank <= pg::config().max_extra_workers; ++rank) {
    if (pg::is_free(pg::extra_worker_lock(rank), ShareLock)) return true;
  }
  return false;
}

}  // namespace

void launch_first_worker() {
  if (!claim(kFirstLaunch, kLaunchInterval) || start_first_worker(MyDatabaseId)) return;
  enqueue(MyDatabaseId);
  pg::notify(LOG, "could not start the ivm worker, which catches deferred views up, moves clocks, and settles deposits",
             "Raise max_worker_processes. Until then, call ivm.refresh() to bring a view up to date.");
}

void launch_waiting_workers() {
  for (pg_atomic_uint64& word : monitor::words_of_cluster()) {
    uint64 database = pg_atomic_read_u64(&word);
    if (database != 0 && (database == MyDatabaseId || start_first_worker(database)))
      pg_atomic_compare_exchange_u64(&word, &database, 0);
  }
}

bool is_process_wanted() {
  return std::ranges::any_of(monitor::words_of_cluster(),
                             [](pg_atomic_uint64& word) { return pg_atomic_read_u64(&word) != 0; });
}

void beat(int rank, bool alive) {
  pg_atomic_exchange_u64(word_of(kFirstBeat + rank), alive ? GetCurrentTimestamp() : 0);
}

std::vector<int> free_workers_besides(int rank) {
  std::vector<int> ranks;
  for (int other = kFirstWorker; other <= pg::kMostExtraWorkers; ++other) {
    if (other != rank && is_within(pg_atomic_read_u64(word_of(kFirstBeat + other)), kLongestSilence))
      ranks.push_back(other);
  }
  return ranks;
}

void ensure_spare_worker(int rank) {
  pg_atomic_exchange_u64(word_of(kSpareWanted), GetCurrentTimestamp());
  if (free_workers_besides(rank).empty() && !is_process_wanted() && has_free_rank() &&
      claim(kExtraLaunch, kExtraLaunchInterval))
    start_process(MyDatabaseId, "ivm extra worker", "ivm_extra_worker_main");
}

bool was_spare_wanted_within(int64 microseconds) {
  return is_within(pg_atomic_read_u64(word_of(kSpareWanted)), microseconds);
}

}  // namespace ivm::maintain
